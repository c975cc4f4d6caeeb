// Remainders of double-doubles.

// x - q y for a whole q close to x / y, by long division with digits 5 bits shorter than a high
// part. Both operands are finite and y is positive. Every step is exact if y has no low part.
static dd dd_long_division(dd x, dd y, bool *odd) {
  int shift;
  do {
    shift = x.hi == 0.0 ? 0 : max(ilogb(x.hi) - ilogb(y.hi) - EITHER(48, 19), 0);
    dd divisor = dd_ldexp(y, shift);
    double digit = rint(dd_quotient(x.hi, divisor.hi));
    *odd = (long)digit & 1;
    x = dd_add(dd_from_double(fma(dd_minus(digit), divisor.hi, x.hi)), dd_from_double(x.lo));
    x = dd_sub(x, dd_two_product(digit, divisor.lo));
  } while (shift > 0);
  return x;
}

// The remainder for a quotient that is rounded to nearest, or else towards zero.
__attribute__((noinline))
static dd dd_modulo(dd x, dd y, bool to_nearest) {
  if (!isfinite(x.hi) || isnan(y.hi) || y.hi == 0.0) return dd_nan();
  if (isinf(y.hi) || x.hi == 0.0) return x;
  y = dd_fabs(y);
  if (!to_nearest && dd_less(dd_fabs(x), y)) return x;
  bool odd;
  dd rest = dd_long_division(dd_fabs(x), y, &odd);
  dd twice = dd_scale(dd_fabs(rest), 2.0);
  bool wrong_side = to_nearest ? dd_less(y, twice) || (odd && dd_equal(y, twice)) : rest.hi < 0.0;
  if (wrong_side) rest = dd_sub(rest, dd_copysign(y, rest));
  return x.hi < 0.0 ? dd_neg(rest) : rest;
}

static dd dd_fmod(dd x, dd y) { return dd_modulo(x, y, false); }

static dd dd_remainder(dd x, dd y) { return dd_modulo(x, y, true); }
