// The root of a x^2 + b x + c that is nearer zero, for b > 0.
__kernel void quadratic(__global const float *a,
                        __global const float *b,
                        __global const float *c,
                        __global float *textbook) {
  int i = get_global_id(0);
  float root = sqrt(b[i] * b[i] - 4.0f * a[i] * c[i]);
  textbook[i] = (root - b[i]) / (2.0f * a[i]);
}
