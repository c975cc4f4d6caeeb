// Each work-item adds the same small terms to its own starting value,
// once plainly and once with Kahan's compensation (CACM 8(1), 1965).
__kernel void summation(__global const float *start,
                        __global const float *terms,
                        __global float *naive,
                        __global float *kahan, int n) {
  int i = get_global_id(0);

  float plain = start[i];
  for (int j = 0; j < n; j++)
    plain += terms[j];
  naive[i] = plain;

  // `excess` is what the last addition added too much. It would be
  // zero in exact arithmetic, so it looks all wrong. That is its job.
  float sum = start[i], excess = 0.0f;
  for (int j = 0; j < n; j++) {
    float term = terms[j] - excess;
    float next = sum + term;
    excess = (next - sum) - term;
    sum = next;
  }
  kahan[i] = sum;
}
