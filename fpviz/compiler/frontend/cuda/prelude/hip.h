// HIP's vectors have arithmetic, which CUDA programs define for themselves.

#define FPVIZ_LANES_2(each, op) {each(x, op), each(y, op)}
#define FPVIZ_LANES_3(each, op) {each(x, op), each(y, op), each(z, op)}
#define FPVIZ_LANES_4(each, op) {each(x, op), each(y, op), each(z, op), each(w, op)}
#define FPVIZ_BOTH(lane, op) a.lane op b.lane
#define FPVIZ_LEFT(lane, op) a.lane op b
#define FPVIZ_RIGHT(lane, op) a op b.lane
#define FPVIZ_ALONE(lane, op) op a.lane

// As templates, they give way to a program's own.
#define FPVIZ_VECTOR_OPERATOR(V, T, N, op)                                                       \
  template <int = 0> FPVIZ V operator op(V a, V b) { return FPVIZ_LANES_##N(FPVIZ_BOTH, op); }   \
  template <int = 0> FPVIZ V operator op(V a, T b) { return FPVIZ_LANES_##N(FPVIZ_LEFT, op); }   \
  template <int = 0> FPVIZ V operator op(T a, V b) { return FPVIZ_LANES_##N(FPVIZ_RIGHT, op); }  \
  template <class B> FPVIZ V &operator op##=(V &a, B b) { return a = a op b; }
#define FPVIZ_VECTOR_OPERATORS(V, T, N)                                                          \
  FPVIZ_VECTOR_OPERATOR(V, T, N, +) FPVIZ_VECTOR_OPERATOR(V, T, N, -)                            \
  FPVIZ_VECTOR_OPERATOR(V, T, N, *) FPVIZ_VECTOR_OPERATOR(V, T, N, /)                            \
  template <int = 0> FPVIZ V operator-(V a) { return FPVIZ_LANES_##N(FPVIZ_ALONE, -); }
#define FPVIZ_VECTOR_ARITHMETIC(name, T)                                                         \
  FPVIZ_VECTOR_OPERATORS(name##2, T, 2) FPVIZ_VECTOR_OPERATORS(name##3, T, 3)                    \
  FPVIZ_VECTOR_OPERATORS(name##4, T, 4)
FPVIZ_VECTOR_ARITHMETIC(float, float) FPVIZ_VECTOR_ARITHMETIC(double, double)
FPVIZ_VECTOR_ARITHMETIC(int, int) FPVIZ_VECTOR_ARITHMETIC(uint, unsigned)
