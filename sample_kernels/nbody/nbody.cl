// The pull of all bodies on each one. A body is (x, y, z, mass).
__kernel void nbody(__global const float4 *bodies,
                    __global float *ax, __global float *ay,
                    __global float *az, float softening, int n) {
  int i = get_global_id(0);
  float4 self = bodies[i];
  float x = 0.0f, y = 0.0f, z = 0.0f;
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j];
    float dx = other.x - self.x;
    float dy = other.y - self.y;
    float dz = other.z - self.z;
    float r2 = dx * dx + dy * dy + dz * dz + softening * softening;
    float pull = other.w / (r2 * sqrt(r2));
    // Where the pulls from both sides balance, these sums cancel.
    x += pull * dx;
    y += pull * dy;
    z += pull * dz;
  }
  ax[i] = x;
  ay[i] = y;
  az[i] = z;
}
