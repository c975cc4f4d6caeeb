// The sine tells small angles apart, where the cosine is flat.
__kernel void angle(__global const float2 *a,
                    __global const float2 *b,
                    __global float *radians) {
  int i = get_global_id(0);
  float2 u = a[i], v = b[i];
  float across = u.x * v.y - u.y * v.x;
  float along = u.x * v.x + u.y * v.y;
  radians[i] = atan2(fabs(across), along);
}
