// Atomics. Every scope is the device's.

#define FPVIZ_SCOPES(T, name, as)                                                     \
  FPVIZ T name(T *cell, T x) { return __fpviz::built_in<T>(as, cell, x); }            \
  FPVIZ T name##_block(T *cell, T x) { return name(cell, x); }                        \
  FPVIZ T name##_system(T *cell, T x) { return name(cell, x); }
#define FPVIZ_ATOMICS(T, sign)                                                                    \
  FPVIZ_SCOPES(T, atomicAdd, sign "atomic_add") FPVIZ_SCOPES(T, atomicSub, sign "atomic_sub")     \
  FPVIZ_SCOPES(T, atomicMin, sign "atomic_min") FPVIZ_SCOPES(T, atomicMax, sign "atomic_max")     \
  FPVIZ_SCOPES(T, atomicAnd, sign "atomic_and") FPVIZ_SCOPES(T, atomicOr, sign "atomic_or")       \
  FPVIZ_SCOPES(T, atomicXor, sign "atomic_xor") FPVIZ_SCOPES(T, atomicExch, sign "atomic_xchg")   \
  FPVIZ T atomicCAS(T *cell, T old, T x) {                                                        \
    return __fpviz::built_in<T>(sign "atomic_cmpxchg", cell, old, x);                             \
  }                                                                                               \
  FPVIZ T atomicCAS_block(T *cell, T old, T x) { return atomicCAS(cell, old, x); }                \
  FPVIZ T atomicCAS_system(T *cell, T old, T x) { return atomicCAS(cell, old, x); }
FPVIZ_ATOMICS(int, "") FPVIZ_ATOMICS(unsigned, "unsigned ")
FPVIZ_ATOMICS(long long, "") FPVIZ_ATOMICS(unsigned long long, "unsigned ")
FPVIZ_SCOPES(float, atomicAdd, "atomic_add") FPVIZ_SCOPES(double, atomicAdd, "atomic_add")
FPVIZ_SCOPES(float, atomicExch, "atomic_xchg")
FPVIZ unsigned short atomicCAS(unsigned short *cell, unsigned short old, unsigned short x) {
  return __fpviz::built_in<unsigned short>("unsigned atomic_cmpxchg", cell, old, x);
}
#ifdef FPVIZ_HIP  // CUDA programs define these for themselves.
FPVIZ_SCOPES(float, unsafeAtomicAdd, "atomic_add") FPVIZ_SCOPES(double, unsafeAtomicAdd, "atomic_add")
FPVIZ_SCOPES(float, atomicSub, "atomic_sub") FPVIZ_SCOPES(double, atomicSub, "atomic_sub")
FPVIZ_SCOPES(float, atomicMin, "atomic_min") FPVIZ_SCOPES(double, atomicMin, "atomic_min")
FPVIZ_SCOPES(float, atomicMax, "atomic_max") FPVIZ_SCOPES(double, atomicMax, "atomic_max")
#endif

#define FPVIZ_COUNTER(name, next)                                              \
  FPVIZ unsigned name(unsigned *cell, unsigned limit) {                        \
    unsigned old, found = *cell;                                               \
    do found = atomicCAS(cell, old = found, next); while (found != old);       \
    return old;                                                                \
  }
#define FPVIZ_COUNTERS(scope)                                                  \
  FPVIZ_COUNTER(atomicInc##scope, found >= limit ? 0 : found + 1)              \
  FPVIZ_COUNTER(atomicDec##scope, found == 0 || found > limit ? limit : found - 1)
FPVIZ_COUNTERS() FPVIZ_COUNTERS(_block) FPVIZ_COUNTERS(_system)

namespace __fpviz {
FPVIZ int count_in_block(bool counts) {
  static __shared__ int __fpviz_count;
  atomicExch(&__fpviz_count, 0);
  __syncthreads();
  atomicAdd(&__fpviz_count, int(counts));
  __syncthreads();
  int count = __fpviz_count;
  __syncthreads();
  return count;
}
}  // namespace __fpviz
FPVIZ int __syncthreads_count(int test) { return __fpviz::count_in_block(test); }
FPVIZ int __syncthreads_or(int test) { return __fpviz::count_in_block(test) != 0; }
FPVIZ int __syncthreads_and(int test) { return __fpviz::count_in_block(!test) == 0; }
