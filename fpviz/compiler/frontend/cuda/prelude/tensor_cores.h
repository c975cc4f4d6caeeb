// WMMA. Fragments are laid out as for `mma.sync`, which ptx/matrices.py describes.

namespace nvcuda::wmma {
struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

template <class T> struct __Kind;
#define FPVIZ_KIND(T, Held, ptx) \
  template <> struct __Kind<T> { typedef Held type; static constexpr const char *name = ptx; };
FPVIZ_KIND(__half, __half, "f16") FPVIZ_KIND(__nv_bfloat16, __nv_bfloat16, "bf16")
FPVIZ_KIND(precision::tf32, float, "tf32") FPVIZ_KIND(float, float, "f32") FPVIZ_KIND(double, double, "f64")
FPVIZ_KIND(signed char, signed char, "s8") FPVIZ_KIND(char, char, "s8")
FPVIZ_KIND(unsigned char, unsigned char, "u8") FPVIZ_KIND(int, int, "s32")

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  typedef typename __Kind<T>::type element_type, storage_element_type;
  static constexpr bool __is_a = __is_same(Use, matrix_a), __is_sum = __is_same(Use, accumulator);
  static constexpr int __count = (__is_sum ? M * N : __is_a ? M * K : K * N) / 32;
  static_assert(M % 8 == 0 && N % 8 == 0 && (M * N == 256 ? K == 16 || (K == 8 && M == N) : M * N * K == 256),
                "WMMA has no fragment of this shape");
  static_assert(__is_sum || (K == 4 ? sizeof(element_type) == 8 : K == 8 ? __is_same(T, precision::tf32) : sizeof(element_type) < 4),
                "WMMA has no fragment of this shape and type");
  // Factors in half have Volta's 16 elements on every GPU. Later ones repeat the first.
  static constexpr int num_elements = __is_same(T, __half) && !__is_sum ? 16 : __count;
  static constexpr int num_storage_elements = num_elements;
  alignas(8) element_type x[num_elements];

  static FPVIZ size_t __place(int index, unsigned pitch, bool by_rows) {
    constexpr int run = __is_sum ? 2 : sizeof(element_type) < 4 ? 4 / sizeof(element_type) : 1;
    constexpr bool is_b = !__is_a && !__is_sum;
    constexpr int tiles = is_b ? K / (4 * run) : M / 8;
    int first = index / run % tiles, second = index / run / tiles, lane = __fpviz::lane();
    size_t line = lane / 4 + 8 * (is_b ? second : first);
    size_t along = lane % 4 * run + index % run + 4 * run * (is_b ? first : second);
    return by_rows != is_b ? line * pitch + along : along * pitch + line;
  }
  FPVIZ void __load(const element_type *from, unsigned pitch, bool by_rows) {
    __syncwarp();
    for (int n = 0; n < num_elements; n++) x[n] = n < __count ? from[__place(n, pitch, by_rows)] : x[n % __count];
    __syncwarp();
  }
};

#define FPVIZ_SHAPED template <int M, int N, int K, class T
FPVIZ_SHAPED, class Use, class Layout>
FPVIZ void fill_fragment(fragment<Use, M, N, K, T, Layout> &filled, const typename __Kind<T>::type &value) {
  for (int n = 0; n < filled.num_elements; n++) filled.x[n] = value;
}
FPVIZ_SHAPED, class Use, class Layout, class = std::enable_if_t<!__is_same(Use, accumulator)>>
FPVIZ void load_matrix_sync(fragment<Use, M, N, K, T, Layout> &loaded, const typename __Kind<T>::type *from, unsigned pitch) {
  loaded.__load(from, pitch, __is_same(Layout, row_major));
}
FPVIZ_SHAPED>
FPVIZ void load_matrix_sync(fragment<accumulator, M, N, K, T> &loaded, const T *from, unsigned pitch, layout_t layout) {
  loaded.__load(from, pitch, layout == mem_row_major);
}
FPVIZ_SHAPED>
FPVIZ void store_matrix_sync(T *to, const fragment<accumulator, M, N, K, T> &stored, unsigned pitch, layout_t layout) {
  __syncwarp();
  for (int n = 0; n < stored.num_elements; n++) to[stored.__place(n, pitch, layout == mem_row_major)] = stored.x[n];
  __syncwarp();
}
FPVIZ_SHAPED, class Sum, class Added, class LayoutA, class LayoutB>
FPVIZ void mma_sync(fragment<accumulator, M, N, K, Sum> &d, const fragment<matrix_a, M, N, K, T, LayoutA> &a,
                    const fragment<matrix_b, M, N, K, T, LayoutB> &b,
                    const fragment<accumulator, M, N, K, Added> &c, bool saturates = false) {
  if constexpr (!__is_same(Sum, Added))
    __fpviz::built_in<void>("refuse a product whose result and accumulator differ in type");
  static_assert(sizeof(a.x[0]) == 1 ? __is_same(Sum, int) : sizeof(a.x[0]) == 8 ? __is_same(Sum, double)
                : __is_same(Sum, float) || (__is_same(Sum, T) && __is_same(T, __half)),
                "WMMA has no accumulator of this type for these factors");
  __fpviz::built_in<void>("mma_sync", M, N, K, __Kind<T>::name, __Kind<Sum>::name, d.x, a.x, b.x, c.x, saturates);
}

FPVIZ float __float_to_tf32(float x) {
  asm("cvt.rna.tf32.f32 %0, %0;" : "+f"(x));
  return x;
}
}  // namespace nvcuda::wmma
