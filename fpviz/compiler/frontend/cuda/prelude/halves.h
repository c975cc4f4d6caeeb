// __half and __nv_bfloat16, which are the compiler's own 16-bit types, and their pairs.

typedef _Float16 __half;
typedef __bf16 __nv_bfloat16, __hip_bfloat16;

#define FPVIZ_PAIR_OPERATOR(T, P, op, name, as)                               \
  FPVIZ P operator op(P a, P b) {                                             \
    return {__fpviz::built_in<T>(as "_low", a.x, b.x), __fpviz::built_in<T>(as "_high", a.y, b.y)}; \
  }                                                                           \
  FPVIZ P &operator op##=(P &a, P b) { return a = a op b; }                   \
  FPVIZ P name##2(P a, P b) { return a op b; }                                \
  FPVIZ P name##2_rn(P a, P b) { return {name##_rn(a.x, b.x), name##_rn(a.y, b.y)}; }
#define FPVIZ_NARROW_OPERATOR(T, P, op, name, as)                             \
  FPVIZ T name(T a, T b) { return a op b; }                                   \
  FPVIZ T name##_rn(T a, T b) { return __fpviz::built_in<T>(as "_rte", a, b); } \
  FPVIZ T name##_sat(T a, T b) { return __fpviz::saturated(a op b); }         \
  FPVIZ_PAIR_OPERATOR(T, P, op, name, as)                                     \
  FPVIZ P name##2_sat(P a, P b) { return {name##_sat(a.x, b.x), name##_sat(a.y, b.y)}; }
#define FPVIZ_NARROW_1(T, P, name, pair, result)                              \
  FPVIZ T name(T x) { return result; }                                        \
  FPVIZ P pair(P a) { return {name(a.x), name(a.y)}; }
#define FPVIZ_NARROW_2(T, P, name, pair, result)                              \
  FPVIZ T name(T x, T y) { return result; }                                   \
  FPVIZ P pair(P a, P b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define FPVIZ_NARROW_3(T, P, name, pair, result)                              \
  FPVIZ T name(T x, T y, T z) { return result; }                              \
  FPVIZ P pair(P a, P b, P c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }
#define FPVIZ_NARROW_MATH(T, P, name) FPVIZ_NARROW_1(T, P, h##name, h2##name, __fpviz::built_in<T>(#name, x))
#define FPVIZ_NARROW_TEST(T, P, name, test)                                                      \
  FPVIZ bool __h##name(T x, T y) { return test; }                                                \
  FPVIZ bool __hb##name##2(P a, P b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }      \
  FPVIZ P __h##name##2(P a, P b) { return {__h##name(a.x, b.x) ? T(1) : T(0), __h##name(a.y, b.y) ? T(1) : T(0)}; }
#define FPVIZ_NARROW_WHOLE(T, t, whole, Whole, sign, cl, r, mode)                                \
  FPVIZ_CONVERSION(__##t##2##whole##_##r, T, Whole, "convert_" cl "_sat" mode)                   \
  FPVIZ_CONVERSION(__##whole##2##t##_##r, Whole, T, sign "convert_half" mode)
#define FPVIZ_NARROW_ROUNDING(T, t, r, mode)                                                     \
  FPVIZ_CONVERSION(__float2##t##_##r, float, T, "convert_half" mode)                             \
  FPVIZ_NARROW_WHOLE(T, t, short, short, "", "short", r, mode)                                   \
  FPVIZ_NARROW_WHOLE(T, t, int, int, "", "int", r, mode)                                         \
  FPVIZ_NARROW_WHOLE(T, t, uint, unsigned, "unsigned ", "uint", r, mode)                         \
  FPVIZ_NARROW_WHOLE(T, t, ll, long long, "", "long", r, mode)

namespace __fpviz {
template <class T> FPVIZ T saturated(T x) { return built_in<T>("clamp", x, T(0), T(1)); }
}  // namespace __fpviz

#define FPVIZ_NARROW(T, P, t)                                                                    \
  struct T##_raw {                                                                               \
    unsigned short x;                                                                            \
    FPVIZ operator T() const { return __builtin_bit_cast(T, x); }                                \
  };                                                                                             \
  struct alignas(4) P {                                                                          \
    T x, y;                                                                                      \
    P() = default;                                                                               \
    FPVIZ_CONSTANT P(T x, T y) : x(x), y(y) {}                                                   \
  };                                                                                             \
  FPVIZ_NARROW_OPERATOR(T, P, +, __hadd, "fadd")                                                 \
  FPVIZ_NARROW_OPERATOR(T, P, -, __hsub, "fsub")                                                 \
  FPVIZ_NARROW_OPERATOR(T, P, *, __hmul, "fmul")                                                 \
  FPVIZ_NARROW_OPERATOR(T, P, /, __hdiv, "fdiv")                                                 \
  FPVIZ P __h2div(P a, P b) { return a / b; }                                                    \
  FPVIZ P operator-(P a) { return {-a.x, -a.y}; }                                                \
  FPVIZ_NARROW_1(T, P, __hneg, __hneg2, -x)                                                      \
  FPVIZ_NARROW_1(T, P, __habs, __habs2, __fpviz::built_in<T>("fabs", x))                         \
  FPVIZ_NARROW_1(T, P, hrcp, h2rcp, T(1) / x)                                                    \
  FPVIZ_NARROW_2(T, P, __hmax, __hmax2, __fpviz::built_in<T>("fmax", x, y))                      \
  FPVIZ_NARROW_2(T, P, __hmin, __hmin2, __fpviz::built_in<T>("fmin", x, y))                      \
  FPVIZ_NARROW_3(T, P, __hfma, __hfma2, __fpviz::built_in<T>("fma", x, y, z))                    \
  FPVIZ_NARROW_3(T, P, __hfma_sat, __hfma2_sat, __fpviz::saturated(__hfma(x, y, z)))             \
  FPVIZ_NARROW_MATH(T, P, sqrt) FPVIZ_NARROW_MATH(T, P, rsqrt) FPVIZ_NARROW_MATH(T, P, exp)      \
  FPVIZ_NARROW_MATH(T, P, exp2) FPVIZ_NARROW_MATH(T, P, exp10) FPVIZ_NARROW_MATH(T, P, log)      \
  FPVIZ_NARROW_MATH(T, P, log2) FPVIZ_NARROW_MATH(T, P, log10) FPVIZ_NARROW_MATH(T, P, sin)      \
  FPVIZ_NARROW_MATH(T, P, cos) FPVIZ_NARROW_MATH(T, P, tanh) FPVIZ_NARROW_MATH(T, P, floor)      \
  FPVIZ_NARROW_MATH(T, P, ceil) FPVIZ_NARROW_MATH(T, P, trunc) FPVIZ_NARROW_MATH(T, P, rint)     \
  FPVIZ_NARROW_TEST(T, P, eq, x == y) FPVIZ_NARROW_TEST(T, P, ne, x < y || x > y)                \
  FPVIZ_NARROW_TEST(T, P, lt, x < y) FPVIZ_NARROW_TEST(T, P, le, x <= y)                         \
  FPVIZ_NARROW_TEST(T, P, gt, x > y) FPVIZ_NARROW_TEST(T, P, ge, x >= y)                         \
  FPVIZ_NARROW_TEST(T, P, neu, x != y)                                                           \
  FPVIZ bool operator==(P a, P b) { return __hbeq2(a, b); }                                      \
  FPVIZ bool __hisnan(T x) { return x != x; }                                                    \
  FPVIZ int __hisinf(T x) { return (x == T(INFINITY)) - (x == -T(INFINITY)); }                   \
  FPVIZ_NARROW_ROUNDING(T, t, rn, "_rte") FPVIZ_NARROW_ROUNDING(T, t, rz, "_rtz")                \
  FPVIZ_NARROW_ROUNDING(T, t, ru, "_rtp") FPVIZ_NARROW_ROUNDING(T, t, rd, "_rtn")                \
  FPVIZ_BITS(t, T, short, short) FPVIZ_BITS(t, T, ushort, unsigned short)                        \
  FPVIZ_CONSTANT T __float2##t(float x) { return x; }                                            \
  FPVIZ_CONSTANT T __double2##t(double x) { return x; }                                          \
  FPVIZ_CONSTANT float __##t##2float(T x) { return x; }                                          \
  FPVIZ_CONSTANT P make_##t##2(T x, T y) { return {x, y}; }                                      \
  FPVIZ P __halves2##t##2(T x, T y) { return {x, y}; }                                           \
  FPVIZ P __##t##2##t##2(T x) { return {x, x}; }                                                 \
  FPVIZ P __float2##t##2_rn(float x) { return __##t##2##t##2(x); }                               \
  FPVIZ P __floats2##t##2_rn(float x, float y) { return {T(x), T(y)}; }                          \
  FPVIZ P __float22##t##2_rn(float2 a) { return {T(a.x), T(a.y)}; }                              \
  FPVIZ float2 __##t##22float2(P a) { return {a.x, a.y}; }                                       \
  FPVIZ float __low2float(P a) { return a.x; }                                                   \
  FPVIZ float __high2float(P a) { return a.y; }                                                  \
  FPVIZ T __low2##t(P a) { return a.x; }                                                         \
  FPVIZ T __high2##t(P a) { return a.y; }                                                        \
  FPVIZ P __low2##t##2(P a) { return {a.x, a.x}; }                                               \
  FPVIZ P __high2##t##2(P a) { return {a.y, a.y}; }                                              \
  FPVIZ P __lows2##t##2(P a, P b) { return {a.x, b.x}; }                                         \
  FPVIZ P __highs2##t##2(P a, P b) { return {a.y, b.y}; }                                        \
  FPVIZ P __lowhigh2highlow(P a) { return {a.y, a.x}; }                                          \
  FPVIZ T atomicAdd(T *cell, T x) { return __fpviz::built_in<T>("atomic_add", cell, x); }        \
  FPVIZ P atomicAdd(P *cell, P a) { return {atomicAdd(&cell->x, a.x), atomicAdd(&cell->y, a.y)}; }
FPVIZ_NARROW(__half, __half2, half)
FPVIZ_NARROW(__nv_bfloat16, __nv_bfloat162, bfloat16)

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162, __hip_bfloat162;
#ifndef FPVIZ_OWN_HALF
typedef __half half;
typedef __half2 half2;
#endif
