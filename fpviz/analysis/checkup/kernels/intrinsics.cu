__global__ void intrinsics(const float *x, float *exp, float *log, float *sin, float *cos,
                           float *pow, float *divide, float *rsqrt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  exp[i] = __expf(x[i]);
  log[i] = __logf(x[i]);
  sin[i] = __sinf(x[i]);
  cos[i] = __cosf(x[i]);
  pow[i] = __powf(x[i], x[i ^ 1]);
  divide[i] = __fdividef(x[i], x[i ^ 1]);
  rsqrt[i] = rsqrtf(x[i]);
}
