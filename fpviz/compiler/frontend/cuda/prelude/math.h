// The math API, with its fast intrinsics, directed roundings and conversions.

namespace __fpviz {
// As in <cmath>, integers and mixed arguments make a call a double one. Halves make it a float one.
template <class... T> using Promoted = std::enable_if_t<
    ((__is_arithmetic(T) || __is_enum(T)) && ...),
    std::conditional_t<((__is_floating_point(T) && sizeof(T) < 8) && ...), float, double>>;
template <class A, class B> using Mixed =
    std::enable_if_t<__is_arithmetic(A) && __is_arithmetic(B) && !__is_same(A, B), decltype(A() + B())>;
}  // namespace __fpviz

#define FPVIZ_MATH_1(name, Result, expression)                                              \
  FPVIZ Result name##f(float x) { typedef float T; return expression; }                     \
  FPVIZ Result name(float x) { return name##f(x); }                                         \
  FPVIZ Result name(double x) { typedef double T; return expression; }                      \
  template <class A, class T = __fpviz::Promoted<A>> FPVIZ Result name(A x) { return name(T(x)); }
#define FPVIZ_MATH_2(name, expression)                                                      \
  FPVIZ float name##f(float x, float y) { typedef float T; return expression; }             \
  FPVIZ float name(float x, float y) { return name##f(x, y); }                              \
  FPVIZ double name(double x, double y) { typedef double T; return expression; }            \
  template <class A, class B, class T = __fpviz::Promoted<A, B>> FPVIZ T name(A x, B y) {   \
    return name(T(x), T(y));                                                                \
  }
#define FPVIZ_STANDARD(name) namespace std { using ::name, ::name##f; }
#define FPVIZ_1(name) FPVIZ_MATH_1(name, auto, __fpviz::built_in<T>(#name, x)) FPVIZ_STANDARD(name)
#define FPVIZ_2(name) FPVIZ_MATH_2(name, __fpviz::built_in<T>(#name, x, y)) FPVIZ_STANDARD(name)
FPVIZ_1(sqrt) FPVIZ_1(rsqrt) FPVIZ_1(cbrt) FPVIZ_1(exp) FPVIZ_1(exp2) FPVIZ_1(exp10) FPVIZ_1(expm1)
FPVIZ_1(log) FPVIZ_1(log2) FPVIZ_1(log10) FPVIZ_1(log1p) FPVIZ_1(logb) FPVIZ_1(sin) FPVIZ_1(cos)
FPVIZ_1(tan) FPVIZ_1(sinpi) FPVIZ_1(cospi) FPVIZ_1(asin) FPVIZ_1(acos) FPVIZ_1(atan) FPVIZ_1(sinh)
FPVIZ_1(cosh) FPVIZ_1(tanh) FPVIZ_1(asinh) FPVIZ_1(acosh) FPVIZ_1(atanh) FPVIZ_1(erf) FPVIZ_1(erfc)
FPVIZ_1(tgamma) FPVIZ_1(lgamma) FPVIZ_1(fabs) FPVIZ_1(floor) FPVIZ_1(ceil) FPVIZ_1(trunc)
FPVIZ_1(round) FPVIZ_1(rint)
FPVIZ_2(pow) FPVIZ_2(atan2) FPVIZ_2(hypot) FPVIZ_2(fmin) FPVIZ_2(fmax) FPVIZ_2(fmod) FPVIZ_2(fdim)
FPVIZ_2(remainder) FPVIZ_2(copysign) FPVIZ_2(nextafter)

FPVIZ_MATH_1(nearbyint, auto, rint(x)) FPVIZ_STANDARD(nearbyint)
FPVIZ_MATH_1(lrint, long, rint(x)) FPVIZ_STANDARD(lrint)
FPVIZ_MATH_1(llrint, long long, rint(x)) FPVIZ_STANDARD(llrint)
FPVIZ_MATH_1(lround, long, round(x)) FPVIZ_STANDARD(lround)
FPVIZ_MATH_1(llround, long long, round(x)) FPVIZ_STANDARD(llround)
FPVIZ_MATH_1(ilogb, int, __fpviz::built_in<int>("ilogb", x)) FPVIZ_STANDARD(ilogb)
// OpenCL lacks these, so each is several sites at one place.
FPVIZ_MATH_1(rcbrt, auto, 1 / cbrt(x))
FPVIZ_MATH_1(normcdf, auto, T(0.5) * erfc(-x * T(M_SQRT1_2)))
FPVIZ_MATH_2(rhypot, 1 / hypot(x, y))

#define FPVIZ_OTHERS(T, f)                                                                       \
  FPVIZ T fma##f(T x, T y, T z) { return __fpviz::built_in<T>("fma", x, y, z); }                 \
  FPVIZ T ldexp##f(T x, int n) { return __fpviz::built_in<T>("ldexp", x, n); }                   \
  FPVIZ T scalbn##f(T x, int n) { return ldexp##f(x, n); }                                       \
  FPVIZ T frexp##f(T x, int *n) { return __fpviz::built_in<T>("frexp", x, n); }                  \
  FPVIZ T modf##f(T x, T *whole) { return __fpviz::built_in<T>("modf", x, whole); }              \
  FPVIZ T remquo##f(T x, T y, int *n) { return __fpviz::built_in<T>("remquo", x, y, n); }        \
  FPVIZ void sincos##f(T x, T *sine, T *cosine) { *sine = __fpviz::built_in<T>("sincos", x, cosine); } \
  FPVIZ void sincospi##f(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); }      \
  FPVIZ T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                             \
  FPVIZ T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }              \
  FPVIZ T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                           \
  FPVIZ T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }
FPVIZ_OTHERS(float, f) FPVIZ_OTHERS(float, ) FPVIZ_OTHERS(double, )
template <class A, class B, class C, class T = __fpviz::Promoted<A, B, C>>
FPVIZ T fma(A x, B y, C z) { return fma(T(x), T(y), T(z)); }
FPVIZ_CONSTANT float nanf(const char *) { return NAN; }
FPVIZ_CONSTANT double nan(const char *) { return NAN; }

#define FPVIZ_OVERLOADS(T)                                                  \
  FPVIZ T abs(T x) { return fabs(x); }                                      \
  FPVIZ T min(T x, T y) { return fmin(x, y); }                              \
  FPVIZ T max(T x, T y) { return fmax(x, y); }
FPVIZ_OVERLOADS(float) FPVIZ_OVERLOADS(double)
FPVIZ double pow(double x, int n) { return __fpviz::built_in<double>("pown", x, n); }
#ifdef FPVIZ_HIP
FPVIZ float pow(float x, int n) { return __fpviz::built_in<float>("pown", x, n); }
#else  // nvcc follows C++11, in which an integer makes the call a double one.
FPVIZ double pow(float x, int n) { return pow(double(x), n); }
#endif
template <class A, class B, class T = __fpviz::Mixed<A, B>> FPVIZ T min(A x, B y) { return min(T(x), T(y)); }
template <class A, class B, class T = __fpviz::Mixed<A, B>> FPVIZ T max(A x, B y) { return max(T(x), T(y)); }

#define FPVIZ_QUESTION(name)                                                \
  template <class A, class T = __fpviz::Promoted<A>> FPVIZ bool name(A x) { \
    return __fpviz::built_in<int>(#name, T(x));                             \
  }
FPVIZ_QUESTION(isnan) FPVIZ_QUESTION(isinf) FPVIZ_QUESTION(isfinite) FPVIZ_QUESTION(signbit)
FPVIZ_STANDARD(fma) FPVIZ_STANDARD(ldexp) FPVIZ_STANDARD(scalbn) FPVIZ_STANDARD(frexp)
FPVIZ_STANDARD(modf) FPVIZ_STANDARD(remquo) FPVIZ_STANDARD(nan)
namespace std { using ::abs, ::pow, ::isnan, ::isinf, ::isfinite, ::signbit; }

#define FPVIZ_FAST(name) FPVIZ float __##name##f(float x) { return __fpviz::built_in<float>("native_" #name, x); }
FPVIZ_FAST(exp) FPVIZ_FAST(exp10) FPVIZ_FAST(log) FPVIZ_FAST(log2) FPVIZ_FAST(log10)
FPVIZ_FAST(sin) FPVIZ_FAST(cos) FPVIZ_FAST(tan) FPVIZ_FAST(tanh)
FPVIZ float __powf(float x, float y) { return __fpviz::built_in<float>("native_pow", x, y); }
FPVIZ float __fdividef(float x, float y) { return __fpviz::built_in<float>("native_divide", x, y); }
FPVIZ void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
FPVIZ float __saturatef(float x) { return __fpviz::built_in<float>("clamp", x, 0.0f, 1.0f); }
FPVIZ float fdividef(float x, float y) { return x / y; }
FPVIZ float __frsqrt_rn(float x) { return rsqrt(x); }

// None of these is ever fused.
#define FPVIZ_ARITHMETIC(T, t, r, mode)                                                      \
  FPVIZ T __##t##add_##r(T x, T y) { return __fpviz::built_in<T>("fadd" mode, x, y); }       \
  FPVIZ T __##t##sub_##r(T x, T y) { return __fpviz::built_in<T>("fsub" mode, x, y); }       \
  FPVIZ T __##t##mul_##r(T x, T y) { return __fpviz::built_in<T>("fmul" mode, x, y); }       \
  FPVIZ T __##t##div_##r(T x, T y) { return __fpviz::built_in<T>("fdiv" mode, x, y); }       \
  FPVIZ T __##t##rcp_##r(T x) { return __##t##div_##r(1, x); }                               \
  FPVIZ T __##t##sqrt_##r(T x) { return __fpviz::built_in<T>("sqrt" mode, x); }
#define FPVIZ_CONVERSION(name, From, To, as) \
  FPVIZ To name(From x) { return __fpviz::built_in<To>(as, x); }
#define FPVIZ_WHOLE(real, whole, Whole, sign, cl, r, mode)                                   \
  FPVIZ_CONVERSION(__##real##2##whole##_##r, real, Whole, "convert_" cl "_sat" mode)         \
  FPVIZ_CONVERSION(__##whole##2##real##_##r, Whole, real, sign "convert_" #real mode)
#define FPVIZ_WHOLES(real, r, mode)                                                          \
  FPVIZ_WHOLE(real, int, int, "", "int", r, mode)                                            \
  FPVIZ_WHOLE(real, uint, unsigned, "unsigned ", "uint", r, mode)                            \
  FPVIZ_WHOLE(real, ll, long long, "", "long", r, mode)                                      \
  FPVIZ_WHOLE(real, ull, unsigned long long, "unsigned ", "ulong", r, mode)
#define FPVIZ_ROUNDING(r, mode)                                                              \
  FPVIZ_ARITHMETIC(float, f, r, mode) FPVIZ_ARITHMETIC(double, d, r, mode)                   \
  FPVIZ_WHOLES(float, r, mode) FPVIZ_WHOLES(double, r, mode)                                 \
  FPVIZ_CONVERSION(__double2float_##r, double, float, "convert_float" mode)                  \
  FPVIZ float __fmaf_##r(float x, float y, float z) { return __fpviz::built_in<float>("fma" mode, x, y, z); } \
  FPVIZ double __fma_##r(double x, double y, double z) { return __fpviz::built_in<double>("fma" mode, x, y, z); }
FPVIZ_ROUNDING(rn, "_rte") FPVIZ_ROUNDING(rz, "_rtz") FPVIZ_ROUNDING(ru, "_rtp") FPVIZ_ROUNDING(rd, "_rtn")

#define FPVIZ_BITS(a, A, b, B)                                       \
  FPVIZ B __##a##_as_##b(A x) { return __builtin_bit_cast(B, x); }   \
  FPVIZ A __##b##_as_##a(B x) { return __builtin_bit_cast(A, x); }
FPVIZ_BITS(float, float, int, int) FPVIZ_BITS(float, float, uint, unsigned)
FPVIZ_BITS(double, double, longlong, long long)
FPVIZ int __double2hiint(double x) { return uint64_t(__double_as_longlong(x)) >> 32; }
FPVIZ int __double2loint(double x) { return __double_as_longlong(x); }
FPVIZ double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(unsigned(high)) << 32 | unsigned(low));
}
