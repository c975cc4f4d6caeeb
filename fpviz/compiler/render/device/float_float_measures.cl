// The metrics of measures.cl, and the stochastic rounding of rounding.cl, for devices without fp64.
// `precision` is at most 24. Operands are scaled first, as a device may flush subnormals to zero.

// The bits of the power of two that starts x's binade, or else the format's lowest binade.
static int fpviz_binade_ff(ff x, int smallest_exponent) {
  int binade = ff_truncated_word(x) & 0x7F800000, lowest = (127 + smallest_exponent) << 23;
  return binade < lowest ? lowest : binade;
}

// Scales that binade to [2, 4): 2^(1 - e) is a normal float for every exponent e, and 2^-e is not.
static ff fpviz_scaled_ff(ff x, int binade) { return ff_scale(x, as_float(0x7F800000 - binade)); }

static uint fpviz_growth_ff(ff value, ff reference, int precision, int smallest_exponent) {
  int binade = fpviz_binade_ff(reference, smallest_exponent);
  value = fpviz_scaled_ff(value, binade);
  reference = fpviz_scaled_ff(reference, binade);
  float error = (value.hi - reference.hi) + (value.lo - reference.lo);
  float cap = as_float((127 + precision) << 23);
  float growth = 1.0f + fabs(error) * (0.25f * cap);
  growth = growth < cap ? growth : cap;
  return as_uint(binade == 0x7F800000 ? 1.0f : growth);
}

// Of the bits of a finite, positive float, plus a constant.
static int fpviz_exponent_ff(int word) {
  return word < 0x00800000 ? (as_int((float)word) >> 23) - 149 : word >> 23;
}

static uint fpviz_cancelled_ff(ff left, ff right, ff sum, int precision) {
  int first = ff_truncated_word(left) & INT_MAX, second = ff_truncated_word(right) & INT_MAX;
  int result = ff_truncated_word(sum) & INT_MAX, larger = first > second ? first : second;
  int lost = result == 0 ? precision : fpviz_exponent_ff(larger) - fpviz_exponent_ff(result);
  bool finite = (larger < 0x7F800000) & (result < 0x7F800000);
  return ((first > 0) & (second > 0) & finite & (lost > 0)) ? lost : 0;
}

// Counts the size in 2^-32 of an ulp, adds the draw, and cuts those 32 bits off.
static ff fpviz_round_ff(ff exact, uint draw, int precision, int smallest_exponent) {
  int binade = fpviz_binade_ff(exact, smallest_exponent);
  bool finite = binade != 0x7F800000;
  ff size = fpviz_scaled_ff(ff_select(finite, ff_fabs(exact), ff_from_float(0.0f)), binade);
  size = ff_scale(size, as_float((127 + precision + 30) << 23));
  int ulps = (int)(((long)size.hi + (long)size.lo + draw) >> 32);
  float rounded = (float)ulps * as_float((128 - precision) << 23) * as_float(binade);
  rounded = as_float(as_int(rounded) | (as_int(exact.hi) & INT_MIN));
  return ff_from_float(finite ? rounded : exact.hi);
}
