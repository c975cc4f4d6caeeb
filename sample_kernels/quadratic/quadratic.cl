// The root of a x^2 + b x + c that is nearer zero, for b > 0.
__kernel void quadratic(__global const float *a,
                        __global const float *b,
                        __global const float *c,
                        __global float *textbook,
                        __global float *stable) {
  int i = get_global_id(0);
  float root = sqrt(b[i] * b[i] - 4.0f * a[i] * c[i]);

  // When b is large, root is nearly b, and their leading bits cancel.
  textbook[i] = (root - b[i]) / (2.0f * a[i]);

  // The same number, with the subtraction turned into an addition.
  stable[i] = -2.0f * c[i] / (root + b[i]);
}
