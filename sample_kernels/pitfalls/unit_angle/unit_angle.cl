// The angle between two directions in the plane.
__kernel void angle(__global const float2 *a,
                    __global const float2 *b,
                    __global float *radians) {
  int i = get_global_id(0);
  float2 u = a[i] / sqrt(a[i].x * a[i].x + a[i].y * a[i].y);
  float2 v = b[i] / sqrt(b[i].x * b[i].x + b[i].y * b[i].y);
  float cosine = u.x * v.x + u.y * v.y;
  radians[i] = acos(cosine);
}
