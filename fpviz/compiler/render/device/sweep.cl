// Reads a tape backwards. compiler/passes/shadows/tape.py writes it, from record number `first` + 1.
// A record's adjoint is the derivative of an output's weighted sum by that record's result.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef struct {
  uint site, parents[3];
  double residual, derivatives[3];
} Record;

// One work-item gives each element's weight to the record that its shadow names.
__kernel void fpviz_seed(__global double *adjoints, __global const ulong *shadow,
                         __global const ulong *words, __global const double *weights,
                         ulong elements, uint first, uint count) {
  for (ulong element = 0; element < elements; element++) {
    double place = as_double(~shadow[words[element]]) - 1.0 - first;
    if (place >= 0.0 && place < count) adjoints[(uint)place] += weights[element];
  }
}

// Each work-item takes the records between two bounds, which depend on no others, and clears their
// adjoints. It has a row of `sums`, for what each site's residuals add.
__kernel void fpviz_sweep(__global double *adjoints, __global const Record *tape,
                          __global const uint *bounds, __global double *sums, uint sites,
                          uint first) {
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
      uint parent = record->parents[n] - 1 - first;
      double passed = adjoint * record->derivatives[n];
      if (parent - start < place - start && fabs(passed) < INFINITY) adjoints[parent] += passed;
    }
  }
}
