// PTX's instructions that touch no memory. Accurate functions stand in for the hardware's
// approximations, and nothing is fused here that ptxas would fuse.

#include <cfenv>
#include <cmath>

typedef long double Real;  // It holds every 64-bit integer, and every multiply-add of halves.

inline Bits cut(Bits x, int bits) { return bits < 64 ? x & ((1ULL << bits) - 1) : x; }

// With its sign, if the type has one.
inline __int128 whole(Bits x, Type type) {
  int spare = 64 - type.bits;
  return type.kind == 's' ? __int128(int64_t(x << spare) >> spare) : __int128(cut(x, type.bits));
}

inline bool is_float(Type type) { return type.kind == 'f' || type.kind == 'h'; }

template <class T, class F> T same_bits(F from) {
  T to{};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

inline Real real(Bits x, Type type, bool flushes) {
  if (type.bits == 64) return same_bits<double>(x);
  if (type.bits == 16 && type.kind == 'f') {
    int exponent = x >> 10 & 31, fraction = x & 1023;
    Real size = exponent == 31 ? (fraction ? NAN : INFINITY)
                : exponent     ? ldexpl(1024 + fraction, exponent - 25)
                               : ldexpl(fraction, -24);
    return x & 0x8000 ? -size : size;
  }
  float number = same_bits<float>(type.bits == 16 ? x << 16 : x);
  return flushes && fabsf(number) < 0x1p-126f ? copysignf(0, number) : number;
}

// In the rounding mode that is set.
inline Bits rounded(Real x, Type type, bool flushes) {
  if (type.bits == 64) return same_bits<Bits>(double(x));
  if (x != x) return type.bits == 32 ? 0x7FFFFFFF : 0x7FFF;
  if (type.bits == 32) {
    float number = x;
    return same_bits<Bits>(flushes && fabsf(number) < 0x1p-126f ? copysignf(0, number) : number);
  }
  int fraction = type.kind == 'h' ? 7 : 10, lowest = type.kind == 'h' ? -126 : -14;
  Bits sign = std::signbit(x) ? 0x8000 : 0, infinity = 0x7FFF >> fraction << fraction;
  if (std::isinf(x)) return sign | infinity;
  int exponent = x != 0 && ilogbl(x) > lowest ? ilogbl(x) : lowest, mode = fegetround();
  Bits size = (Bits(exponent - lowest) << fraction) + Bits(fabsl(rintl(ldexpl(x, fraction - exponent))));
  bool stops = mode == FE_TOWARDZERO || mode == (sign ? FE_UPWARD : FE_DOWNWARD);
  return sign | (size < infinity ? size : infinity - stops);
}

struct Rounding {
  int mode;
  explicit Rounding(const Instruction &i) {
    mode = i.has(with_rz) || i.has(with_rzi)   ? FE_TOWARDZERO
           : i.has(with_rm) || i.has(with_rmi) ? FE_DOWNWARD
           : i.has(with_rp) || i.has(with_rpi) ? FE_UPWARD
                                               : FE_TONEAREST;
    if (mode != FE_TONEAREST) fesetround(mode);
  }
  ~Rounding() {
    if (mode != FE_TONEAREST) fesetround(FE_TONEAREST);
  }
};

[[noreturn]] inline void unsupported(const Instruction &i) {
  throw Failure{801, "the stand-in cannot run " + i.text};
}

template <class T> T computed(const Instruction &i, T a, T b, T c) {
  switch (i.op) {
    case op_add: return a + b;
    case op_sub: return a - b;
    case op_mul: return a * b;
    case op_div: return a / b;
    case op_fma: case op_mad: return std::fma(a, b, c);
    case op_neg: return -a;
    case op_abs: return std::fabs(a);
    case op_min: return a == b && std::signbit(a) ? a : a == b ? b : std::fmin(a, b);
    case op_max: return a == b && std::signbit(a) ? b : a == b ? a : std::fmax(a, b);
    case op_copysign: return std::copysign(b, a);
    case op_sqrt: return std::sqrt(a);
    case op_rcp: return 1 / a;
    case op_rsqrt: return 1 / sqrtl(a);
    case op_ex2: return exp2(double(a));
    case op_lg2: return log2(double(a));
    case op_sin: return sin(double(a));
    case op_cos: return cos(double(a));
    case op_tanh: return tanh(double(a));
    default: unsupported(i);
  }
}

inline Real saturated(const Instruction &i, Real x) {
  return !i.has(with_sat) ? x : x > 1 ? 1 : x > 0 ? x : 0;
}

inline Bits of_floats(const Instruction &i, Bits a, Bits b, Bits c) {
  Rounding rounding(i);
  Type type = i.type;
  bool flushes = i.has(with_ftz);
  if (type.bits == 64) {
    volatile double result = computed(i, same_bits<double>(a), same_bits<double>(b), same_bits<double>(c));
    return same_bits<Bits>(double(result));
  }
  volatile Bits all = 0;
  for (int shift = 0; shift < 16 * type.lanes; shift += 16) {
    Real x = real(a >> shift, type, flushes), y = real(b >> shift, type, flushes);
    Real z = real(c >> shift, type, flushes);
    Real result = type.bits == 32 ? computed<float>(i, x, y, z) : computed(i, x, y, z);
    all = all | rounded(saturated(i, result), type, flushes) << shift;
  }
  return all;
}

inline Bits converted(const Instruction &i, Bits x) {
  Type to = i.type, from = i.from;
  Rounding rounding(i);
  Real number = is_float(from) ? real(x, from, i.has(with_ftz)) : Real(whole(x, from));
  if (i.has(with_rni) || i.has(with_rzi) || i.has(with_rmi) || i.has(with_rpi)) number = rintl(number);
  if (is_float(to)) {
    volatile Bits result = rounded(saturated(i, number), to, i.has(with_ftz));
    return result;
  }
  if (!is_float(from) && !i.has(with_sat)) return whole(whole(x, from), to);
  if (number != number) return from.bits == 64 || to.bits == 64 ? 1ULL << (to.bits - 1) : 0;
  Real most = cut(~0ULL, to.bits - (to.kind == 's')), least = to.kind == 's' ? -most - 1 : 0;
  return __int128(number < least ? least : number > most ? most : number);
}

inline bool compared(const Instruction &i, Bits a, Bits b) {
  bool floats = is_float(i.type), flushes = i.has(with_ftz);
  Real x = floats ? real(a, i.type, flushes) : whole(a, i.type);
  Real y = floats ? real(b, i.type, flushes) : whole(b, i.type);
  auto among = [&](auto... wanted) { return (i.has(wanted) || ...); };
  if (x < y) return among(with_lt, with_le, with_ne, with_lo, with_ls, with_ltu, with_leu, with_neu, with_num);
  if (x > y) return among(with_gt, with_ge, with_ne, with_hi, with_hs, with_gtu, with_geu, with_neu, with_num);
  if (x == y)
    return among(with_eq, with_le, with_ge, with_ls, with_hs, with_equ, with_leu, with_geu, with_num);
  return among(with_equ, with_neu, with_ltu, with_leu, with_gtu, with_geu, with_nan);
}

inline Bits permuted(Bits bytes, Bits selectors) {
  Bits result = 0;
  for (int n = 0; n < 4; n++, selectors >>= 4) {
    Bits byte = bytes >> 8 * (selectors & 7) & 255;
    result |= (selectors & 8 ? byte >> 7 ? 255 : 0 : byte) << 8 * n;
  }
  return result;
}

inline Bits of_integers(const Instruction &i, Bits a, Bits b, Bits c, Bits d, bool &carry) {
  int bits = i.type.bits;
  __int128 x = whole(a, i.type), y = whole(b, i.type);
  auto sum = [&](Bits left, Bits right, bool carried) {
    unsigned __int128 total = (unsigned __int128)cut(left, bits) + cut(right, bits) + carried;
    if (i.has(with_cc)) carry = total >> bits;
    return Bits(total);
  };
  auto product = [&] { return Bits((unsigned __int128)x * y >> (i.has(with_hi) ? bits : 0)); };
  switch (i.op) {
    case op_add: return sum(a, b, false);
    case op_addc: return sum(a, b, carry);
    case op_sub: case op_subc: {
      __int128 rest = __int128(cut(a, bits)) - cut(b, bits) - (i.op == op_subc && carry);
      if (i.has(with_cc)) carry = rest < 0;
      return rest;
    }
    case op_mul: return product();
    case op_mad: return i.has(with_wide) ? product() + c : sum(product(), c, false);
    case op_madc: return sum(product(), c, carry);
    case op_div: return y ? x / y : -1;
    case op_rem: return y ? x % y : -1;
    case op_neg: return -x;
    case op_abs: return x < 0 ? -x : x;
    case op_min: return x < y ? x : y;
    case op_max: return x < y ? y : x;
    case op_and: return a & b;
    case op_or: return a | b;
    case op_xor: return a ^ b;
    case op_not: return cut(~a, bits);
    case op_shl: return uint32_t(b) < 64 ? a << uint32_t(b) : 0;
    case op_shr: return x >> (uint32_t(b) < 64 ? uint32_t(b) : 64);
    case op_shf: {
      Bits both = b << 32 | uint32_t(a), by = i.has(with_clamp) ? uint32_t(c) < 32 ? c & 31 : 32 : c & 31;
      return i.has(with_l) ? both << by >> 32 : both >> by;
    }
    case op_popc: return __builtin_popcountll(x);
    case op_clz: return x ? __builtin_clzll(x) - (64 - bits) : bits;
    case op_bfind: {
      Bits size = x < 0 ? ~x : x;
      return !size ? ~0ULL : i.has(with_shiftamt) ? __builtin_clzll(size) - (64 - bits) : 63 - __builtin_clzll(size);
    }
    case op_brev: {
      Bits reversed = 0;
      for (int n = 0; n < bits; n++) reversed |= (a >> n & 1) << (bits - 1 - n);
      return reversed;
    }
    case op_bfe: {
      int start = b & 255, length = c & 255;
      return length ? whole(x >> (start < 64 ? start : 64), {i.type.kind, length < 64 ? length : 64}) : 0;
    }
    case op_bfi: {
      Bits mask = cut(~0ULL, d & 255) << (c & 255);
      return (b & ~mask) | (a << (c & 255) & mask);
    }
    case op_prmt: return permuted(b << 32 | uint32_t(a), c);
    default: unsupported(i);
  }
}
