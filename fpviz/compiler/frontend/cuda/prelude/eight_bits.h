// cuda_fp8.h: 8-bit floats, alone and in twos and fours. They only convert.

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

namespace __fpviz {
template <class T> FPVIZ unsigned char to_eight_bits(T x, __nv_saturation_t limit, __nv_fp8_interpretation_t format) {
  return built_in<unsigned char>("to_eight_bits", x, format, limit);
}
FPVIZ float from_eight_bits(unsigned char bits, __nv_fp8_interpretation_t format) {
  return built_in<float>("from_eight_bits", bits, format);
}
}  // namespace __fpviz

#define FPVIZ_TO_FP8(name, T, pair, P)                                                                    \
  FPVIZ __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(T x, __nv_saturation_t limit, __nv_fp8_interpretation_t format) { \
    return __fpviz::to_eight_bits(x, limit, format);                                                      \
  }                                                                                                       \
  FPVIZ __nv_fp8x2_storage_t __nv_cvt_##pair##_to_fp8x2(P a, __nv_saturation_t limit, __nv_fp8_interpretation_t format) { \
    return __fpviz::to_eight_bits(a.x, limit, format) | __fpviz::to_eight_bits(a.y, limit, format) << 8;  \
  }
FPVIZ_TO_FP8(float, float, float2, float2) FPVIZ_TO_FP8(double, double, double2, double2)
FPVIZ_TO_FP8(halfraw, __half, halfraw2, __half2) FPVIZ_TO_FP8(bfloat16raw, __nv_bfloat16, bfloat16raw2, __nv_bfloat162)
FPVIZ __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) {
  return {__half_as_ushort(__fpviz::from_eight_bits(bits, format))};
}
typedef __half2 __half2_raw;
typedef __nv_bfloat162 __nv_bfloat162_raw;
FPVIZ __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t bits, __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(bits, format), __nv_cvt_fp8_to_halfraw(bits >> 8, format)};
}

#define FPVIZ_FP8(format, F)                                                                              \
  struct __nv_fp8_##format {                                                                              \
    __nv_fp8_storage_t __x;                                                                               \
    __nv_fp8_##format() = default;                                                                        \
    template <class T, class = std::enable_if_t<__is_arithmetic(T)>> FPVIZ explicit __nv_fp8_##format(T x) \
        : __x(__fpviz::to_eight_bits(std::conditional_t<__is_integral(T), float, T>(x), __NV_SATFINITE, F)) {} \
    template <class T, class = std::enable_if_t<__is_arithmetic(T)>> FPVIZ explicit operator T() const {  \
      return T(__fpviz::from_eight_bits(__x, F));                                                         \
    }                                                                                                     \
  };                                                                                                      \
  struct __nv_fp8x2_##format {                                                                            \
    __nv_fp8x2_storage_t __x;                                                                             \
    __nv_fp8x2_##format() = default;                                                                      \
    template <class P, class = decltype(P().y)> FPVIZ explicit __nv_fp8x2_##format(P a)                   \
        : __x(__nv_fp8_##format(a.x).__x | __nv_fp8_##format(a.y).__x << 8) {}                            \
    FPVIZ explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, F); }                \
    FPVIZ explicit operator float2() const {                                                              \
      return {__fpviz::from_eight_bits(__x, F), __fpviz::from_eight_bits(__x >> 8, F)};                   \
    }                                                                                                     \
  };                                                                                                      \
  struct __nv_fp8x4_##format {                                                                            \
    __nv_fp8x4_storage_t __x;                                                                             \
    __nv_fp8x4_##format() = default;                                                                      \
    template <class P> FPVIZ explicit __nv_fp8x4_##format(P low, P high)                                  \
        : __x(__nv_fp8x2_##format(low).__x | unsigned(__nv_fp8x2_##format(high).__x) << 16) {}            \
    FPVIZ explicit __nv_fp8x4_##format(float4 a) : __nv_fp8x4_##format(float2{a.x, a.y}, float2{a.z, a.w}) {} \
    FPVIZ explicit __nv_fp8x4_##format(double4 a) : __nv_fp8x4_##format(double2{a.x, a.y}, double2{a.z, a.w}) {} \
    FPVIZ float __at(int shift) const { return __fpviz::from_eight_bits(__x >> shift, F); }               \
    FPVIZ explicit operator float4() const { return {__at(0), __at(8), __at(16), __at(24)}; }             \
  };
FPVIZ_FP8(e4m3, __NV_E4M3)
FPVIZ_FP8(e5m2, __NV_E5M2)
