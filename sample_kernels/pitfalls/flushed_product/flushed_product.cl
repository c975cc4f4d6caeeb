// The geometric mean of two small probabilities.
__kernel void mean(__global const float *p, __global const float *q,
                   __global float *means) {
  int i = get_global_id(0);
  float product = p[i] * q[i];
  means[i] = sqrt(product);
}
