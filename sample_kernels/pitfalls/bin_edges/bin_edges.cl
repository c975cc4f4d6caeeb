// Counts values from 0 up to `range` in equal bins.
__kernel void histogram(__global const float *x, __global int *counts,
                        float range, float bins) {
  float place = x[get_global_id(0)] / range * bins;
  int bin = (int)place;
  atomic_inc(&counts[bin]);
}
