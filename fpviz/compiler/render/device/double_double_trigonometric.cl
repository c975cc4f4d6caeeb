// Sine, cosine and tangent in double-double, and the conversion of angles.

__constant double dd_half_pi_parts[] = {
  0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110, 0x1.4cf98e804177dp-164,
};

// The binary digits of 2 / pi after the point, enough for the largest double.
__constant ulong dd_two_over_pi_words[] = {
  0xa2f9836e4e441529UL, 0xfc2757d1f534ddc0UL, 0xdb6295993c439041UL, 0xfe5163abdebbc561UL,
  0xb7246e3a424dd2e0UL, 0x06492eea09d1921cUL, 0xfe1deb1cb129a73eUL, 0xe88235f52ebb4484UL,
  0xe99c7026b45f7e41UL, 0x3991d639835339f4UL, 0x9c845f8bbdf9283bUL, 0x1ff897ffde05980fUL,
  0xef2f118b5a0a6d1fUL, 0x6d367ecf27cb09b7UL, 0x4f463f669e5fea2dUL, 0x7527bac7ebe5f17bUL,
  0x3d0739f78a5292eaUL, 0x6bfb5fb11f8d5d08UL, 0x56033046fc7b6babUL, 0xf0cfbc209af4361dUL,
};

// The 64 digits of 2 / pi that follow the first `skipped`, which may be negative.
static ulong dd_two_over_pi_digits(int skipped) {
  int word = skipped >> 6, shift = skipped & 63;
  ulong first = word >= 0 ? dd_two_over_pi_words[max(word, 0)] : 0;
  ulong second = word >= -1 ? dd_two_over_pi_words[max(word + 1, 0)] : 0;
  return shift == 0 ? first : (first << shift) | (second >> (64 - shift));
}

// Adds x * 2 / pi, modulo 4, to a 256-bit number with two bits before the point, whose most
// significant word is first. Digits of 2 / pi that only add multiples of 4 are never read.
static void dd_add_quarter_turns(double x, ulong *total) {
  const int fraction_bits = DBL_MANT_DIG - 1, bias = DBL_MAX_EXP - 1;
  ulong bits = dd_word(fabs(x)), hidden = 1UL << fraction_bits;
  int biased = (int)(bits >> fraction_bits);
  if (biased == 0) return;
  ulong significand = (bits & (hidden - 1)) | hidden;
  ulong product_carry = 0, sum_carry = 0;
  for (int i = 3; i >= 0; i--) {
    ulong digits = dd_two_over_pi_digits(biased - bias - fraction_bits - 2 + 64 * i);
    ulong word = significand * digits + product_carry;
    product_carry = mul_hi(significand, digits) + (word < product_carry ? 1 : 0);
    // The complement is the negative, but for one unit in the last of the 256 bits.
    if (x < 0.0) word = ~word;
    ulong sum = total[i] + word;
    total[i] = sum + sum_carry;
    sum_carry = (sum < word || total[i] < sum) ? 1 : 0;
  }
}

// Payne and Hanek's reduction, applied to both parts.
__attribute__((noinline))
static dd dd_reduce_large_angle(dd x, int *quadrant) {
  ulong total[4] = {0, 0, 0, 0};
  dd_add_quarter_turns(x.hi, total);
  dd_add_quarter_turns(x.lo, total);
  ulong nearest = (total[0] + (1UL << 61)) >> 62;
  *quadrant = (int)nearest;
  double unit = 0x1p-62;
  dd rest = dd_scale(dd_from_long(as_long(total[0] - (nearest << 62))), unit);
  for (int i = 1; i < EITHER(4, 2); i++) {
    unit *= 0x1p-64;
    rest = dd_raw_add(rest, dd_scale(dd_from_ulong(total[i]), unit));
  }
  return dd_raw_mul(rest, dd_scale(dd_pi(), 0.5));
}

// Writes x as quadrant * pi / 2 + rest, modulo 2 pi, and returns the rest: NaN if x is not finite.
static dd dd_reduce_angle(dd x, int *quadrant) {
  *quadrant = 0;
  if (fabs(x.hi) <= M_PI_4) return x;
  if (!isfinite(x.hi)) return dd_nan();
  if (fabs(x.hi) >= EITHER(0x1p40, 0x1p15)) return dd_reduce_large_angle(x, quadrant);
  double k = rint(x.hi * M_2_PI);
  *quadrant = (int)((long)k & 3);
  return dd_subtract_multiple(x, k, dd_half_pi_parts, 4);
}

// The same for the angle pi * x. The rest is exact, and in half turns as x is.
static dd dd_reduce_half_turns(dd x, int *quadrant) {
  *quadrant = 0;
  if (!isfinite(x.hi)) return dd_nan();
  x = dd_two_sum(x.hi - 2.0 * rint(0.5 * x.hi), x.lo - 2.0 * rint(0.5 * x.lo));
  double k = rint(2.0 * x.hi);
  *quadrant = (int)k & 3;
  return dd_two_sum(x.hi - 0.5 * k, x.lo);
}

// sin(quadrant * pi / 2 + rest) for |rest| up to about pi / 4.
static dd dd_sin_reduced(dd rest, int quadrant) {
  if (isnan(rest.hi)) return dd_nan();
  dd square = dd_neg(dd_raw_mul(rest, rest));
  // Two calls, since a table index that differs between work-items makes vector code slow.
  const int wide = EITHER(9, 5), terms = EITHER(15, 9);
  dd result = (quadrant & 1) ? dd_factorial_series(square, 0, 2, wide, terms)
                             : dd_mul(rest, dd_factorial_series(square, 1, 2, wide, terms));
  return (quadrant & 2) ? dd_neg(result) : result;
}

__attribute__((noinline))
static dd dd_sin(dd x) {
  int quadrant;
  dd rest = dd_reduce_angle(x, &quadrant);
  return dd_sin_reduced(rest, quadrant);
}

__attribute__((noinline))
static dd dd_cos(dd x) {
  int quadrant;
  dd rest = dd_reduce_angle(x, &quadrant);
  return dd_sin_reduced(rest, quadrant + 1);
}

__attribute__((noinline))
static dd dd_tan(dd x) {
  int quadrant;
  dd rest = dd_reduce_angle(x, &quadrant);
  return dd_div(dd_sin_reduced(rest, quadrant), dd_sin_reduced(rest, quadrant + 1));
}

__attribute__((noinline))
static dd dd_sinpi(dd x) {
  int quadrant;
  dd rest = dd_reduce_half_turns(x, &quadrant);
  dd result = dd_sin_reduced(dd_mul(rest, dd_pi()), quadrant);
  return result.hi == 0.0 ? dd_copysign(result, x) : result;
}

__attribute__((noinline))
static dd dd_cospi(dd x) {
  int quadrant;
  dd rest = dd_reduce_half_turns(x, &quadrant);
  dd result = dd_sin_reduced(dd_mul(rest, dd_pi()), quadrant + 1);
  return result.hi == 0.0 ? dd_fabs(result) : result;
}

// The signs of the zeros above give the zeros and poles the signs that OpenCL asks for.
__attribute__((noinline))
static dd dd_tanpi(dd x) {
  int quadrant;
  bool diagonal = dd_equal(dd_fabs(dd_reduce_half_turns(x, &quadrant)), dd_from_double(0.25));
  dd result = dd_div(dd_sinpi(x), dd_cospi(x));
  return diagonal ? dd_copysign(dd_one(), result) : result;
}

static dd dd_degrees(dd x) { return dd_mul(x, dd_raw_div(dd_from_double(180.0), dd_pi())); }

static dd dd_radians(dd x) { return dd_mul(x, dd_raw_div(dd_pi(), dd_from_double(180.0))); }
