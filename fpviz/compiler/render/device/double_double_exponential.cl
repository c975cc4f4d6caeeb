// Exponentials in double-double.

__constant double dd_ln2_parts[] = {
  0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0x1.7b57a079a1934p-111,
};

__constant double dd_log10_of_2_parts[] = {
  0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59, 0x1.22f04d5a618a8p-114,
};

// e^x - 1 for |x| <= 0.35.
static dd dd_expm1_reduced(dd x) {
  return dd_mul(x, dd_factorial_series(x, 1, 1, EITHER(13, 7), EITHER(23, 13)));
}

// factor * 2^k * e^x for |x| <= 0.35.
static dd dd_exp_reduced(dd x, double k, dd factor) {
  dd series = dd_factorial_series(x, 0, 1, EITHER(14, 8), EITHER(24, 13));
  return dd_ldexp(dd_raw_mul(factor, series), (int)k);
}

// The result of any exponential whose argument is NaN or far out of range.
static dd dd_exp_limit(dd x) {
  return dd_from_double(x.hi > 0.0 ? (double)INFINITY : x.hi < 0.0 ? 0.0 : x.hi);
}

// factor * e^x for a moderate positive factor, even where e^x alone is out of range.
__attribute__((noinline))
static dd dd_exp_times(dd x, dd factor) {
  if (!(fabs(x.hi) < 1100.0)) return dd_exp_limit(x);
  double k = rint(x.hi * M_LOG2E);
  return dd_exp_reduced(dd_subtract_multiple(x, k, dd_ln2_parts, 3), k, factor);
}

static dd dd_exp(dd x) { return dd_exp_times(x, dd_one()); }

__attribute__((noinline))
static dd dd_exp2(dd x) {
  if (!(fabs(x.hi) < 1100.0)) return dd_exp_limit(x);
  double k = rint(x.hi);
  return dd_exp_reduced(dd_raw_mul(dd_two_sum(x.hi - k, x.lo), dd_ln2()), k, dd_one());
}

__attribute__((noinline))
static dd dd_exp10(dd x) {
  if (!(fabs(x.hi) < 400.0)) return dd_exp_limit(x);
  // These are the powers of ten that a high part holds exactly.
  if (x.hi >= 0.0 && x.hi <= EITHER(22.0, 10.0) && x.hi == rint(x.hi) && x.lo == 0.0)
    return dd_raw_power(dd_from_double(10.0), (uint)x.hi);
  double k = rint(x.hi * (M_LN10 * M_LOG2E));
  dd rest = dd_subtract_multiple(x, k, dd_log10_of_2_parts, 3);
  return dd_exp_reduced(dd_raw_mul(rest, dd_ln10()), k, dd_one());
}

__attribute__((noinline))
static dd dd_expm1(dd x) {
  return fabs(x.hi) <= 0.35 ? dd_expm1_reduced(x) : dd_sub(dd_exp(x), dd_one());
}
