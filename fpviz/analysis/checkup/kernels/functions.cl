#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__kernel void functions(__global const double *x, __global double *y) {
  int i = get_global_id(0);
  y[i] = exp(sin(x[i])) / sqrt(x[i]) + log(x[i]);
}
