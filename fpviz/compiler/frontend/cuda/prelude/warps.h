// Shuffles and votes. Each lane posts its value in shared memory, and the warp meets to read them.

namespace __fpviz {
typedef unsigned long long Lanes;
#ifdef FPVIZ_HIP
typedef Lanes Mask;
#else
typedef unsigned Mask;
#endif

FPVIZ unsigned rank() { return built_in<unsigned>("get_local_linear_id"); }
FPVIZ int lane() { return rank() % warpSize; }
// Gives the lanes that came. None of those `named` may be waiting at another exchange.
FPVIZ Lanes meet(Lanes named) { return built_in<Lanes>("exchange", named); }
FPVIZ void part() { built_in<void>("syncwarp"); }

// Gives the warp's values, which last until it parts.
template <class T> FPVIZ T *post(T value) {
  static __shared__ T __fpviz_board[1];  // device_variables.py makes it as long as the block.
  __fpviz_board[rank()] = value;
  return __fpviz_board + (rank() - lane());
}

template <class T> FPVIZ T take(Lanes named, T value, int source) {
  T *posted = post(value);
  value = T();
  if (meet(named) >> source & 1) value = posted[source];
  part();
  return value;
}

template <class T, class Step, class Total> FPVIZ Total fold(Lanes named, T value, Total total, Step step) {
  T *posted = post(value);
  Lanes came = meet(named) & (named ? named : ~0ULL);
  for (int other = 0; other < warpSize; other++)
    if (came >> other & 1) total = step(total, posted[other], other);
  part();
  return total;
}

template <class T> struct Matching {
  T wanted;
  FPVIZ Lanes operator()(Lanes lanes, T theirs, int other) { return lanes | Lanes(theirs == wanted) << other; }
};
template <class T> FPVIZ Lanes holding(Lanes named, T value, T wanted) {
  return fold(named, value, Lanes(0), Matching<T>{wanted});
}
template <class T> FPVIZ auto bits(T value) {
  if constexpr (__is_integral(T)) return value;
  else return __builtin_bit_cast(std::conditional_t<sizeof(T) == 4, int, long long>, value);
}
}  // namespace __fpviz

FPVIZ void __syncwarp(__fpviz::Lanes = 0) { __fpviz::part(); }
FPVIZ __fpviz::Mask __activemask() { return __fpviz::meet(0); }
FPVIZ unsigned __lane_id() { return __fpviz::lane(); }

// `own` is the lane's number, and `first` that of the first lane in its part of the warp.
#define FPVIZ_SHUFFLE(name, source)                                                          \
  template <class T> FPVIZ T name##_sync(__fpviz::Mask named, T value, int n, int width = warpSize) { \
    int own = __fpviz::lane(), first = own & -width;                                         \
    n &= warpSize - 1;                                                                       \
    return __fpviz::take(named, value, source);                                              \
  }                                                                                          \
  template <class T> FPVIZ T name(T value, int n, int width = warpSize) {                    \
    return name##_sync(0, value, n, width);                                                  \
  }
FPVIZ_SHUFFLE(__shfl, first + (n & (width - 1)))
FPVIZ_SHUFFLE(__shfl_up, own - n < first ? own : own - n)
FPVIZ_SHUFFLE(__shfl_down, own + n >= first + width ? own : own + n)
FPVIZ_SHUFFLE(__shfl_xor, (own ^ n) >= first + width ? own : own ^ n)

FPVIZ __fpviz::Mask __ballot_sync(__fpviz::Mask named, int test) { return __fpviz::holding(named, int(test != 0), 1); }
FPVIZ int __any_sync(__fpviz::Mask named, int test) { return __ballot_sync(named, test) != 0; }
FPVIZ int __all_sync(__fpviz::Mask named, int test) { return __ballot_sync(named, !test) == 0; }
FPVIZ __fpviz::Mask __ballot(int test) { return __ballot_sync(0, test); }
FPVIZ int __any(int test) { return __any_sync(0, test); }
FPVIZ int __all(int test) { return __all_sync(0, test); }
template <class T> FPVIZ __fpviz::Mask __match_any_sync(__fpviz::Mask named, T value) {
  return __fpviz::holding(named, __fpviz::bits(value), __fpviz::bits(value));
}
template <class T> FPVIZ __fpviz::Mask __match_all_sync(__fpviz::Mask named, T value, int *agree) {
  __fpviz::Mask alike = __match_any_sync(named, value);
  *agree = alike == __ballot_sync(named, 1);
  return *agree ? named : 0;
}

#define FPVIZ_REDUCE(name, T, start, next)                                          \
  FPVIZ T __reduce_##name##_sync(__fpviz::Mask named, T value) {                    \
    struct Step { FPVIZ T operator()(T total, T x, int) { return next; } };         \
    return __fpviz::fold(named, value, T(start), Step());                           \
  }
#define FPVIZ_REDUCTIONS(T)                                                         \
  FPVIZ_REDUCE(add, T, 0, unsigned(total) + x)                                      \
  FPVIZ_REDUCE(min, T, value, min(total, x)) FPVIZ_REDUCE(max, T, value, max(total, x))
FPVIZ_REDUCTIONS(int) FPVIZ_REDUCTIONS(unsigned)
FPVIZ_REDUCE(and, unsigned, value, total & x) FPVIZ_REDUCE(or, unsigned, 0, total | x)
FPVIZ_REDUCE(xor, unsigned, 0, total ^ x)
