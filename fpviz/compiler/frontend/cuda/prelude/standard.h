// The parts of C++'s library that device code commonly uses, apart from its math.

namespace std {
using ::size_t, ::ptrdiff_t, ::intptr_t, ::uintptr_t, ::int8_t, ::int16_t, ::int32_t, ::int64_t,
    ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::memcpy, ::memset, ::printf;
typedef decltype(nullptr) nullptr_t;

template <class T, T V> struct integral_constant {
  static constexpr T value = V;
  typedef T value_type;
  typedef integral_constant type;
  FPVIZ_CONSTANT operator T() const { return V; }
  FPVIZ_CONSTANT T operator()() const { return V; }
};
template <bool V> using bool_constant = integral_constant<bool, V>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool B, class T = void> using enable_if_t = typename enable_if<B, T>::type;
template <bool, class T, class F> struct conditional { typedef T type; };
template <class T, class F> struct conditional<false, T, F> { typedef F type; };
template <bool B, class T, class F> using conditional_t = typename conditional<B, T, F>::type;
template <class...> using void_t = void;

// As in CUDA, __half and __nv_bfloat16 are not arithmetic types.
template <class T> constexpr bool __narrow = __is_floating_point(T) && sizeof(conditional_t<__is_floating_point(T), T, int>) == 2;
#define FPVIZ_TEST(name, test)                                  \
  template <class T> struct name : bool_constant<(test)> {};    \
  template <class T> constexpr bool name##_v = (test);
FPVIZ_TEST(is_floating_point, __is_floating_point(T) && !__narrow<T>)
FPVIZ_TEST(is_arithmetic, __is_arithmetic(T) && !__narrow<T>)
FPVIZ_TEST(is_integral, __is_integral(T)) FPVIZ_TEST(is_signed, __is_signed(T) && !__narrow<T>)
FPVIZ_TEST(is_unsigned, __is_unsigned(T)) FPVIZ_TEST(is_pointer, __is_pointer(T))
FPVIZ_TEST(is_const, __is_const(T)) FPVIZ_TEST(is_enum, __is_enum(T))
FPVIZ_TEST(is_trivially_copyable, __is_trivially_copyable(T))
template <class T, class U> struct is_same : bool_constant<__is_same(T, U)> {};
template <class T, class U> constexpr bool is_same_v = __is_same(T, U);
#define FPVIZ_CHANGE(name, change)                              \
  template <class T> struct name { typedef change(T) type; };   \
  template <class T> using name##_t = typename name<T>::type;
FPVIZ_CHANGE(remove_const, __remove_const) FPVIZ_CHANGE(remove_cv, __remove_cv)
FPVIZ_CHANGE(remove_reference, __remove_reference_t) FPVIZ_CHANGE(remove_pointer, __remove_pointer)
FPVIZ_CHANGE(decay, __decay)
FPVIZ_CHANGE(make_signed, __make_signed) FPVIZ_CHANGE(make_unsigned, __make_unsigned)

template <class T> __device__ __host__ T &&declval();
template <class T> FPVIZ_CONSTANT remove_reference_t<T> &&move(T &&x) {
  return static_cast<remove_reference_t<T> &&>(x);
}
template <class T> FPVIZ_CONSTANT T &&forward(remove_reference_t<T> &x) {
  return static_cast<T &&>(x);
}
template <class T> FPVIZ_CONSTANT void swap(T &a, T &b) { T kept = a; a = b; b = kept; }
template <class T> FPVIZ_CONSTANT T min(T a, T b) { return b < a ? b : a; }
template <class T> FPVIZ_CONSTANT T max(T a, T b) { return a < b ? b : a; }
template <class T> FPVIZ_CONSTANT T clamp(T x, T low, T high) {
  return x < low ? low : high < x ? high : x;
}
template <class A, class B> struct pair { A first; B second; };
template <class A, class B> FPVIZ_CONSTANT pair<A, B> make_pair(A a, B b) { return {a, b}; }
template <class T, size_t N> struct array {
  T elements[N];
  FPVIZ_CONSTANT T &operator[](size_t n) { return elements[n]; }
  FPVIZ_CONSTANT const T &operator[](size_t n) const { return elements[n]; }
  FPVIZ_CONSTANT size_t size() const { return N; }
  FPVIZ_CONSTANT T *data() { return elements; }
  FPVIZ_CONSTANT T *begin() { return elements; }
  FPVIZ_CONSTANT T *end() { return elements + N; }
  FPVIZ_CONSTANT const T *data() const { return elements; }
  FPVIZ_CONSTANT const T *begin() const { return elements; }
  FPVIZ_CONSTANT const T *end() const { return elements + N; }
};

template <class T> struct numeric_limits {
  static_assert(__is_integral(T), "numeric_limits is known for integers, float and double");
  static constexpr bool is_integer = true, is_signed = __is_signed(T), has_infinity = false;
  static constexpr int digits = 8 * sizeof(T) - is_signed;
  static FPVIZ_CONSTANT T max() { return T(~0ULL >> (64 - digits)); }
  static FPVIZ_CONSTANT T min() { return is_signed ? -max() - 1 : 0; }
  static FPVIZ_CONSTANT T lowest() { return min(); }
};
#define FPVIZ_LIMITS(T, P)                                                           \
  template <> struct numeric_limits<T> {                                             \
    static constexpr bool is_integer = false, is_signed = true, has_infinity = true; \
    static constexpr int digits = __##P##_MANT_DIG__;                                \
    static FPVIZ_CONSTANT T max() { return __##P##_MAX__; }                          \
    static FPVIZ_CONSTANT T min() { return __##P##_MIN__; }                          \
    static FPVIZ_CONSTANT T lowest() { return -max(); }                              \
    static FPVIZ_CONSTANT T epsilon() { return __##P##_EPSILON__; }                  \
    static FPVIZ_CONSTANT T denorm_min() { return __##P##_DENORM_MIN__; }            \
    static FPVIZ_CONSTANT T infinity() { return INFINITY; }                          \
    static FPVIZ_CONSTANT T quiet_NaN() { return NAN; }                              \
  };
FPVIZ_LIMITS(float, FLT) FPVIZ_LIMITS(double, DBL)
}  // namespace std
