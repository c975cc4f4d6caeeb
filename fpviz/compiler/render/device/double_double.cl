// Double-double arithmetic: a number is hi + lo, where hi is the double nearest to that sum.
// Where hi is infinite or NaN, lo is 0. The methods and limits are in docs/internals/references.md.
//
// The double_double files are also the source of the float-float library: see precisions.py for
// the substitution, and for EITHER(for doubles, for floats) and OF_FLOATS.
//
// This file has selects but no branches, and is always inlined, so that CPU runtimes still
// vectorise across work-items. The larger functions in the other files are never inlined: a copy at
// every site multiplies the driver's build time. All of them need FP_CONTRACT OFF.

typedef struct { double hi, lo; } dd;

static dd dd_make(double hi, double lo) {
  dd x;
  x.hi = hi;
  x.lo = lo;
  return x;
}

static dd dd_from_double(double x) { return dd_make(x, 0.0); }

static dd dd_select(bool condition, dd yes, dd no) {
  return dd_make(condition ? yes.hi : no.hi, condition ? yes.lo : no.lo);
}

static EITHER(long, int) dd_word(double x) { return EITHER(as_long, as_int)(x); }

// Intel's CPU runtime loses a plain -x across a barrier: see compiler/passes/drivers/negations.py. It cannot
// tell that get_work_dim() >> 2 is zero.
static double dd_minus(double x) {
#if defined(cl_intel_vec_len_hint) && defined(FPVIZ_BARRIERS)
  return as_double(dd_word(x) ^ (dd_word(-0.0) | (int)(get_work_dim() >> 2)));
#else
  return -x;
#endif
}

// Division and sqrt are correctly rounded for doubles, but may be 3 ulp off for floats. One step of
// Newton's method mends that, and makes exact results exact.

static double dd_quotient(double a, double b) {
  double rough = a / b;
  if (!OF_FLOATS) return rough;
  double better = rough + fma(dd_minus(rough), b, a) / b;
  return ((better < rough) | (better > rough)) ? better : rough;
}

static double dd_root(double x) {
  double rough = sqrt(x);
  if (!OF_FLOATS) return rough;
  double better = rough + fma(dd_minus(rough), rough, x) / (rough + rough);
  return ((better < rough) | (better > rough)) ? better : rough;
}

// Error-free transformations, and arithmetic on them that assumes finite, mid-range operands.

// Needs |a| >= |b|, or a == 0.
static dd dd_fast_two_sum(double a, double b) {
  double sum = a + b;
  return dd_make(sum, b - (sum - a));
}

static dd dd_two_sum(double a, double b) {
  double sum = a + b;
  double b_kept = sum - a;
  return dd_make(sum, (a - (sum - b_kept)) + (b - b_kept));
}

static dd dd_two_product(double a, double b) {
  double product = a * b;
  return dd_make(product, fma(a, b, dd_minus(product)));
}

static dd dd_scale(dd x, double power_of_two) {
  return dd_make(x.hi * power_of_two, x.lo * power_of_two);
}

static dd dd_raw_add(dd a, dd b) {
  dd high = dd_two_sum(a.hi, b.hi);
  dd low = dd_two_sum(a.lo, b.lo);
  dd sum = dd_fast_two_sum(high.hi, high.lo + low.hi);
  return dd_fast_two_sum(sum.hi, sum.lo + low.lo);
}

static dd dd_raw_mul(dd a, dd b) {
  dd product = dd_two_product(a.hi, b.hi);
  double cross = fma(a.lo, b.hi, fma(a.hi, b.lo, a.lo * b.lo));
  return dd_fast_two_sum(product.hi, product.lo + cross);
}

static dd dd_raw_div(dd a, dd b) {
  double quotient = dd_quotient(a.hi, b.hi);
  double rest = fma(dd_minus(quotient), b.hi, a.hi) + fma(dd_minus(quotient), b.lo, a.lo);
  return dd_fast_two_sum(quotient, dd_quotient(rest, b.hi));
}

// The raw operations turn infinities into NaN and lose the sign of zero. `plain`, the same
// operation on the high parts, has both right. `unscale` undoes a scaling of the operands.
static dd dd_finish(dd raw, double plain, double unscale) {
  double hi = (((raw.hi < plain) | (raw.hi > plain)) ? raw.hi : plain) * unscale;
  bool finite = (fabs(hi) <= DBL_MAX) & (fabs(raw.lo) <= DBL_MAX);
  return dd_make(hi, finite ? raw.lo * unscale : 0.0);
}

// Conversions, signs and comparisons.

static dd dd_neg(dd x) { return dd_make(dd_minus(x.hi), dd_minus(x.lo)); }

static dd dd_from_ulong(ulong x) {
  if (!OF_FLOATS) return dd_fast_two_sum((double)(uint)(x >> 32) * 0x1p32, (double)(uint)x);
  double hi = (double)x;
  double lo = (double)as_long(x - (ulong)(hi < 0x1p64 ? hi : 0.0));
  // Two floats cannot hold 64 bits. Rounding the low part must not make a tie that moves `hi`.
  return dd_make(hi, hi + lo == hi ? lo : lo * 0x1.fffffep-1);
}

static dd dd_from_long(long x) {
  if (!OF_FLOATS) return dd_fast_two_sum((double)(int)(x >> 32) * 0x1p32, (double)(uint)x);
  dd size = dd_from_ulong(x < 0 ? -(ulong)x : (ulong)x);
  return dd_select(x < 0, dd_neg(size), size);
}

static dd dd_from_int(int x) {
  if (!OF_FLOATS) return dd_from_double(x);
  return dd_fast_two_sum((double)(x & ~0xFF), (double)(x & 0xFF));
}

static dd dd_copysign(dd x, dd sign) {
  return dd_select((dd_word(x.hi) ^ dd_word(sign.hi)) < 0, dd_neg(x), x);
}

static dd dd_fabs(dd x) { return dd_select(dd_word(x.hi) < 0, dd_neg(x), x); }

static bool dd_less(dd a, dd b) { return (a.hi < b.hi) | ((a.hi == b.hi) & (a.lo < b.lo)); }

static bool dd_less_equal(dd a, dd b) { return (a.hi < b.hi) | ((a.hi == b.hi) & (a.lo <= b.lo)); }

static bool dd_equal(dd a, dd b) { return (a.hi == b.hi) & (a.lo == b.lo); }

static dd dd_fmin(dd a, dd b) { return dd_select(dd_less(b, a) | (a.hi != a.hi), b, a); }

static dd dd_fmax(dd a, dd b) { return dd_select(dd_less(a, b) | (a.hi != a.hi), b, a); }

// Arithmetic over the whole range. Operands are scaled down where an intermediate value could
// overflow although the result does not, and up where a remainder would underflow.

static dd dd_add(dd a, dd b) {
  // A tiny operand cannot cause an overflow, and halving might erase it.
  bool huge = (fabs(a.hi + b.hi) >= EITHER(0x1p1023, 0x1p127)) &
              (fabs(a.hi) > 1.0) & (fabs(b.hi) > 1.0);
  a = dd_scale(a, huge ? 0.5 : 1.0);
  b = dd_scale(b, huge ? 0.5 : 1.0);
  return dd_finish(dd_raw_add(a, b), a.hi + b.hi, huge ? 2.0 : 1.0);
}

static dd dd_sub(dd a, dd b) { return dd_add(a, dd_neg(b)); }

static dd dd_mul(dd a, dd b) {
  // A smaller `a` makes a huge product only with infinity, and must not be halved to zero.
  bool huge = (fabs(a.hi * b.hi) >= EITHER(0x1p1023, 0x1p127)) & (fabs(a.hi) >= 0.5);
  a = dd_scale(a, huge ? 0.5 : 1.0);
  return dd_finish(dd_raw_mul(a, b), a.hi * b.hi, huge ? 2.0 : 1.0);
}

static dd dd_div(dd a, dd b) {
  bool huge = fabs(a.hi) >= fabs(b.hi) * EITHER(0x1p1022, 0x1p126);
  double lift = fabs(a.hi) < EITHER(0x1p-900, 0x1p-76) ? EITHER(0x1p200, 0x1p50) : 1.0;
  a = dd_scale(a, huge ? 0.5 * lift : lift);
  b = dd_scale(b, lift);
  return dd_finish(dd_raw_div(a, b), dd_quotient(a.hi, b.hi), huge ? 2.0 : 1.0);
}

// The product of two doubles is exact, so for them the error is relative to the result.
static dd dd_fma(dd a, dd b, dd c) {
  double product = fabs(a.hi * b.hi);
  bool huge = (product + fabs(c.hi) >= EITHER(0x1p1023, 0x1p127)) &
              (product > 1.0) & (fabs(c.hi) > 1.0);
  bool a_is_larger = fabs(a.hi) >= fabs(b.hi);
  a = dd_scale(a, (huge & a_is_larger) ? 0.25 : 1.0);
  b = dd_scale(b, (huge & !a_is_larger) ? 0.25 : 1.0);
  c = dd_scale(c, huge ? 0.25 : 1.0);
  return dd_finish(dd_raw_add(dd_mul(a, b), c), fma(a.hi, b.hi, c.hi), huge ? 4.0 : 1.0);
}

static dd dd_sqrt(dd x) {
  bool tiny = x.hi < EITHER(0x1p-900, 0x1p-76);
  x = dd_scale(x, tiny ? EITHER(0x1p200, 0x1p80) : 1.0);
  double root = dd_root(x.hi);
  double step = dd_quotient(fma(dd_minus(root), root, x.hi) + x.lo, root + root);
  return dd_finish(dd_fast_two_sum(root, step), root, tiny ? EITHER(0x1p-100, 0x1p-40) : 1.0);
}

// Rounding to whole numbers. The low part counts where the high part is whole or a tie.

static dd dd_floor(dd x) {
  double whole = floor(x.hi);
  return dd_finish(dd_fast_two_sum(whole, whole == x.hi ? floor(x.lo) : 0.0), whole, 1.0);
}

static dd dd_ceil(dd x) { return dd_neg(dd_floor(dd_neg(x))); }

static dd dd_trunc(dd x) { return dd_copysign(dd_floor(dd_fabs(x)), x); }

static dd dd_nearest_whole(dd x, bool ties_away) {
  dd size = dd_fabs(x);
  double whole = rint(size.hi), whole_lo = rint(size.lo), rest = size.hi - whole;
  bool up = (rest == 0.5) & ((size.lo > 0.0) | (ties_away & (size.lo == 0.0)));
  bool down = (rest == -0.5) & (size.lo < 0.0);
  whole_lo += (ties_away & (size.lo - whole_lo == 0.5)) ? 1.0 : 0.0;
  double step = rest == 0.0 ? whole_lo : up ? 1.0 : down ? -1.0 : 0.0;
  return dd_copysign(dd_finish(dd_fast_two_sum(whole, step), whole, 1.0), x);
}

static dd dd_round(dd x) { return dd_nearest_whole(x, true); }

static dd dd_rint(dd x) { return dd_nearest_whole(x, false); }
