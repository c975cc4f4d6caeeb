// Powers and roots in double-double.

// Infinities count as whole and even, as pow's special cases need.
static bool dd_is_whole(dd x) { return x.hi == rint(x.hi) && x.lo == rint(x.lo); }

// x^y for x >= 0, with powr's special cases.
__attribute__((noinline))
static dd dd_power_of_size(dd x, dd y) {
  if (dd_is_finite_nonzero(x) && fabs(y.hi) <= EITHER(64.0, 32.0) &&
      dd_is_whole(dd_scale(y, 2.0))) {
    // Multiplying keeps exact results exact. The exponent is set aside to stay in range.
    bool halves = !dd_is_whole(y);
    dd base = halves ? dd_sqrt(x) : x;
    int n = (int)(halves ? 2.0 * y.hi : y.hi), exponent = ilogb(base.hi);
    dd power = dd_raw_power(dd_ldexp(base, -exponent), abs(n));
    return dd_ldexp(n < 0 ? dd_raw_div(dd_one(), power) : power, exponent * n);
  }
  return dd_exp2(dd_mul(y, dd_log2(x)));
}

static dd dd_powr(dd x, dd y) { return x.hi < 0.0 ? dd_nan() : dd_power_of_size(dd_fabs(x), y); }

__attribute__((noinline))
static dd dd_pow(dd x, dd y) {
  if (y.hi == 0.0 || dd_equal(x, dd_one())) return dd_one();
  bool whole = dd_is_whole(y);
  if (x.hi < 0.0 && x.hi >= -DBL_MAX && !whole) return dd_nan();
  dd size = dd_fabs(x);
  dd power = dd_equal(size, dd_one()) ? size : dd_power_of_size(size, y);
  bool odd = whole && !dd_is_whole(dd_scale(y, 0.5));
  return odd ? dd_copysign(power, x) : power;
}

static dd dd_pown(dd x, int n) { return dd_pow(x, dd_from_int(n)); }

__attribute__((noinline))
static dd dd_rootn(dd x, int n) {
  bool odd = n & 1;
  if (n == 0 || (x.hi < 0.0 && !odd)) return dd_nan();
  if (n == 1) return x;
  // Taking out a whole n-th power of two keeps the logarithm, and so its error, small.
  int exponent = dd_is_finite_nonzero(x) ? ilogb(x.hi) / n : 0;
  dd size = dd_ldexp(dd_fabs(x), -exponent * n);
  dd root = dd_exp2(dd_div(dd_log2(size), dd_from_int(n)));
  if (abs(n) <= 64) {
    dd power = dd_raw_power(dd_from_double(root.hi), abs(n));
    if (dd_equal(n < 0 ? dd_raw_div(dd_one(), power) : power, size)) root.lo = 0.0;
  }
  root = dd_ldexp(root, exponent);
  return odd ? dd_copysign(root, x) : root;
}

static dd dd_cbrt(dd x) { return dd_rootn(x, 3); }

static dd dd_rsqrt(dd x) { return dd_div(dd_one(), dd_sqrt(x)); }

static dd dd_hypot(dd x, dd y) {
  if (isinf(x.hi) || isinf(y.hi)) return dd_from_double(INFINITY);
  double larger = fmax(fabs(x.hi), fabs(y.hi));
  double scale = larger > EITHER(0x1p400, 0x1p40)     ? EITHER(0x1p-600, 0x1p-70)
                 : larger < EITHER(0x1p-400, 0x1p-30) ? EITHER(0x1p700, 0x1p88)
                                                      : 1.0;
  x = dd_scale(x, scale);
  y = dd_scale(y, scale);
  dd root = dd_sqrt(dd_raw_add(dd_raw_mul(x, x), dd_raw_mul(y, y)));
  return dd_mul(root, dd_from_double(dd_quotient(1.0, scale)));
}
