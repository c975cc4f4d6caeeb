// The gamma function and its logarithm in double-double.

// B(2k) / (2k (2k - 1)) for k = 1, 2, ..., where B are the Bernoulli numbers
__constant dd dd_stirling_coefficients[] = {
  {0x1.5555555555555p-4, 0x1.5555555555555p-58},
  {-0x1.6c16c16c16c17p-9, 0x1.f49f49f49f49fp-64},
  {0x1.a01a01a01a01ap-11, 0x1.a01a01a01a01ap-71},
  {-0x1.3813813813814p-11, 0x1.fb1fb1fb1fb20p-65},
  {0x1.b951e2b18ff23p-11, 0x1.5c3a9ce01b952p-65},
  {-0x1.f6ab0d9993c7dp-10, 0x1.f82553c999b0ep-64},
  {0x1.a41a41a41a41ap-8, 0x1.0690690690690p-62},
  {-0x1.e4286cb0f5398p-6, 0x1.1efcdab896745p-61},
  {0x1.6fe96381e0680p-3, -0x1.79e2405a71f88p-61},
  {-0x1.6476701181f3ap+0, 0x1.24246319da678p-56},
  {0x1.ace44322ce006p+3, -0x1.62c2b1bbcdd32p-51},
  {-0x1.39b2525cccc1bp+7, 0x1.52604768a30fcp-47},
  {0x1.12234e81b4e82p+11, -0x1.2c5f92c5f92c6p-43},
  {-0x1.1a198ae1c4ab8p+15, 0x1.4c012227b696ep-41},
  {0x1.51a2089a6e11ap+19, 0x1.c219ee4fdc447p-36},
  {-0x1.d1089b142d357p+23, -0x1.e2030b4d5de20p-31},
};

// Taylor coefficients of lgamma(2 + z) / z: 1 - Euler's constant, then (-1)^k (zeta(k) - 1) / k
__constant dd dd_lgamma_coefficients[] = {
  {0x1.b0ee6072093cep-2, 0x1.6cb90701fbfabp-58},
  {0x1.4a34cc4a60fa6p-2, 0x1.1873d8912200cp-56},
  {-0x1.13e001a557607p-4, 0x1.fb68be2f8821fp-58},
  {0x1.51322ac7d8483p-6, 0x1.afc89088cb729p-60},
  {-0x1.e404fc218f5f2p-8, 0x1.e4a627cf1eb34p-62},
  {0x1.7add6eadb6c30p-9, -0x1.5b7828c7fd7f4p-64},
  {-0x1.38ac5c2bf8e08p-10, 0x1.8a4c1cfd9cec8p-65},
  {0x1.0b36af86396e9p-11, -0x1.0698d6c892967p-65},
  {-0x1.d3fd4c76d2fc8p-13, 0x1.c7c55cfccbb83p-68},
  {0x1.a127b0f17d65ap-14, 0x1.9d309aa700268p-69},
  {-0x1.78de5bd7c81efp-15, 0x1.a20541cde47a6p-72},
  {0x1.580dcee66eb02p-16, 0x1.260574b258f72p-71},
  {-0x1.3cbc963ce2243p-17, 0x1.ea56e6c7d5329p-71},
  {0x1.2597a39f34aacp-18, -0x1.bf911462a7d81p-72},
  {-0x1.11b2eb7679541p-19, -0x1.c76b0e65ac63ap-75},
  {0x1.0064cdeb22f0fp-20, 0x1.d0156affdbc11p-75},
  {-0x1.e2600d93cfd2fp-22, 0x1.130ac39e5c106p-76},
  {0x1.c76bbb3f07a4dp-23, 0x1.d9a2b77769b52p-77},
  {-0x1.af5a6cbbf8a97p-24, -0x1.95f227e96d83ep-78},
  {0x1.99b93c2070b0fp-25, 0x1.0327164736428p-79},
  {-0x1.862c734df3eacp-26, -0x1.b32802bec0da0p-80},
  {0x1.7469daccfadcdp-27, -0x1.369d388cebaa9p-81},
  {-0x1.6434a8447aeadp-28, -0x1.af72edf876fcdp-87},
  {0x1.555a877ffd2c3p-29, -0x1.875065f26a43bp-83},
  {-0x1.47b1679258d0ep-30, -0x1.04f36e0e854e4p-84},
  {0x1.3b15d2b2fc10cp-31, -0x1.d79f6feeeb28bp-86},
  {-0x1.2f69a9fabe3e0p-32, 0x1.a162ab374c789p-86},
};

// (log(2 pi) - 1) / 2
static dd dd_stirling_offset(void) { return dd_make(0x1.acfe390c97d69p-2, 0x1.3494bc9001442p-56); }

// For a finite x >= 2^-110, or 2^-52 in floats.
static dd dd_lgamma_of_positive(dd x) {
  // Stirling's series would leave only absolute accuracy around the zeros at 1 and 2.
  double whole = rint(x.hi);
  if ((whole == 1.0 || whole == 2.0) && fabs(x.hi - whole) <= EITHER(0.125, 0.5)) {
    dd z = dd_two_sum(x.hi - whole, x.lo);
    dd series = dd_polynomial(z, dd_lgamma_coefficients, 1, EITHER(13, 11), EITHER(27, 24));
    dd result = dd_raw_mul(z, series);
    if (whole == 2.0) return result;
    return dd_raw_add(result, dd_neg(EITHER(dd_log1p_reduced, dd_log1p)(z)));
  }
  dd product = dd_one(), raised = x;
  for (int k = 1; raised.hi < EITHER(20.0, 8.0); k++) {
    product = dd_raw_mul(product, raised);
    raised = dd_raw_add(x, dd_from_double(k));
  }
  dd inverse = dd_raw_div(dd_one(), raised);
  dd square = dd_raw_mul(inverse, inverse);
  dd series = dd_polynomial(square, dd_stirling_coefficients, 1, EITHER(6, 3), EITHER(16, 8));
  dd rest = dd_raw_add(dd_raw_mul(inverse, series), dd_stirling_offset());
  dd leading = dd_mul(dd_sub(raised, dd_from_double(0.5)), dd_sub(dd_log(raised), dd_one()));
  return dd_add(leading, dd_raw_add(rest, dd_neg(dd_log(product))));
}

__attribute__((noinline))
static dd dd_lgamma(dd x) {
  if (!isfinite(x.hi)) return dd_fabs(x);
  if (fabs(x.hi) < EITHER(0x1p-110, 0x1p-52)) return dd_neg(dd_log(dd_fabs(x)));
  bool reflected = x.hi < 0.0;
  dd result = dd_lgamma_of_positive(reflected ? dd_sub(dd_one(), x) : x);
  if (!reflected) return result;
  dd sine = dd_fabs(dd_sinpi(x));
  if (sine.hi == 0.0) return dd_from_double(INFINITY);
  return dd_neg(dd_add(result, dd_log(dd_div(sine, dd_pi()))));
}

__attribute__((noinline))
static dd dd_tgamma(dd x) {
  if (fabs(x.hi) < EITHER(0x1p-110, 0x1p-52)) return dd_div(dd_one(), x);
  bool whole = dd_equal(dd_floor(x), x);
  if (whole && x.hi < 0.0) return dd_nan();
  if (whole && x.hi <= EITHER(23.0, 14.0)) {  // the factorials that a high part holds exactly
    double factorial = 1.0;
    for (int k = 2; k < (int)x.hi; k++) factorial *= k;
    return dd_from_double(factorial);
  }
  dd size = dd_exp(dd_lgamma(x));
  return x.hi < 0.0 ? dd_copysign(size, dd_sinpi(x)) : size;
}
