// The arithmetic of the per-site metrics. All of it is free of branches and of library calls, so
// that drivers vectorise it across work-items.

// The bits of the float 1 + |error| / ulp(reference), capped at 2^precision. An error that is not
// finite reaches the cap. Against a reference that is not finite, nothing can be said: the result is 1.
static uint fpviz_scaled(double error, double reference, int precision, int smallest_exponent) {
  long exponent = as_long(reference) & 0x7FF0000000000000L;
  long lowest = (long)(1023 + smallest_exponent) << 52;
  // 2^(1 - e) is a normal double for every exponent e, which 2^-e is not.
  double inverse = as_double(0x7FF0000000000000L - (exponent < lowest ? lowest : exponent));
  float cap = as_float((127 + precision) << 23);
  float growth = 1.0f + (float)(fabs(error) * inverse * (0.25 * cap));
  growth = growth < cap ? growth : cap;
  return as_uint(exponent == 0x7FF0000000000000L ? 1.0f : growth);
}

static uint fpviz_growth(double value, double reference, int precision, int smallest_exponent) {
  return fpviz_scaled(value - reference, reference, precision, smallest_exponent);
}

// Of a finite, non-zero size, plus a constant. Only a double's subnormals need the scaling.
static int fpviz_exponent(double size, int precision) {
  bool subnormal = precision > 24 && size < 0x1p-1022;
  return (int)(as_long(subnormal ? size * 0x1p54 : size) >> 52) - (subnormal ? 54 : 0);
}

static uint fpviz_cancelled(double left, double right, double sum, int precision) {
  left = fabs(left), right = fabs(right), sum = fabs(sum);
  double larger = left > right ? left : right;
  int lost = fpviz_exponent(larger, precision) - fpviz_exponent(sum, precision);
  lost = sum == 0.0 ? precision : lost;
  bool counts = (left > 0.0) & (right > 0.0) & (larger < INFINITY) & (sum < INFINITY) & (lost > 0);
  return counts ? lost : 0;
}
