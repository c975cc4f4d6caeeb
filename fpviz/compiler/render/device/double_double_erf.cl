// The error function and its complement in double-double.

// 2 / sqrt(pi) * (-1)^k / (k! (2k + 1))
__constant dd dd_erf_coefficients[] = {
  {0x1.20dd750429b6dp+0, 0x1.1ae3a914fed80p-56},
  {-0x1.812746b0379e7p-2, 0x1.ee12e49cab700p-57},
  {0x1.ce2f21a042be2p-4, -0x1.2871bc5e00766p-58},
  {-0x1.b82ce31288b51p-6, 0x1.1015978e7ac92p-61},
  {0x1.565bcd0e6a53fp-8, -0x1.a73e0832f7e39p-64},
  {-0x1.c02db40040b86p-11, 0x1.d9a497a0f8b0ep-65},
  {0x1.f9a326f9b89b7p-14, 0x1.e9a2341c71459p-68},
  {-0x1.f4d25c3e0c2ebp-17, -0x1.79b1b9b5c586cp-71},
  {0x1.b9e6c9dc651a3p-20, -0x1.fe08d49bd93ddp-74},
  {-0x1.5f742ec43e71ap-23, 0x1.d28f03df991d8p-80},
  {0x1.fcc5720624c1cp-27, -0x1.92e82d499b600p-82},
  {-0x1.51d7181c5d36dp-30, 0x1.edfe29582f8a2p-84},
  {0x1.9e6ad5e55a730p-34, -0x1.bf57a648fd29ep-89},
  {-0x1.d8453cb0c46eap-38, 0x1.08bb682a55bf7p-93},
  {0x1.f683ae4a97007p-42, -0x1.1f20dde18eb91p-96},
  {-0x1.f56f071a885cfp-46, 0x1.cc7b158f0ad67p-100},
  {0x1.d70b3537f4765p-50, -0x1.e1ac82fcae896p-107},
  {-0x1.a2007af3447f6p-54, 0x1.f33fa807de704p-109},
  {0x1.5f7919bc67b8cp-58, -0x1.ed97289411e80p-113},
  {-0x1.18cc8a061c479p-62, -0x1.51a1c2e0d5f43p-116},
  {0x1.ab5cc31489f29p-67, 0x1.8a80d6de77f1fp-124},
};

// exp(-(k h)^2) for k = 1, 2, ..., with the step h = 23 / 64
__constant dd dd_erfc_weights[] = {
  {0x1.c1f78cf2cf2d7p-1, 0x1.3a1669dcf818ap-59},
  {0x1.316e456034a07p-1, 0x1.5ee199307237dp-56},
  {0x1.4041572360bdfp-2, -0x1.00ad170d527d5p-56},
  {0x1.035bdf80102bbp-3, 0x1.ae91dd43c47bfp-57},
  {0x1.447509fbe441bp-5, 0x1.3d4be661dc6a9p-61},
  {0x1.397f8a997d8cdp-7, 0x1.2ea4ed8eb48cep-61},
  {0x1.d3e974b462f89p-10, -0x1.37140dfda7fa0p-64},
  {0x1.0db3c75613576p-12, -0x1.85d5d0b39212ep-66},
  {0x1.e045657233679p-16, -0x1.a90ef68641af0p-70},
  {0x1.4a472cecbf851p-19, 0x1.394c8eef48262p-73},
  {0x1.5eda30351b6eep-23, -0x1.d48142e544a2ep-78},
  {0x1.1fddb1b6cdf3dp-27, -0x1.82333bb860e9bp-81},
  {0x1.6cd830779f7cbp-32, -0x1.e80c58079a379p-86},
  {0x1.65258cbfca61fp-37, -0x1.bddb4b4dd1210p-92},
  {0x1.0e06db0545094p-42, -0x1.1c6d6a5c54badp-96},
  {0x1.3b5e5c86b9440p-48, -0x1.8d698aca7829bp-102},
  {0x1.1c7ad531cd2f5p-54, -0x1.46f6ef7b5992fp-108},
  {0x1.8c66eab9f2e1ep-61, 0x1.6989a1c786ca4p-115},
  {0x1.aa9ed4d42ff3bp-68, 0x1.a8cdf8e9a0f21p-122},
  {0x1.629fe51e5ac6fp-75, 0x1.83e2113880e09p-129},
  {0x1.c75a292dc3973p-83, -0x1.005b35fd99feap-141},
  {0x1.c397dd170e1d2p-91, 0x1.28d27ddb198e2p-145},
  {0x1.59ea1daed6200p-99, -0x1.213c9a9e9e1b9p-157},
  {0x1.994cc1095a083p-108, -0x1.5c2ab7472bad1p-164},
};

// The Maclaurin series, for |x| < 1/2.
static dd dd_erf_reduced(dd x) {
  dd square = dd_raw_mul(x, x);
  return dd_mul(x, dd_polynomial(square, dd_erf_coefficients, 1, EITHER(12, 6), EITHER(21, 11)));
}

// For x >= 1/2, the trapezoidal rule on
//   erfc(x) = x / pi * exp(-x^2) * the integral of exp(-t^2) / (t^2 + x^2) over all t,
// with a term for the integrand's poles while they are near (Chiarella and Reichel).
// The rule's relative error is about exp(-(pi / h)^2), or 6e-34.
__attribute__((noinline))
static dd dd_erfc_tail(dd x) {
  if (!(x.hi < EITHER(28.0, 11.0))) return dd_from_double(isnan(x.hi) ? x.hi : 0.0);
  const double step = 0.359375;
  dd square = dd_raw_mul(x, x);
  double small_terms = 0.0;
  for (int k = EITHER(24, 17); k > EITHER(16, 11); k--)
    small_terms += dd_erfc_weights[k - 1].hi / (k * k * step * step + square.hi);
  dd sum = dd_raw_add(dd_from_double(small_terms), dd_raw_div(dd_from_double(0.5), square));
  for (int k = EITHER(16, 11); k > 0; k--) {
    dd distance = dd_raw_add(dd_from_double(k * k * step * step), square);
    sum = dd_raw_add(sum, dd_raw_div(dd_erfc_weights[k - 1], distance));
  }
  dd reach = dd_raw_div(dd_pi(), dd_from_double(step));
  dd twice = dd_scale(x, 2.0);
  dd result = dd_exp_times(dd_neg(square), dd_raw_div(dd_raw_mul(twice, sum), reach));
  // In floats, the poles' term stops counting past 3, and would soon overflow.
  if (x.hi >= EITHER(reach.hi, 3.0)) return result;
  dd poles = dd_raw_add(dd_one(), dd_neg(dd_exp(dd_raw_mul(twice, reach))));
  return dd_raw_add(result, dd_raw_div(dd_from_double(2.0), poles));
}

__attribute__((noinline))
static dd dd_erf(dd x) {
  if (fabs(x.hi) < 0.5) return dd_erf_reduced(x);
  return dd_copysign(dd_sub(dd_one(), dd_erfc_tail(dd_fabs(x))), x);
}

__attribute__((noinline))
static dd dd_erfc(dd x) {
  if (fabs(x.hi) < 0.5) return dd_sub(dd_one(), dd_erf_reduced(x));
  dd tail = dd_erfc_tail(dd_fabs(x));
  return x.hi < 0.0 ? dd_sub(dd_from_double(2.0), tail) : tail;
}
