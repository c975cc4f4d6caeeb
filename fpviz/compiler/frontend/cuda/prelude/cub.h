// CUB's reductions and scans in a warp and in a block. They combine in the order of CUB 3.0.

#define FPVIZ_FUNCTOR(name, result) \
  struct name { template <class T> FPVIZ T operator()(const T &a, const T &b) const { return result; } };
namespace cub {
FPVIZ_FUNCTOR(Sum, a + b) FPVIZ_FUNCTOR(Max, b > a ? b : a) FPVIZ_FUNCTOR(Min, b < a ? b : a)
template <class Key, class Value> struct KeyValuePair {
  Key key;
  Value value;
  KeyValuePair() = default;
  FPVIZ KeyValuePair(const Key &key, const Value &value) : key(key), value(value) {}
};
FPVIZ_FUNCTOR(ArgMax, b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a)
FPVIZ_FUNCTOR(ArgMin, b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a)
}  // namespace cub
namespace cuda {
template <class T = void> struct maximum : cub::Max {};
template <class T = void> struct minimum : cub::Min {};
namespace std { template <class T = void> struct plus : cub::Sum {}; }
}  // namespace cuda

namespace cub {
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

namespace __details {
// A type may have a constructor, which shared memory does not run.
template <class T, int Count> struct Cells {
  union { T at[Count]; };
  FPVIZ Cells() {}
};
template <class T, class Op> FPVIZ T fold(const T *items, int count, Op op) {
  T total = items[0];
  for (int n = 1; n < count; n++) total = op(total, items[n]);
  return total;
}
// A thread's own items. A sum of narrow numbers is a tree.
template <int Count, class T, class Op> FPVIZ T fold_items(const T (&items)[Count], Op op) {
  if constexpr (!__is_base_of(Sum, Op) || sizeof(T) >= 8) return fold(items, Count, op);
  else {
    T sums[Count];
    for (int n = 0; n < Count; n++) sums[n] = items[n];
    for (int step = 1; step < Count; step *= 2)
      for (int n = 0; n + step < Count; n += 2 * step) sums[n] = op(sums[n], sums[n + step]);
    return sums[0];
  }
}
// Among `width` lanes, of which this is number `own`. Only the first `valid` count.
template <class T, class Op> FPVIZ T reduce(T value, Op op, int own, int width, int valid) {
  for (int step = 1; step < width; step *= 2) {
    T later = __fpviz::take(0, value, (__fpviz::lane() + step) % warpSize);
    if (own + step < valid) value = op(value, later);
  }
  return value;
}
template <class T> FPVIZ T from(T value, int own, int other) { return __fpviz::take(0, value, __fpviz::lane() - own + other); }
template <class T> FPVIZ T previous(T value, int own) { return from(value, own, own ? own - 1 : 0); }
template <class T, class Op> FPVIZ T scan(T value, Op op, int own, int width) {
  for (int step = 1; step < width; step *= 2) {
    T earlier = from(value, own, own < step ? own : own - step);
    if (own >= step) value = op(earlier, value);
  }
  return value;
}
// Where `applies` is false, there is nothing before the first item.
template <class T, class Op> FPVIZ void scan_items(const T *in, T *out, int count, Op op, T total, bool applies, bool inclusive) {
  for (int n = 0; n < count; n++) {
    T next = n || applies ? op(total, in[n]) : in[n];
    out[n] = inclusive ? next : total;
    total = next;
  }
}
template <int Width> FPVIZ int own() { return Width & (Width - 1) ? __fpviz::lane() : __fpviz::lane() % Width; }
}  // namespace __details

template <class T, int Width = 32, int = 0> struct WarpReduce {
  struct TempStorage {};
  FPVIZ WarpReduce(TempStorage &) {}
  template <class Op> FPVIZ T Reduce(T value, Op op, int valid = Width) {
    return __details::reduce(value, op, __details::own<Width>(), Width, valid);
  }
  FPVIZ T Sum(T value, int valid = Width) { return Reduce(value, cub::Sum(), valid); }
  FPVIZ T Max(T value, int valid = Width) { return Reduce(value, cub::Max(), valid); }
  FPVIZ T Min(T value, int valid = Width) { return Reduce(value, cub::Min(), valid); }
};

template <class T, int Width = 32, int = 0> struct WarpScan {
  struct TempStorage {};
  int own = __details::own<Width>();
  FPVIZ WarpScan(TempStorage &) {}
  FPVIZ T Broadcast(T value, unsigned source) { return __details::from(value, own, source); }
  template <class Op> FPVIZ void InclusiveScan(T in, T &out, Op op) { out = __details::scan(in, op, own, Width); }
  template <class Op> FPVIZ void InclusiveScan(T in, T &out, Op op, T &total) {
    InclusiveScan(in, out, op);
    total = Broadcast(out, Width - 1);
  }
  template <class Op> FPVIZ void Scan(T in, T &inclusive, T &exclusive, Op op) {
    InclusiveScan(in, inclusive, op);
    exclusive = __details::previous(inclusive, own);
  }
  template <class Op> FPVIZ void ExclusiveScan(T in, T &out, Op op) { Scan(in, in, out, op); }
  template <class Op> FPVIZ void ExclusiveScan(T in, T &out, Op op, T &total) {
    Scan(in, in, out, op);
    total = Broadcast(in, Width - 1);
  }
  template <class Op> FPVIZ void ExclusiveScan(T in, T &out, T first, Op op, T &total) {
    ExclusiveScan(in, out, op, total);
    out = own ? op(first, out) : first;
  }
  template <class Op> FPVIZ void ExclusiveScan(T in, T &out, T first, Op op) {
    ExclusiveScan(in, out, op);
    out = own ? op(first, out) : first;
  }
  template <class... Total> FPVIZ void InclusiveSum(T in, T &out, Total &...total) { InclusiveScan(in, out, Sum(), total...); }
  template <class... Total> FPVIZ void ExclusiveSum(T in, T &out, Total &...total) { ExclusiveScan(in, out, T(), Sum(), total...); }
};

// Only the first thread gets the result.
template <class T, int X, BlockReduceAlgorithm Way = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1, int = 0>
struct BlockReduce {
  static_assert(Way != BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, "fpviz cannot analyse BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY");
  static constexpr int threads = X * Y * Z, width = threads < 32 ? threads : 32, warps = (threads + 31) / 32;
  typedef __details::Cells<T, Way == BLOCK_REDUCE_RAKING ? threads : warps> TempStorage;
  T *cells;
  FPVIZ BlockReduce(TempStorage &storage) : cells(storage.at) {}
  FPVIZ BlockReduce() {
    static __shared__ TempStorage storage;
    cells = storage.at;
  }
  template <class Op> FPVIZ T Reduce(T value, Op op, int valid = threads) {
    int rank = __fpviz::rank(), lane = __fpviz::lane();
    valid = min(valid, threads);
    if constexpr (Way == BLOCK_REDUCE_RAKING) {  // Each of the first warp's lanes takes a run.
      int runs = (valid + warps - 1) / warps;
      cells[rank] = value;
      __syncthreads();
      if (rank < runs) value = __details::fold(cells + rank * warps, min(warps, valid - rank * warps), op);
      return __details::reduce(value, op, lane, width, rank < 32 ? runs : 0);
    } else {
      value = __details::reduce(value, op, lane, width, min(width, valid - (rank - lane)));
      if (lane == 0) cells[rank / 32] = value;
      __syncthreads();
      return rank ? value : __details::fold(cells, (valid + 31) / 32, op);
    }
  }
  template <int Count, class Op> FPVIZ T Reduce(T (&items)[Count], Op op) { return Reduce(__details::fold_items(items, op), op); }
  template <int Count> FPVIZ T Sum(T (&items)[Count]) { return Reduce(items, cub::Sum()); }
  FPVIZ T Sum(T value, int valid = threads) { return Reduce(value, cub::Sum(), valid); }
};

template <class T, int X, BlockScanAlgorithm Way = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1, int = 0> struct BlockScan {
  static constexpr int threads = X * Y * Z, warps = (threads + 31) / 32, runs = (threads + warps - 1) / warps;
  typedef __details::Cells<T, threads + 1> TempStorage;
  T *cells;
  int rank = __fpviz::rank(), lane = __fpviz::lane();
  FPVIZ BlockScan(TempStorage &storage) : cells(storage.at) {}
  FPVIZ BlockScan() {
    static __shared__ TempStorage storage;
    cells = storage.at;
  }

  // What comes before the block's first item: nothing, a value, or what a callback makes of the total.
  struct Nothing {};
  template <class Before> static constexpr bool has = !__is_same(Before, Nothing);
  template <class Before> FPVIZ T prefix(Before &before, T total) {
    if constexpr (__is_same(Before, T)) return before;
    else if constexpr (has<Before>) return __details::from(T(before(total)), lane, 0);
    else return total;
  }
  template <bool Inclusive, class Op, class Before> FPVIZ T by_raking(T value, Op op, Before &before, T &total) {
    cells[rank] = value;
    __syncthreads();
    if (rank < runs) {
      T *run = cells + rank * warps;
      int count = min(warps, threads - rank * warps);
      T through = __details::scan(__details::fold(run, count, op), op, lane, runs);
      T earlier = __details::previous(through, lane), whole = __details::from(through, lane, runs - 1);
      T first = prefix(before, whole);
      if constexpr (has<Before>) earlier = rank ? op(first, earlier) : first;
      if constexpr (Inclusive && warps == 1) {
        if constexpr (has<Before>) *run = op(first, through);
        else *run = through;
      } else {
        __details::scan_items(run, run, count, op, earlier, rank || has<Before>, Inclusive);
      }
      if (rank == 0) cells[threads] = whole;
    }
    __syncthreads();
    total = cells[threads];
    value = cells[rank];
    if constexpr (warps == 1) __syncwarp();  // CUB needs no storage then, nor a barrier before its next use.
    return value;
  }
  template <bool Inclusive, class Op, class Before> FPVIZ T by_warps(T value, Op op, Before &before, T &total) {
    T through = __details::scan(value, op, lane, 32), earlier = through;
    value = Inclusive ? through : __details::previous(through, lane);
    if (lane == 31) cells[rank / 32] = through;
    __syncthreads();
    total = cells[0];
    for (int warp = 1; warp < warps; warp++) {
      if (warp == rank / 32) earlier = total;
      total = op(total, cells[warp]);
    }
    if constexpr (__is_same(Before, T)) earlier = rank < 32 ? before : op(before, earlier);
    if (rank >= 32 || __is_same(Before, T)) value = Inclusive || lane ? op(earlier, value) : earlier;
    if constexpr (has<Before> && !__is_same(Before, T)) {
      if (rank < 32) earlier = before(total);
      if (rank == 0) cells[threads] = earlier;
      __syncthreads();
      value = Inclusive || rank ? op(cells[threads], value) : cells[threads];
    }
    return value;
  }
  template <bool Inclusive, class Op, class Before> FPVIZ void scan(T in, T &out, Op op, Before &before, T &total) {
    if constexpr (Way == BLOCK_SCAN_WARP_SCANS && threads % 32 == 0) out = by_warps<Inclusive>(in, op, before, total);
    else out = by_raking<Inclusive>(in, op, before, total);
  }
  template <bool Inclusive, int Count, class Op, class Before>
  FPVIZ void scan(T (&in)[Count], T (&out)[Count], Op op, Before &before, T &total) {
    if constexpr (Count == 1) return scan<Inclusive>(in[0], out[0], op, before, total);
    else {
      T earlier = __details::fold_items(in, op);
      scan<false>(earlier, earlier, op, before, total);
      __details::scan_items(in, out, Count, op, earlier, rank || has<Before>, Inclusive);
    }
  }
  // The last argument is none, a place for the total, or a callback.
  template <bool Inclusive, class In, class Out, class Op, class Before, class... Last>
  FPVIZ void choose(In &in, Out &out, Op op, Before before, Last &...last) {
    __details::Cells<T, 1> unused;
    if constexpr (sizeof...(Last) == 0) scan<Inclusive>(in, out, op, before, unused.at[0]);
    else if constexpr ((__is_same(Last, T) && ...)) scan<Inclusive>(in, out, op, before, last...);
    else scan<Inclusive>(in, out, op, last..., unused.at[0]);
  }
  template <class In, class Out, class... Last> FPVIZ void InclusiveSum(In &&in, Out &out, Last &...last) {
    choose<true>(in, out, Sum(), Nothing(), last...);
  }
  template <class In, class Out, class... Last> FPVIZ void ExclusiveSum(In &&in, Out &out, Last &...last) {
    choose<false>(in, out, Sum(), T(), last...);
  }
  template <class In, class Out, class Op, class... Last> FPVIZ void InclusiveScan(In &&in, Out &out, Op op, Last &...last) {
    choose<true>(in, out, op, Nothing(), last...);
  }
  template <class In, class Out, class Third, class... Rest> FPVIZ void ExclusiveScan(In &&in, Out &out, Third third, Rest &&...rest) {
    if constexpr (__is_convertible(Third, T)) after(in, out, third, rest...);
    else choose<false>(in, out, third, Nothing(), rest...);
  }
  template <class In, class Out, class Op, class... Last> FPVIZ void after(In &in, Out &out, T first, Op op, Last &...last) {
    choose<false>(in, out, op, first, last...);
  }
};

// Every way but the striped one gives a thread a run of items.
#define FPVIZ_WAYS(P) P##_DIRECT, P##_STRIPED, P##_VECTORIZE, P##_TRANSPOSE, P##_WARP_TRANSPOSE, P##_WARP_TRANSPOSE_TIMESLICED
enum BlockLoadAlgorithm { FPVIZ_WAYS(BLOCK_LOAD) };
enum BlockStoreAlgorithm { FPVIZ_WAYS(BLOCK_STORE) };
#define FPVIZ_MOVER(Name, P)                                                                              \
  template <class T, int X, int Count, Name##Algorithm Way = P##_DIRECT, int Y = 1, int Z = 1, int = 0>   \
  struct Name {                                                                                           \
    struct TempStorage {};                                                                                \
    FPVIZ Name() {}                                                                                       \
    FPVIZ Name(TempStorage &) {}                                                                          \
    static FPVIZ int place(int n) { return Way == P##_STRIPED ? n * X * Y * Z + __fpviz::rank() : __fpviz::rank() * Count + n; }
FPVIZ_MOVER(BlockLoad, BLOCK_LOAD)
  template <class From> FPVIZ void Load(From from, T (&items)[Count], int valid = INT_MAX) {
    for (int n = 0; n < Count; n++)
      if (place(n) < valid) items[n] = from[place(n)];
  }
  template <class From, class Other> FPVIZ void Load(From from, T (&items)[Count], int valid, Other other) {
    for (int n = 0; n < Count; n++) items[n] = other;
    Load(from, items, valid);
  }
};
FPVIZ_MOVER(BlockStore, BLOCK_STORE)
  template <class To> FPVIZ void Store(To to, T (&items)[Count], int valid = INT_MAX) {
    for (int n = 0; n < Count; n++)
      if (place(n) < valid) to[place(n)] = items[n];
  }
};
}  // namespace cub
