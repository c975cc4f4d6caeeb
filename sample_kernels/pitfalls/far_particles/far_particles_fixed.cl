// The same step. A particle is at its pair's place plus its `offset`,
// and the place drops out of every difference.
__kernel void advance(__global float2 *offset,
                      __global float2 *velocity,
                      __global float *energy, float dt) {
  int i = get_global_id(0);
  float2 p = offset[i], v = velocity[i];
  float stretch = (p.y - p.x) - 1.0f;
  energy[i] = 0.5f * (v.x * v.x + v.y * v.y + stretch * stretch);
  v += dt * (float2)(stretch, -stretch);
  offset[i] = p + dt * v;
  velocity[i] = v;
}
