// What instrumentation needs of double-doubles, beyond their arithmetic.

static double fpviz_low(dd x) { return x.lo; }

// What a whole number's low part adds to a 64-bit integer; nothing where that is out of range.
static ulong fpviz_whole_low(dd x, bool is_signed) {
  bool inside = is_signed ? fabs(x.hi) < 0x1p63 : (x.hi > 0.0) & (x.hi < 0x1p64);
  return (long)(inside ? x.lo : 0.0);
}

// The high part is one neighbour of the exact result, and the low part points to the other.
// `exact` has been multiplied by `scale`, a power of two, where it would be out of range.
static double fpviz_round_pair(dd exact, double scale, uint draw) {
  double near = exact.hi * as_double(0x7FE0000000000000L - as_long(scale));
  near = (fabs(near) == INFINITY) & (fabs(exact.hi) < INFINITY) ? copysign(DBL_MAX, near) : near;
  double beyond = (exact.hi - near * scale) + exact.lo;
  bool outward = (as_long(near) ^ as_long(beyond)) >= 0;
  double other = as_double(as_long(near) + (outward ? 1 : -1));
  double gap = fabs(other - near);
  gap = (gap < 0x1p971 ? gap : 0x1p971) * scale;  // The step to infinity is as long as the last one.
  return (draw + 0.5) * 0x1p-32 * gap < fabs(beyond) ? other : near;
}

static uint fpviz_growth_pair(double value, dd reference, int precision, int smallest_exponent) {
  // Just under a power of two, the reference lies in the binade below its high part's.
  bool under = (reference.lo != 0.0) & ((as_long(reference.hi) ^ as_long(reference.lo)) < 0);
  double binade = as_double(as_long(reference.hi) - under);
  return fpviz_scaled((value - reference.hi) - reference.lo, binade, precision, smallest_exponent);
}
