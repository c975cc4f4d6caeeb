// One step of two unit masses, x and y, joined by a unit spring.
__kernel void advance(__global float2 *position,
                      __global float2 *velocity,
                      __global float *energy, float dt) {
  int i = get_global_id(0);
  float2 p = position[i], v = velocity[i];
  float stretch = (p.y - p.x) - 1.0f;
  energy[i] = 0.5f * (v.x * v.x + v.y * v.y + stretch * stretch);
  v += dt * (float2)(stretch, -stretch);
  position[i] = p + dt * v;
  velocity[i] = v;
}
