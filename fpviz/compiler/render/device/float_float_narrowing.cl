// From a float-float to floats and integers. The nearest float is `hi`.

// The bits of x, rounded towards zero. Unlike `hi`, that always lies in x's own binade.
static int ff_truncated_word(ff x) {
  return as_int(x.hi) - ((x.lo != 0.0f) & ((as_int(x.hi) ^ as_int(x.lo)) < 0));
}

static float ff_to_float_rtz(ff x) { return as_float(ff_truncated_word(x)); }

static float ff_to_float_rtp(ff x) {
  return as_float(ff_truncated_word(x) + ((x.lo != 0.0f) & (x.hi > 0.0f)));
}

static float ff_to_float_rtn(ff x) {
  return as_float(ff_truncated_word(x) + ((x.lo != 0.0f) & (x.hi < 0.0f)));
}

// Rounding this to 22 bits or fewer, in any direction, gives what rounding x would.
static float ff_to_odd(ff x) { return as_float(ff_truncated_word(x) | (x.lo != 0.0f)); }

// These two take a whole number. They saturate, and NaN gives 0.

static ulong ff_to_ulong(ff x) {
  bool over = ff_less_equal(ff_from_float(0x1p64f), x), inside = (x.hi > 0.0f) & !over;
  // A high part of 2^64 is 0 modulo 2^64, and then the low part is negative.
  ulong high = (ulong)((inside & (x.hi < 0x1p64f)) ? x.hi : 0.0f);
  return over ? ULONG_MAX : high + (ulong)(long)(inside ? x.lo : 0.0f);
}

static long ff_to_long(ff x) {
  bool negative = x.hi < 0.0f;
  ulong size = ff_to_ulong(ff_fabs(x)), limit = (ulong)LONG_MAX + negative;
  size = size < limit ? size : limit;
  return as_long(negative ? -size : size);
}
