__kernel void versine(__global const float *x, __global float *y) {
  int i = get_global_id(0);
  y[i] = 1.0f - cos(x[i]);
}
__kernel void twice(__global float *y, float by) { y[get_global_id(0)] *= by; }