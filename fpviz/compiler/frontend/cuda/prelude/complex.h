// cuComplex.h and hip_complex.h.

#define FPVIZ_COMPLEX(api, T, Kind, f)                                                         \
  typedef T##2 api##Kind##Complex;                                                             \
  FPVIZ_CONSTANT T##2 make_##api##Kind##Complex(T x, T y) { return {x, y}; }                   \
  FPVIZ T api##Creal##f(T##2 a) { return a.x; }                                                \
  FPVIZ T api##Cimag##f(T##2 a) { return a.y; }                                                \
  FPVIZ T api##Cabs##f(T##2 a) { return hypot(a.x, a.y); }                                     \
  FPVIZ T##2 api##Conj##f(T##2 a) { return {a.x, -a.y}; }                                      \
  FPVIZ T##2 api##Cadd##f(T##2 a, T##2 b) { return {a.x + b.x, a.y + b.y}; }                   \
  FPVIZ T##2 api##Csub##f(T##2 a, T##2 b) { return {a.x - b.x, a.y - b.y}; }                   \
  FPVIZ T##2 api##Cmul##f(T##2 a, T##2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  FPVIZ T##2 api##Cdiv##f(T##2 a, T##2 b) {                                                    \
    T scale = 1 / (fabs(b.x) + fabs(b.y));                                                     \
    a = {a.x * scale, a.y * scale}, b = {b.x * scale, b.y * scale};                            \
    T##2 above = api##Cmul##f(a, api##Conj##f(b));                                             \
    T inverse = 1 / (b.x * b.x + b.y * b.y);                                                   \
    return {above.x * inverse, above.y * inverse};                                             \
  }
#define FPVIZ_COMPLEXES(api)                                                                   \
  FPVIZ_COMPLEX(api, float, Float, f) FPVIZ_COMPLEX(api, double, Double, )                     \
  typedef float2 api##Complex, api##fftComplex;                                                \
  typedef double2 api##fftDoubleComplex;                                                       \
  FPVIZ_CONSTANT float2 make_##api##Complex(float x, float y) { return {x, y}; }
FPVIZ_COMPLEXES(cu) FPVIZ_COMPLEXES(hip)
