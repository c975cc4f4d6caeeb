// A moving average of each column, which forgets old rows.
__kernel void smooth(__global const float *x,
                     __global float *y, int n) {
  int i = get_global_id(0), width = get_global_size(0);
  float average = 0.0f;
  for (int j = 0; j < n; j++)
    average = 0.9 * average + 0.1 * x[j * width + i];
  y[i] = average;
}
