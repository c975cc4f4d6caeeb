// Reading and changing the binary exponent of a double-double.

static bool dd_is_finite_nonzero(dd x) { return x.hi != 0.0 && fabs(x.hi) <= DBL_MAX; }

static dd dd_ldexp(dd x, int n) {
  n = clamp(n, -2200, 2200);
  double hi = ldexp(x.hi, n);
  // A low part that underflows is rounded, so the pair may need normalising again.
  return dd_finish(dd_fast_two_sum(hi, ldexp(x.lo, n)), hi, 1.0);
}

static int dd_ilogb(dd x) {
  int exponent = ilogb(x.hi);
  if (!dd_is_finite_nonzero(x)) return exponent;
  dd size = dd_fabs(x);
  bool just_under_a_power = size.lo < 0.0 && ldexp(size.hi, -exponent) == 1.0;
  return just_under_a_power ? exponent - 1 : exponent;
}

static dd dd_logb(dd x) {
  if (x.hi == 0.0) return dd_from_double(-INFINITY);
  return dd_from_double(dd_is_finite_nonzero(x) ? (double)dd_ilogb(x) : fabs(x.hi));
}
