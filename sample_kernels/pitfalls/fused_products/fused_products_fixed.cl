// The same, with each product rounded as the source says.
#pragma OPENCL FP_CONTRACT OFF

__kernel void cross_spectrum(__global const float2 *x,
                             __global const float2 *y,
                             __global float *imaginary) {
  int i = get_global_id(0);
  imaginary[i] = x[i].y * y[i].x - x[i].x * y[i].y;
}
