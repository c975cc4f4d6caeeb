// For NVRTC's build of the person's source, and not for clang: what the system's headers would give.

// So that the file takes the branches that clang took. Host code in the others is not blanked.
#undef __CUDACC_RTC__
#undef __DRIVER_TYPES_H__
#undef __CUDA_RUNTIME_H__
#undef __CUDA_RUNTIME_API_H__
#define __linux__ 1
#define __unix__ 1
#define register  // C++17 has dropped it, and nvcc only warns.

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t, intptr_t;  // As in the toolkit's headers.
typedef long ptrdiff_t, ssize_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t, ushort;
typedef unsigned uint32_t, uint;
typedef unsigned long ulong;
typedef unsigned long long uint64_t, uintptr_t, CUtexObject, CUsurfObject;

// The math functions are CUDA's own, so that `using namespace std` makes none ambiguous.
namespace std {
#ifdef FPVIZ_STD
using namespace ::cuda::std;
#endif
#define FPVIZ_BOTH(name) using ::name; using ::name##f;
FPVIZ_BOTH(sqrt) FPVIZ_BOTH(cbrt) FPVIZ_BOTH(hypot) FPVIZ_BOTH(pow) FPVIZ_BOTH(exp) FPVIZ_BOTH(exp2)
FPVIZ_BOTH(expm1) FPVIZ_BOTH(log) FPVIZ_BOTH(log2) FPVIZ_BOTH(log10) FPVIZ_BOTH(log1p) FPVIZ_BOTH(sin)
FPVIZ_BOTH(cos) FPVIZ_BOTH(tan) FPVIZ_BOTH(asin) FPVIZ_BOTH(acos) FPVIZ_BOTH(atan) FPVIZ_BOTH(atan2)
FPVIZ_BOTH(sinh) FPVIZ_BOTH(cosh) FPVIZ_BOTH(tanh) FPVIZ_BOTH(asinh) FPVIZ_BOTH(acosh) FPVIZ_BOTH(atanh)
FPVIZ_BOTH(erf) FPVIZ_BOTH(erfc) FPVIZ_BOTH(tgamma) FPVIZ_BOTH(lgamma) FPVIZ_BOTH(fabs) FPVIZ_BOTH(fma)
FPVIZ_BOTH(fmin) FPVIZ_BOTH(fmax) FPVIZ_BOTH(fdim) FPVIZ_BOTH(fmod) FPVIZ_BOTH(remainder)
FPVIZ_BOTH(floor) FPVIZ_BOTH(ceil) FPVIZ_BOTH(trunc) FPVIZ_BOTH(round) FPVIZ_BOTH(rint) FPVIZ_BOTH(modf)
FPVIZ_BOTH(nearbyint) FPVIZ_BOTH(lround) FPVIZ_BOTH(lrint) FPVIZ_BOTH(copysign) FPVIZ_BOTH(nextafter)
FPVIZ_BOTH(ldexp) FPVIZ_BOTH(frexp) FPVIZ_BOTH(scalbn) FPVIZ_BOTH(logb) FPVIZ_BOTH(ilogb)
using ::abs; using ::isnan; using ::isinf; using ::isfinite; using ::signbit; using ::printf;
template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T clamp(T x, T low, T high) { return x < low ? low : high < x ? high : x; }
}  // namespace std

// The constants of macros.h come after this file, and are written with these.
#define __LONG_MAX__ 9223372036854775807L
#define __LONG_LONG_MAX__ 9223372036854775807LL
#define __FLT_MAX__ 0x1.fffffep127f
#define __FLT_MIN__ 0x1p-126f
#define __FLT_EPSILON__ 0x1p-23f
#define __DBL_MAX__ 0x1.fffffffffffffp1023
#define __DBL_MIN__ 0x1p-1022
#define __DBL_EPSILON__ 0x1p-52
#define __builtin_inff() float(1e300)
#define __builtin_inf() double(float(1e300))
#define __builtin_nanf(payload) __int_as_float(0x7FC00000)
#define __builtin_nan(payload) __longlong_as_double(0x7FF8000000000000LL)
