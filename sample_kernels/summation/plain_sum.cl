// Each work-item adds the same small terms to its own starting value.
__kernel void summation(__global const float *start,
                        __global const float *terms,
                        __global float *naive, int n) {
  int i = get_global_id(0);
  float plain = start[i];
  for (int j = 0; j < n; j++)
    plain += terms[j];
  naive[i] = plain;
}
