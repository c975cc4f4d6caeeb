// Folds one batch's planes of statistics into totals for each tile, and clears the planes.
// A work-group of WIDTH items takes one plane of one tile; `first` is the batch's first work-item.
// With SELECTED, only the work-items whose bits are set in `selected` count.
__kernel void fpviz_reduce(__global uint *restrict scratch, __global ulong *restrict totals,
                           __global const uchar *is_maximum, __global const uint *selected,
                           ulong plane_size, ulong first, ulong count, ulong tile_size) {
  ulong tile = first / tile_size + get_group_id(0), plane = get_global_id(1);
  int start = max(tile * tile_size, first) - first;
  int stop = min((tile + 1) * tile_size, first + count) - first;
  __global uint *numbers = scratch + plane * plane_size;
  ulong sum = 0;
  uint largest = 0;
  for (int item = start + (WIDTH > 1 ? get_local_id(0) : 0); item < stop; item += WIDTH) {
    uint number = numbers[item];
    numbers[item] = 0;
#ifdef SELECTED
    if (!(selected[(first + item) / 32] >> (first + item) % 32 & 1)) continue;
#endif
    sum += number;
    largest = number > largest ? number : largest;
  }
  bool maximum = is_maximum[plane];
  ulong total = maximum ? largest : sum;
#if WIDTH > 1
  __local ulong parts[WIDTH];
  parts[get_local_id(0)] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0) return;
  for (int part = 1; part < WIDTH; part++)
    total = maximum ? max(total, parts[part]) : total + parts[part];
#endif
  __global ulong *cell = totals + tile * get_global_size(1) + plane;
  *cell = maximum ? max(*cell, total) : *cell + total;
}
