// For NVRTC's build of the person's source, and not for clang: what the system's headers would give.

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, intptr_t, ptrdiff_t, ssize_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t, ushort;
typedef unsigned uint32_t, uint;
typedef unsigned long uint64_t, uintptr_t, ulong;

#ifdef FPVIZ_STD
namespace std {
using namespace ::cuda::std;
template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T clamp(T x, T low, T high) { return x < low ? low : high < x ? high : x; }
using ::printf;
}
#else
namespace std {}
#endif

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
