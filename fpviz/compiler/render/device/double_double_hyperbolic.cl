// Hyperbolic functions and their inverses in double-double, in forms in which nothing cancels.
// Past 40, e^-x is too small beside e^x to count; past 2^60, so is 1 beside x^2.
// In floats, that is so past 20 and 2^28.

__attribute__((noinline))
static dd dd_sinh(dd x) {
  dd size = dd_fabs(x);
  if (!(size.hi < EITHER(40.0, 20.0)))
    return dd_copysign(dd_exp_times(size, dd_from_double(0.5)), x);
  dd grown = dd_expm1(size);
  dd twice = dd_raw_add(grown, dd_raw_div(grown, dd_raw_add(grown, dd_one())));
  return dd_copysign(dd_mul(twice, dd_from_double(0.5)), x);
}

__attribute__((noinline))
static dd dd_cosh(dd x) {
  dd larger = dd_exp_times(dd_fabs(x), dd_from_double(0.5));
  return dd_add(larger, dd_div(dd_from_double(0.25), larger));
}

__attribute__((noinline))
static dd dd_tanh(dd x) {
  if (fabs(x.hi) > EITHER(40.0, 20.0)) return dd_copysign(dd_one(), x);
  dd grown = dd_expm1(dd_scale(dd_fabs(x), 2.0));
  dd two = dd_from_double(2.0), sum = dd_raw_add(grown, two);
  // Near 1 the second form cannot round to more than 1.
  dd result = grown.hi < 2.0 ? dd_div(grown, sum) : dd_sub(dd_one(), dd_raw_div(two, sum));
  return dd_copysign(result, x);
}

__attribute__((noinline))
static dd dd_asinh(dd x) {
  dd size = dd_fabs(x);
  if (!(size.hi < EITHER(0x1p60, 0x1p28))) return dd_copysign(dd_add(dd_log(size), dd_ln2()), x);
  dd square = dd_raw_mul(size, size);
  dd root = dd_sqrt(dd_raw_add(square, dd_one()));
  dd excess = dd_raw_add(size, dd_raw_div(square, dd_raw_add(root, dd_one())));
  return dd_copysign(dd_log1p(excess), x);
}

__attribute__((noinline))
static dd dd_acosh(dd x) {
  if (dd_less(x, dd_one())) return dd_nan();
  if (!(x.hi < EITHER(0x1p60, 0x1p28))) return dd_add(dd_log(x), dd_ln2());
  dd excess = dd_raw_add(x, dd_neg(dd_one()));
  return dd_log1p(dd_raw_add(excess, dd_sqrt(dd_raw_mul(excess, dd_raw_add(x, dd_one())))));
}

__attribute__((noinline))
static dd dd_atanh(dd x) {
  return dd_mul(dd_sub(dd_log1p(x), dd_log1p(dd_neg(x))), dd_from_double(0.5));
}
