// Short-range forces in SYCL, for the walk in docs/how-to/captures.md.
#include <sycl/sycl.hpp>
#include <cstdio>
#include <random>

class Place;
class Pull;

// The parabola that touches (r2 + 0.01)^-1.5 at the cutoff.
inline float smooth_part(float r2) {
  float d = r2 - 2.25f;
  return 0.2943319f + d * (-0.1953530f + d * 0.1080492f);
}

int main() {
  const int n = 1031;
  sycl::queue queue{sycl::property::queue::in_order{}};
  float *in_cell = sycl::malloc_shared<float>(3 * n, queue);
  float *position = sycl::malloc_device<float>(3 * n, queue);
  float *force = sycl::malloc_shared<float>(3 * n, queue);
  std::mt19937 random;
  for (int i = 0; i < 3 * n; i++) in_cell[i] = 6 * (random() / 4294967296.0);

  float corner = 4000;
  queue.parallel_for<Place>(3 * n, [=](sycl::id<1> i) {
    position[i] = corner + in_cell[i];
  });
  queue.parallel_for<Pull>(n, [=](sycl::id<1> id) {
    int i = id[0];
    float x = 0, y = 0, z = 0;
    for (int j = 0; j < n; j++) {
      float dx = position[3 * j] - position[3 * i];
      float dy = position[3 * j + 1] - position[3 * i + 1];
      float dz = position[3 * j + 2] - position[3 * i + 2];
      float r2 = dx * dx + dy * dy + dz * dz;
      if (j != i && r2 < 2.25f) {
        float soft = r2 + 0.01f;
        float pull = 1 / (soft * sycl::sqrt(soft)) - smooth_part(r2);
        x += pull * dx;
        y += pull * dy;
        z += pull * dz;
      }
    }
    force[3 * i] = x;
    force[3 * i + 1] = y;
    force[3 * i + 2] = z;
  });
  queue.wait();
  std::printf("%.9g\n", force[0]);
}
