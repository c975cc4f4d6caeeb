// What reduce.cl does, for statistics that a CPU has gathered in rows. A row has WIDTH words for
// each plane, and is shared by a run of work-items of one tile. `first`, `count` and `tile_size`
// count rows.
#if WIDTH == 16
typedef uint16 words;

ulong largest(uint16 all) {
  uint8 eight = max(all.lo, all.hi);
  uint4 four = max(eight.lo, eight.hi);
  return max(max(four.x, four.y), max(four.z, four.w));
}

ulong sum(uint16 all) {
  ulong8 eight = convert_ulong8(all.lo) + convert_ulong8(all.hi);
  ulong4 four = eight.lo + eight.hi;
  return four.x + four.y + four.z + four.w;
}
#else
typedef uint words;
#define largest (ulong)
#define sum (ulong)
#endif

__attribute__((intel_vec_len_hint(1)))
__kernel void fpviz_reduce(__global words *restrict scratch, __global ulong *restrict totals,
                           __global const uchar *is_maximum, ulong planes, ulong first, ulong count,
                           ulong tile_size) {
  ulong tile = first / tile_size + get_global_id(0);
  ulong start = max(tile * tile_size, first) - first;
  ulong stop = min((tile + 1) * tile_size, first + count) - first;
  __global ulong *cells = totals + tile * planes;
  for (ulong row = start; row < stop; row++)
    for (ulong plane = 0; plane < planes; plane++) {
      words numbers = scratch[row * planes + plane];
      scratch[row * planes + plane] = 0;
      if (is_maximum[plane]) cells[plane] = max(cells[plane], largest(numbers));
      else cells[plane] += sum(numbers);
    }
}
