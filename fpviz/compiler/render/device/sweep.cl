// Reads a tape backwards. compiler/passes/shadows/tape.py writes it, from record number `first` + 1.
// A record's adjoint is the derivative of an output's weighted sum by that record's result.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef struct {
  uint site, parents[3];
  double residual, derivatives[3];
} Record;

// Each word of a shadow names itself, as the source of what earlier launches left there.
__kernel void fpviz_number(__global ulong *shadow, uint first) {
  shadow[get_global_id(0)] = ~as_ulong(first + 1.0 + get_global_id(0));
}

// One work-item gives each word's weight to the record that the word names.
__kernel void fpviz_seed(__global double *adjoints, __global const ulong *shadow,
                         __global const double *weights, uint first_word, uint words, uint first,
                         uint count) {
  for (uint word = 0; word < words; word++) {
    double weight = weights[first_word + word];
    if (weight == 0.0) continue;
    double place = as_double(~shadow[word]) - 1.0 - first;
    if (place >= 0.0 && place < count) adjoints[(uint)place] += weight;
  }
}

// Each work-item takes the records between two bounds, which depend on no others, and clears their
// adjoints. It has a row of `sums`, for what each site's residuals add. A parent beyond all the
// `records` is a word from before the tape.
__kernel void fpviz_sweep(__global double *adjoints, __global double *before,
                          __global const Record *tape, __global const uint *bounds,
                          __global double *sums, uint sites, uint first, uint records) {
  size_t item = get_global_id(0);
  uint start = bounds[item];
  for (uint place = bounds[item + 1]; place-- > start;) {
    double adjoint = adjoints[place];
    if (adjoint == 0.0) continue;
    adjoints[place] = 0.0;
    __global const Record *record = tape + place;
    double added = adjoint * record->residual;
    if (fabs(added) < INFINITY) sums[item * sites + record->site] += added;
    for (int n = 0; n < 3; n++) {
      uint number = record->parents[n], parent = number - 1 - first;
      double passed = adjoint * record->derivatives[n];
      if (!(fabs(passed) < INFINITY)) continue;
      if (number > records) before[number - 1 - records] += passed;
      else if (parent - start < place - start) adjoints[parent] += passed;
    }
  }
}
