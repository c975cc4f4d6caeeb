// OpenCL C's types and built-ins in CUDA C++. It includes nothing, so NVRTC needs no toolkit.
// dialect.py respells what no macro can.

#define CL_INLINE __device__ __forceinline__

// What a grid cannot say. driver.py fills it in.
extern "C" {
__constant__ struct {
  unsigned long long offset[3];
  unsigned groups[3];  // Zeros, unless the launch is too high or deep, and is laid out in one row.
  unsigned dimensions;
} fpviz_geometry;
extern __shared__ __align__(128) unsigned char fpviz_shared[];
}

namespace opencl {

typedef signed char schar;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

template <bool, class A, class B> struct choice { typedef A type; };
template <class A, class B> struct choice<false, A, B> { typedef B type; };
template <bool B, class T, class F> using either = typename choice<B, T, F>::type;
template <class T> using just = either<true, T, T>;  // It takes no part in deducing T.
template <bool, class T> struct condition {};
template <class T> struct condition<true, T> { typedef T type; };
template <bool B, class T = int> using only_if = typename condition<B, T>::type;

enum rounding { usual, rte, rtz, rtp, rtn };

template <class T, class F> CL_INLINE T reinterpreted(F from) {
  static_assert(sizeof(T) == sizeof(F), "the sizes differ");
  T to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Halves.

struct half;
template <class T> struct kind { static constexpr bool whole = false, real = false; };
#define CL_WHOLE(T, U, sign)                                                      \
  template <> struct kind<T> {                                                       \
    static constexpr bool whole = true, real = false, is_signed = sign;              \
    static constexpr T most = T(U(~0UL) >> sign), least = sign ? T(-most - 1) : 0;   \
    typedef U size;                                                                  \
  };
CL_WHOLE(bool, bool, false)
CL_WHOLE(schar, uchar, true) CL_WHOLE(uchar, uchar, false)
CL_WHOLE(short, ushort, true) CL_WHOLE(ushort, ushort, false)
CL_WHOLE(int, uint, true) CL_WHOLE(uint, uint, false)
CL_WHOLE(long, ulong, true) CL_WHOLE(ulong, ulong, false)
template <> struct kind<float> { static constexpr bool whole = false, real = true; };
template <> struct kind<double> : kind<float> {};

#define CL_BY_MODE(STEP, ...)                                 \
  if constexpr (mode == rtz) STEP(rz, rz, __VA_ARGS__);          \
  else if constexpr (mode == rtp) STEP(rp, ru, __VA_ARGS__);     \
  else if constexpr (mode == rtn) STEP(rm, rd, __VA_ARGS__);     \
  else STEP(rn, rn, __VA_ARGS__);
#define CL_NARROW(ptx, cuda, from, holder) \
  asm("cvt." #ptx ".f16." from " %0, %1;" : "=h"(bits) : holder(x))

// A whole number that a float would round is beyond a half's range anyway.
template <rounding mode, class T> CL_INLINE ushort half_bits(T given) {
  ushort bits;
  either<kind<T>::real, T, float> x = given;
  if constexpr (sizeof x == 8) { CL_BY_MODE(CL_NARROW, "f64", "d") }
  else { CL_BY_MODE(CL_NARROW, "f32", "f") }
  return bits;
}

struct half {
  ushort bits;
  half() = default;
  template <class T, only_if<kind<T>::whole || kind<T>::real> = 0>
  CL_INLINE half(T x) : bits(half_bits<rte>(x)) {}
  template <class = void> CL_INLINE half(const volatile half &x) : bits(x.bits) {}
  template <class = void> CL_INLINE void operator=(half x) volatile { bits = x.bits; }
  template <class T, only_if<kind<T>::real> = 0> CL_INLINE operator T() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
  template <class T, only_if<kind<T>::whole> = 0> CL_INLINE explicit operator T() const {
    return T(float(*this));
  }
};

// The type in which a half and another number meet.
template <class A, class B, class = int> struct meeting {};
template <> struct meeting<half, half> { typedef half type; };
template <class T> struct meeting<half, T, only_if<kind<T>::whole || kind<T>::real>> {
  typedef either<kind<T>::real, T, half> type;
};
template <class T> struct meeting<T, half, only_if<kind<T>::whole || kind<T>::real>> : meeting<half, T> {};

#define CL_HALF_STEP(name)                                                        \
  CL_INLINE half name##_halves(half a, half b) {                                  \
    asm(#name ".rn.f16 %0, %1, %2;" : "=h"(a.bits) : "h"(a.bits), "h"(b.bits));      \
    return a;                                                                        \
  }
CL_HALF_STEP(add) CL_HALF_STEP(sub) CL_HALF_STEP(mul)
// A float has over twice a half's bits, so rounding by way of one changes nothing.
CL_INLINE half div_halves(half a, half b) { return __fdiv_rn(a, b); }

#define CL_HALF_OPERATOR(op, name)                                                \
  template <class A, class B, class T = typename meeting<A, B>::type>                \
  CL_INLINE T operator op(A a, B b) {                                             \
    if constexpr (sizeof(T) == 2) return name##_halves(a, b);                        \
    else return T(a) op T(b);                                                        \
  }                                                                                  \
  template <class A, class B, class = typename meeting<A, B>::type>                  \
  CL_INLINE A &operator op##=(A &a, B b) { return a = A(a op b); }
CL_HALF_OPERATOR(+, add) CL_HALF_OPERATOR(-, sub)
CL_HALF_OPERATOR(*, mul) CL_HALF_OPERATOR(/, div)

#define CL_HALF_RELATION(op)                                                      \
  template <class A, class B, class T = typename meeting<A, B>::type>                \
  CL_INLINE bool operator op(A a, B b) {                                          \
    typedef either<sizeof(T) == 2, float, T> Wide;                                   \
    return Wide(T(a)) op Wide(T(b));                                                 \
  }
CL_HALF_RELATION(==) CL_HALF_RELATION(!=) CL_HALF_RELATION(<)
CL_HALF_RELATION(<=) CL_HALF_RELATION(>) CL_HALF_RELATION(>=)

CL_INLINE half operator-(half x) { return reinterpreted<half>(ushort(x.bits ^ 0x8000)); }

// Vectors. Their lanes are x, y, z and w, or s0 to sf. Swizzles and comparisons are left out.

#define CL_LANES(N) _Pragma("unroll") for (int n = 0; n < N; n++)

template <class T, int N> struct alignas(16) lanes { T all[N]; };
template <class T> struct alignas(2 * sizeof(T)) lanes<T, 2> { T x, y; };
template <class T> struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) lanes<T, 4> { T x, y, z, w; };
template <class T> struct lanes<T, 3> : lanes<T, 4> {};

template <class T, int N> struct vector : lanes<T, N> {
  vector() = default;
  template <class U, class = decltype(T(U()))> CL_INLINE vector(U x) {
    CL_LANES(N) (*this)[n] = T(x);
  }
  template <class... U, only_if<sizeof...(U) == N> = 0> CL_INLINE vector(U... x) {
    int n = 0;
    (((*this)[n++] = T(x)), ...);
  }
  CL_INLINE T &operator[](int n) { return ((T *)this)[n]; }
  CL_INLINE const T &operator[](int n) const { return ((const T *)this)[n]; }
  friend CL_INLINE vector operator-(vector a) {
    CL_LANES(N) a[n] = -a[n];
    return a;
  }
#define CL_BY_LANE(op)                                                            \
  friend CL_INLINE vector operator op(vector a, vector b) {                       \
    CL_LANES(N) a[n] = a[n] op b[n];                                              \
    return a;                                                                        \
  }                                                                                  \
  CL_INLINE vector &operator op##=(vector b) { return *this = *this op b; }
  CL_BY_LANE(+) CL_BY_LANE(-) CL_BY_LANE(*) CL_BY_LANE(/) CL_BY_LANE(%)
  CL_BY_LANE(&) CL_BY_LANE(|) CL_BY_LANE(^) CL_BY_LANE(<<) CL_BY_LANE(>>)
};

#define CL_VECTORS(name, T)                                                       \
  typedef vector<T, 2> name##2; typedef vector<T, 3> name##3; typedef vector<T, 4> name##4; \
  typedef vector<T, 8> name##8; typedef vector<T, 16> name##16;
CL_VECTORS(char, schar) CL_VECTORS(uchar, uchar) CL_VECTORS(short, short)
CL_VECTORS(ushort, ushort) CL_VECTORS(int, int) CL_VECTORS(uint, uint)
CL_VECTORS(long, long) CL_VECTORS(ulong, ulong) CL_VECTORS(half, half)
CL_VECTORS(float, float) CL_VECTORS(double, double)

// Memory.

// A number that is aligned only as a Word is.
template <class T, class Word> struct in_pieces {
  static constexpr int count = sizeof(T) / sizeof(Word);
  Word words[count];
  template <class Self> static CL_INLINE T read(Self *self) {
    in_pieces copy;
    CL_LANES(count) copy.words[n] = self->words[n];
    return reinterpreted<T>(copy);
  }
  template <class Self> static CL_INLINE void write(Self *self, T x) {
    in_pieces copy = reinterpreted<in_pieces>(x);
    CL_LANES(count) self->words[n] = copy.words[n];
  }
  CL_INLINE operator T() const { return read(this); }
  CL_INLINE operator T() const volatile { return read(this); }
  CL_INLINE void operator=(T x) { write(this, x); }
  CL_INLINE void operator=(T x) volatile { write(this, x); }
};
template <class T, int bytes> using aligned_to = either<(bytes >= sizeof(T)), T,
    in_pieces<T, either<bytes == 1, uchar, either<bytes == 2, ushort, uint>>>>;

template <int N, class T> CL_INLINE vector<T, N> load_vector(size_t index, const T *memory) {
  vector<T, N> x;
  CL_LANES(N) x[n] = memory[N * index + n];
  return x;
}
template <class T, int N> CL_INLINE void store_vector(vector<T, N> x, size_t index, T *memory) {
  CL_LANES(N) memory[N * index + n] = x[n];
}
template <int N> CL_INLINE auto load_halves(size_t index, const half *memory) {
  if constexpr (N == 1) return float(memory[index]);
  else {
    vector<float, N> x;
    CL_LANES(N) x[n] = memory[N * index + n];
    return x;
  }
}
template <rounding mode, class T> CL_INLINE void store_halves(T x, size_t index, half *memory) {
  memory[index].bits = half_bits<mode>(x);
}
template <rounding mode, class T, int N>
CL_INLINE void store_halves(vector<T, N> x, size_t index, half *memory) {
  CL_LANES(N) store_halves<mode>(x[n], N * index + n, memory);
}

enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
CL_INLINE void barrier(int) { __syncthreads(); }
CL_INLINE void mem_fence(int spaces) {
  if (spaces & CLK_GLOBAL_MEM_FENCE) __threadfence();
  else __threadfence_block();
}

// CUDA's atomics take `long long`, and a sign only where it matters.
template <class T> using bits_of = either<sizeof(T) == 4, uint, unsigned long long>;
template <class T> using ordered = either<!kind<T>::is_signed, bits_of<T>, either<sizeof(T) == 4, int, long long>>;
#define CL_ATOMIC(name, call, Held)                                               \
  template <class T> CL_INLINE T atomic_##name(volatile T *cell, just<T> x) {     \
    return call((Held<T> *)cell, Held<T>(x));                                        \
  }
CL_ATOMIC(add, atomicAdd, bits_of) CL_ATOMIC(xchg, atomicExch, bits_of)
CL_ATOMIC(and, atomicAnd, bits_of) CL_ATOMIC(or, atomicOr, bits_of)
CL_ATOMIC(xor, atomicXor, bits_of)
CL_ATOMIC(min, atomicMin, ordered) CL_ATOMIC(max, atomicMax, ordered)
template <class T> CL_INLINE T atomic_sub(volatile T *cell, just<T> x) {
  return atomic_add(cell, T(0 - bits_of<T>(x)));
}
template <class T> CL_INLINE T atomic_inc(volatile T *cell) { return atomic_add(cell, 1); }
template <class T> CL_INLINE T atomic_dec(volatile T *cell) { return atomic_sub(cell, 1); }
template <class T> CL_INLINE T atomic_cmpxchg(volatile T *cell, just<T> old, just<T> x) {
  return atomicCAS((bits_of<T> *)cell, bits_of<T>(old), bits_of<T>(x));
}

// Work-items.

#define CL_ALONG(x, y, z, beyond) (axis == 0 ? x : axis == 1 ? y : axis == 2 ? z : beyond)
CL_INLINE uint get_work_dim() { return fpviz_geometry.dimensions; }
CL_INLINE ulong get_global_offset(uint axis) { return axis < 3 ? fpviz_geometry.offset[axis] : 0; }
CL_INLINE ulong get_local_id(uint axis) { return CL_ALONG(threadIdx.x, threadIdx.y, threadIdx.z, 0); }
CL_INLINE ulong get_local_size(uint axis) { return CL_ALONG(blockDim.x, blockDim.y, blockDim.z, 1); }
CL_INLINE ulong get_num_groups(uint axis) {
  const uint *groups = fpviz_geometry.groups;
  return groups[0] && axis < 3 ? groups[axis] : CL_ALONG(gridDim.x, gridDim.y, gridDim.z, 1);
}
CL_INLINE ulong get_group_id(uint axis) {
  const uint *groups = fpviz_geometry.groups;
  if (!groups[0]) return CL_ALONG(blockIdx.x, blockIdx.y, blockIdx.z, 0);
  uint row = blockIdx.x / groups[0];
  return CL_ALONG(blockIdx.x % groups[0], row % groups[1], row / groups[1], 0);
}
CL_INLINE ulong get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
CL_INLINE ulong get_global_id(uint axis) {
  return get_global_offset(axis) + get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}

// Integers.

#define CL_OF_WHOLE template <class T, only_if<kind<T>::whole> = 0> CL_INLINE
template <class T> using size_of = typename kind<T>::size;
template <class T> constexpr int width = 8 * sizeof(T);

CL_OF_WHOLE T min(T a, T b) { return b < a ? b : a; }
CL_OF_WHOLE T max(T a, T b) { return a < b ? b : a; }
CL_OF_WHOLE T clamp(T x, T low, T high) { return min(max(x, low), high); }
CL_OF_WHOLE size_of<T> abs_diff(T a, T b) { return size_of<T>(max(a, b)) - size_of<T>(min(a, b)); }
CL_OF_WHOLE size_of<T> abs(T x) { return abs_diff(x, T(0)); }
CL_OF_WHOLE T hadd(T a, T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }
CL_OF_WHOLE T rhadd(T a, T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }
CL_OF_WHOLE T popcount(T x) { return __popcll(size_of<T>(x)); }
CL_OF_WHOLE T clz(T x) { return __clzll(size_of<T>(x)) - (64 - width<T>); }
CL_OF_WHOLE T rotate(T x, T by) {
  ulong bits = size_of<T>(x), left = by & (width<T> - 1);
  return bits << left | bits >> (-left & (width<T> - 1));
}
CL_OF_WHOLE auto upsample(T high, size_of<T> low) {
  typedef either<sizeof(T) == 1, ushort, either<sizeof(T) == 2, uint, ulong>> Wide;
  return Wide(ulong(high) << width<T> | low);
}
CL_OF_WHOLE T mul_hi(T a, T b) {
  if constexpr (sizeof(T) < 8) return ulong(a) * ulong(b) >> width<T>;
  else return kind<T>::is_signed ? __mul64hi(a, b) : __umul64hi(a, b);
}
CL_OF_WHOLE T mad_hi(T a, T b, T c) { return ulong(mul_hi(a, b)) + ulong(c); }
CL_OF_WHOLE T mul24(T a, T b) { return uint(a) * uint(b); }
CL_OF_WHOLE T mad24(T a, T b, T c) { return uint(a) * uint(b) + uint(c); }
CL_OF_WHOLE T add_sat(T a, T b) {
  if (b > 0 && a > kind<T>::most - b) return kind<T>::most;
  return b < 0 && a < kind<T>::least - b ? kind<T>::least : T(a + b);
}
CL_OF_WHOLE T sub_sat(T a, T b) {
  if (b < 0 && a > kind<T>::most + b) return kind<T>::most;
  return b > 0 && a < kind<T>::least + b ? kind<T>::least : T(a - b);
}
CL_OF_WHOLE T mad_sat(T a, T b, T c) {
  // In 128 bits, of which the upper half must only repeat the sign.
  typedef either<kind<T>::is_signed, long, ulong> Wide;
  ulong product = ulong(a) * ulong(b);
  Wide low = product + ulong(c), high = mul_hi(Wide(a), Wide(b)) + (ulong(low) < product) - (c < 0);
  if (high != (low < 0 ? Wide(-1) : 0)) return high < 0 ? kind<T>::least : kind<T>::most;
  return clamp(low, Wide(kind<T>::least), Wide(kind<T>::most));
}

// Conversions.

#define CL_ROUNDED(ptx, cuda, name) return __##name##_##cuda(x)
#define CL_TO_WHOLE(ptx, cuda, from)                                                          \
  return sizeof(T) == 8 ? (kind<T>::is_signed ? T(__##from##2ll_##cuda(x)) : T(__##from##2ull_##cuda(x))) \
         : kind<T>::is_signed ? converted<T, true, usual>(__##from##2int_##cuda(x))              \
                              : converted<T, true, usual>(__##from##2uint_##cuda(x))

template <class T, bool saturates, rounding given, class F> CL_INLINE T converted(F x) {
  constexpr rounding mode = given != usual ? given : kind<T>::whole ? rtz : rte;
  static_assert(kind<T>::whole || kind<T>::real || sizeof(T) == 2, "no such type");
  if constexpr (!kind<F>::whole && !kind<F>::real) {
    return converted<T, saturates, given>(float(reinterpreted<half>(x)));
  } else if constexpr (kind<T>::whole && kind<F>::whole) {
    if (saturates && x < 0) return long(x) < long(kind<T>::least) ? kind<T>::least : T(x);
    return saturates && ulong(x) > ulong(kind<T>::most) ? kind<T>::most : T(x);
  } else if constexpr (kind<T>::whole) {  // The hardware saturates, but gives some NaNs another value.
    if (x != x) return 0;
    if constexpr (sizeof(F) == 4) { CL_BY_MODE(CL_TO_WHOLE, float) }
    else { CL_BY_MODE(CL_TO_WHOLE, double) }
  } else if constexpr (sizeof(T) == 2) {
    return reinterpreted<half>(half_bits<mode>(x));
  } else if constexpr (kind<F>::real) {
    if constexpr (sizeof(T) >= sizeof(F)) return x;
    else { CL_BY_MODE(CL_ROUNDED, double2float) }
  } else if constexpr (sizeof(T) == 4) {
    if constexpr (kind<F>::is_signed) { CL_BY_MODE(CL_ROUNDED, ll2float) }
    else { CL_BY_MODE(CL_ROUNDED, ull2float) }
  } else {
    if constexpr (kind<F>::is_signed) { CL_BY_MODE(CL_ROUNDED, ll2double) }
    else { CL_BY_MODE(CL_ROUNDED, ull2double) }
  }
}
template <class T, int N> CL_INLINE T element(vector<T, N>);
template <class V, bool saturates, rounding given, class F, int N>
CL_INLINE V converted(vector<F, N> x) {
  V all;
  CL_LANES(N) all[n] = converted<decltype(element(all)), saturates, given>(x[n]);
  return all;
}

// Math. A half's functions are a float's, rounded once more.

#define CL_ONE(name, of_float, of_double)                                         \
  CL_INLINE float name(float x) { return of_float; }                              \
  CL_INLINE double name(double x) { return of_double; }                           \
  CL_INLINE half name(half x) { return name(float(x)); }
#define CL_TWO(name, of_float, of_double)                                         \
  CL_INLINE float name(float x, float y) { return of_float; }                     \
  CL_INLINE double name(double x, double y) { return of_double; }                 \
  CL_INLINE half name(half x, half y) { return name(float(x), float(y)); }
#define CL_OWN(name) CL_ONE(name, ::name##f(x), ::name(x))
#define CL_OWN_TWO(name) CL_TWO(name, ::name##f(x, y), ::name(x, y))
#define CL_FORMULA(name, formula) CL_ONE(name, formula, formula)
#define CL_FORMULA_TWO(name, formula) CL_TWO(name, formula, formula)
#define CL_OF_REAL template <class T, only_if<kind<T>::real || sizeof(T) == 2 && !kind<T>::whole> = 0> CL_INLINE
template <class T> using at_least_float = either<sizeof(T) == 8, double, float>;

#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FFFFFFF)
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define FLT_MAX_EXP 128
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define DBL_MAX_EXP 1024
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LONG_MAX 9223372036854775807L
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 18446744073709551615UL
#define CL_NUMBER(name, digits) constexpr double name = digits; constexpr float name##_F = digits;
CL_NUMBER(M_PI, 3.141592653589793238) CL_NUMBER(M_PI_2, 1.570796326794896619)
CL_NUMBER(M_PI_4, 0.7853981633974483096) CL_NUMBER(M_SQRT2, 1.414213562373095049)
CL_NUMBER(M_1_PI, 0.3183098861837906715) CL_NUMBER(M_2_PI, 0.6366197723675813431)
CL_NUMBER(M_2_SQRTPI, 1.128379167095512574) CL_NUMBER(M_SQRT1_2, 0.7071067811865475244)
CL_NUMBER(M_E, 2.718281828459045235) CL_NUMBER(M_LN2, 0.6931471805599453094)
CL_NUMBER(M_LN10, 2.302585092994045684)
CL_NUMBER(M_LOG2E, 1.442695040888963407) CL_NUMBER(M_LOG10E, 0.4342944819032518277)

CL_OWN(sqrt) CL_OWN(rsqrt) CL_OWN(cbrt) CL_OWN(exp) CL_OWN(exp2) CL_OWN(exp10)
CL_OWN(expm1) CL_OWN(log) CL_OWN(log2) CL_OWN(log10) CL_OWN(log1p) CL_OWN(logb)
CL_OWN(sin) CL_OWN(cos) CL_OWN(tan) CL_OWN(sinpi) CL_OWN(cospi) CL_OWN(asin)
CL_OWN(acos) CL_OWN(atan) CL_OWN(sinh) CL_OWN(cosh) CL_OWN(tanh) CL_OWN(asinh)
CL_OWN(acosh) CL_OWN(atanh) CL_OWN(erf) CL_OWN(erfc) CL_OWN(tgamma) CL_OWN(lgamma)
CL_OWN(fabs) CL_OWN(floor) CL_OWN(ceil) CL_OWN(trunc) CL_OWN(round) CL_OWN(rint)
CL_OWN_TWO(hypot) CL_OWN_TWO(pow) CL_OWN_TWO(atan2) CL_OWN_TWO(fdim) CL_OWN_TWO(fmin)
CL_OWN_TWO(fmax) CL_OWN_TWO(fmod) CL_OWN_TWO(remainder) CL_OWN_TWO(copysign)

CL_INLINE float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
CL_INLINE double fma(double a, double b, double c) { return ::fma(a, b, c); }
CL_INLINE half fma(half a, half b, half c) {
  asm("fma.rn.f16 %0, %1, %2, %3;" : "=h"(a.bits) : "h"(a.bits), "h"(b.bits), "h"(c.bits));
  return a;
}
CL_OF_REAL T mad(T a, T b, T c) { return fma(a, b, c); }

CL_OF_REAL int isnan(T x) { return x != x; }
CL_OF_REAL int isinf(T x) { return fabs(x) == INFINITY; }
CL_OF_REAL int isfinite(T x) { return fabs(x) < INFINITY; }
CL_OF_REAL int isnormal(T x) {
  return isfinite(x) && double(fabs(x)) >= (sizeof(T) == 8 ? DBL_MIN : sizeof(T) == 4 ? FLT_MIN : 0x1p-14);
}
CL_OF_REAL int signbit(T x) {
  return reinterpreted<either<sizeof(T) == 8, long, either<sizeof(T) == 4, int, short>>>(x) < 0;
}

CL_FORMULA(tanpi, sinpi(x) / cospi(x))
CL_FORMULA(asinpi, asin(double(x)) / M_PI) CL_FORMULA(acospi, acos(double(x)) / M_PI)
CL_FORMULA(atanpi, atan(double(x)) / M_PI)
CL_FORMULA_TWO(atan2pi, atan2(double(x), double(y)) / M_PI)
CL_FORMULA(degrees, x * decltype(x)(180 / M_PI)) CL_FORMULA(radians, x * decltype(x)(M_PI / 180))
CL_FORMULA(recip, 1 / x) CL_FORMULA_TWO(divide, x / y)
CL_FORMULA(sign, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0) CL_FORMULA_TWO(step, y < x ? 0 : 1)
CL_FORMULA_TWO(min, fmin(x, y)) CL_FORMULA_TWO(max, fmax(x, y))
CL_FORMULA_TWO(minmag, fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
CL_FORMULA_TWO(maxmag, fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
CL_FORMULA_TWO(powr, !(x >= 0) | isnan(y) | (y == 0) & (x == 0 | isinf(x)) | (x == 1) & isinf(y)
                            ? NAN : pow(fabs(x), y))

CL_OF_REAL T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
CL_OF_REAL T mix(T x, T y, T share) { return fma(y - x, share, x); }
CL_OF_REAL T smoothstep(T low, T high, T x) {
  T share = clamp((x - low) / (high - low), T(0), T(1));
  return share * share * (3 - 2 * share);
}
CL_OF_REAL T pown(T x, int n) { return pow(double(x), double(n)); }
CL_OF_REAL T rootn(T given, int n) {
  double x = given, size = fabs(x), root = pow(size, 1.0 / n), power = pow(root, double(n));
  if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
  // The rounding of 1 / n costs bits where x is far from 1. A step of Newton's method mends that.
  if (isnormal(power)) root = fma(root, (size / power - 1) / n, root);
  return n % 2 ? copysign(root, x) : root;
}
CL_OF_REAL T ldexp(T x, int n) { return ::ldexp(at_least_float<T>(x), n); }
CL_OF_REAL int ilogb(T x) { return ::ilogb(at_least_float<T>(x)); }
CL_OF_REAL T nextafter(T x, T y) {
  if constexpr (sizeof(T) > 2) return ::nextafter(x, y);
  else if (!(x < y) && !(x > y)) return x == y ? y : x + y;
  else if (x == 0) return reinterpreted<half>(ushort(y.bits & 0x8000 | 1));
  else return reinterpreted<half>(ushort(x.bits + ((x < y) == (x > 0) ? 1 : -1)));
}

CL_OF_REAL T frexp(T x, int *exponent) { return ::frexp(at_least_float<T>(x), exponent); }
CL_OF_REAL T remquo(T x, T y, int *quotient) {
  // CUDA gives three bits of the quotient, and OpenCL seven.
  double step = fabs(double(y)), rest = ::fmod(fabs(double(x)), 128 * step);
  double count = ::rint(rest / step - ::remainder(rest, step) / step);
  *quotient = isfinite(count) ? (int(count) & 127) * (signbit(x) == signbit(y) ? 1 : -1) : 0;
  return remainder(x, y);
}
CL_OF_REAL T sincos(T x, T *cosine) { return *cosine = cos(x), sin(x); }
CL_OF_REAL T modf(T x, T *whole) { return *whole = trunc(x), copysign(isinf(x) ? T(0) : x - *whole, x); }
CL_OF_REAL T fract(T x, T *whole) {
  *whole = floor(x);
  return isinf(x) ? copysign(T(0), x) : isnan(x) || x == 0 ? x : fmin(x - *whole, nextafter(T(1), T(0)));
}
CL_OF_REAL T lgamma_r(T x, int *sign) {
  T whole = floor(x);
  *sign = x > 0 ? 1 : x == 0 ? 1 - 2 * signbit(x) : !(x > whole) ? 0 : fmod(whole, T(2)) == 0 ? 1 : -1;
  return lgamma(x);
}

// The hardware's own approximations, which are for floats only.
#define CL_QUICK(name, formula)                                                   \
  CL_OF_REAL T native_##name(T x) { return name(x); }                             \
  CL_INLINE float native_##name(float x) { return formula; }
#define CL_APPROXIMATE(name, instruction)                                         \
  CL_OF_REAL T native_##name(T x) { return name(x); }                             \
  CL_INLINE float native_##name(float x) {                                        \
    asm(instruction ".approx.f32 %0, %1;" : "=f"(x) : "f"(x));                       \
    return x;                                                                        \
  }
CL_QUICK(exp, __expf(x)) CL_QUICK(exp10, __exp10f(x)) CL_QUICK(log, __logf(x))
CL_QUICK(log2, __log2f(x)) CL_QUICK(log10, __log10f(x)) CL_QUICK(sin, __sinf(x))
CL_QUICK(cos, __cosf(x)) CL_QUICK(tan, __tanf(x))
CL_APPROXIMATE(exp2, "ex2") CL_APPROXIMATE(recip, "rcp")
CL_APPROXIMATE(sqrt, "sqrt") CL_APPROXIMATE(rsqrt, "rsqrt")
#if __CUDA_ARCH__ >= 750
CL_APPROXIMATE(tanh, "tanh")
#else
CL_QUICK(tanh, tanh(x))
#endif
CL_OF_REAL T native_powr(T x, T y) { return powr(x, y); }
CL_INLINE float native_powr(float x, float y) { return __powf(x, y); }
CL_OF_REAL T native_pow(T x, T y) { return pow(x, y); }
CL_INLINE float native_pow(float x, float y) { return __powf(x, y); }
CL_OF_REAL T native_full_divide(T x, T y) { return x / y; }
CL_INLINE float native_full_divide(float x, float y) {
  asm("div.full.f32 %0, %1, %2;" : "=f"(x) : "f"(x), "f"(y));
  return x;
}
CL_OF_REAL T native_divide(T x, T y) { return x / y; }
CL_INLINE float native_divide(float x, float y) { return __fdividef(x, y); }

#define CL_OF_VECTOR template <class T, int N> CL_INLINE
#define CL_EACH_LANE(name)                                                        \
  template <class T, int N, class... Rest> CL_INLINE vector<T, N> name(vector<T, N> x, Rest... rest) { \
    CL_LANES(N) x[n] = name(x[n], vector<T, N>(rest)[n]...);                      \
    return x;                                                                        \
  }
CL_EACH_LANE(fma) CL_EACH_LANE(fabs) CL_EACH_LANE(min) CL_EACH_LANE(max)
CL_EACH_LANE(fmin) CL_EACH_LANE(fmax) CL_EACH_LANE(clamp)

CL_OF_REAL T dot(T x, T y) { return x * y; }
CL_OF_REAL T length(T x) { return fabs(x); }
CL_OF_REAL T normalize(T x) { return x == x ? sign(x) : x; }
CL_OF_VECTOR T dot(vector<T, N> x, vector<T, N> y) {
  T sum = x[0] * y[0];
  CL_LANES(N - 1) sum = fma(x[n + 1], y[n + 1], sum);
  return sum;
}
CL_OF_VECTOR T length(vector<T, N> x) {
  at_least_float<T> a = x[0], b = x[1], c = N > 2 ? x[2 % N] : T(0), d = N > 3 ? x[3 % N] : T(0);
  if constexpr (sizeof(T) == 8) return ::norm4d(a, b, c, d);
  else return ::norm4df(a, b, c, d);
}
CL_OF_VECTOR vector<T, N> normalize(vector<T, N> x) {
  // Scaled first, since the length may be out of range.
  T largest = 0;
  CL_LANES(N) largest = fmax(largest, fabs(x[n]));
  if (largest == 0) return x;
  CL_LANES(N) x[n] = isinf(largest) ? (isinf(x[n]) ? sign(x[n]) : T(0) * x[n]) : ldexp(x[n], -ilogb(largest));
  return x / length(x);
}
CL_OF_VECTOR vector<T, N> cross(vector<T, N> x, vector<T, N> y) {
  vector<T, N> z = 0;
  CL_LANES(3) z[n] = fma(x[(n + 1) % 3], y[(n + 2) % 3], -(x[(n + 2) % 3] * y[(n + 1) % 3]));
  return z;
}
template <class T> CL_INLINE auto distance(T x, T y) { return length(x - y); }

}  // namespace opencl

#define __kernel __global__
#define __global
#define __local
#define __private
#define __constant const
#define restrict __restrict__
#define reqd_work_group_size(x, y, z) launch_bounds((x) * (y) * (z))
