// The imaginary part of x times the conjugate of y.
__kernel void cross_spectrum(__global const float2 *x,
                             __global const float2 *y,
                             __global float *imaginary) {
  int i = get_global_id(0);
  // This may become fma(x.y, y.x, -(x.x * y.y)).
  imaginary[i] = x[i].y * y[i].x - x[i].x * y[i].y;
}
