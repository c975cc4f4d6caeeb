// Logarithms in double-double.

// log(1 + x) = 2 atanh(x / (2 + x)), for 1 + x between sqrt(1/2) and sqrt(2).
static dd dd_log1p_reduced(dd x) {
  dd twice = dd_div(x, dd_raw_add(dd_one(), dd_scale(x, 0.5)));
  dd square = dd_scale(dd_raw_mul(twice, twice), 0.25);
  return dd_mul(twice, dd_odd_series(square, EITHER(10, 5), EITHER(21, 10)));
}

// Writes a positive, finite x as 2^exponent * m with m near 1, and returns log(m).
static dd dd_log_of_significand(dd x, double *exponent) {
  int power = ilogb(x.hi);
  if (ldexp(x.hi, -power) > M_SQRT2) power++;
  *exponent = power;
  return dd_log1p_reduced(dd_two_sum(ldexp(x.hi, -power) - 1.0, ldexp(x.lo, -power)));
}

static bool dd_has_finite_log(dd x) { return x.hi > 0.0 && x.hi <= DBL_MAX; }

// The result of any logarithm that is not finite.
static dd dd_log_limit(dd x) {
  return x.hi < 0.0 ? dd_nan() : dd_from_double(x.hi == 0.0 ? (double)-INFINITY : x.hi);
}

__attribute__((noinline))
static dd dd_log(dd x) {
  if (!dd_has_finite_log(x)) return dd_log_limit(x);
  double exponent;
  dd rest = dd_log_of_significand(x, &exponent);
  return dd_raw_add(dd_raw_mul(dd_from_double(exponent), dd_ln2()), rest);
}

__attribute__((noinline))
static dd dd_log2(dd x) {
  if (!dd_has_finite_log(x)) return dd_log_limit(x);
  double exponent;
  dd rest = dd_log_of_significand(x, &exponent);
  return dd_raw_add(dd_from_double(exponent), dd_raw_div(rest, dd_ln2()));
}

__attribute__((noinline))
static dd dd_log10(dd x) {
  dd result = dd_div(dd_log(x), dd_ln10());
  // Exact at powers of ten, or floor(log10(1000)) could come out as 2.
  bool whole = result.hi >= 1.0 && result.hi <= EITHER(22.0, 10.0) && result.hi == rint(result.hi);
  if (whole && dd_equal(x, dd_raw_power(dd_from_double(10.0), (uint)result.hi))) result.lo = 0.0;
  return result;
}

__attribute__((noinline))
static dd dd_log1p(dd x) {
  return fabs(x.hi) < 0.29 ? dd_log1p_reduced(x) : dd_log(dd_add(dd_one(), x));
}
