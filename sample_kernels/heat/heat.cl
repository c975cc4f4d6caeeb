// One explicit time step of heat flow on an n x n plate. The edges are
// insulated: a cell there stands in for its missing neighbour.
__kernel void heat(__global const float *u, __global float *v,
                   float rate, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  float here = u[y * n + x];
  float west = u[y * n + max(x - 1, 0)];
  float east = u[y * n + min(x + 1, n - 1)];
  float north = u[max(y - 1, 0) * n + x];
  float south = u[min(y + 1, n - 1) * n + x];

  // Where the plate is nearly even, this difference is mostly noise...
  float curvature = west + east + north + south - 4.0f * here;

  // ...but it is then tiny beside the temperature that it is added to.
  v[y * n + x] = here + rate * curvature;
}
