// The same in another order, in which nothing on an edge is rounded.
__kernel void histogram(__global const float *x, __global int *counts,
                        float range, float bins) {
  float place = x[get_global_id(0)] * bins / range;
  int bin = (int)place;
  atomic_inc(&counts[bin]);
}
