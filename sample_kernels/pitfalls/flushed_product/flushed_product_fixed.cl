// The same, scaled up by 2^64 for as long as it is squared.
__kernel void mean(__global const float *p, __global const float *q,
                   __global float *means) {
  int i = get_global_id(0);
  float product = p[i] * 0x1p64f * q[i];
  means[i] = sqrt(product) * 0x1p-32f;
}
