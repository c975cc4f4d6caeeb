// Adds a term to itself n times, with Kahan's compensation.
__kernel void kahan(__global const float *terms,
                    __global float *sums, int n) {
  int i = get_global_id(0);
  float sum = 0.0f, excess = 0.0f;
  for (int j = 0; j < n; j++) {
    float term = terms[i] - excess;
    float next = sum + term;
    excess = (next - sum) - term;
    sum = next;
  }
  sums[i] = sum;
}
