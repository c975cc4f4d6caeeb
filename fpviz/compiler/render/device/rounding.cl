// Stochastic rounding of a double to `precision` bits: add random bits below the last place that
// is kept, and cut them off. The result converts to the narrow type exactly, or overflows it.
static double fpviz_round(double exact, uint draw, int precision, int smallest_exponent) {
  int dropped = 53 - precision;
  ulong sign = as_ulong(exact) & 0x8000000000000000UL;
  double size = as_double(as_ulong(exact) ^ sign);
  // Subnormals have the spacing of the lowest binade, so they are rounded as if they lay in it.
  double smallest = as_double((ulong)(1023 + smallest_exponent) << 52);
  double lift = size < smallest ? smallest : 0.0;
  ulong noise = ((ulong)draw << 32) >> (64 - dropped);
  ulong cut = (as_ulong(size + lift) + noise) >> dropped << dropped;
  double rounded = as_double(as_ulong(as_double(cut) - lift) | sign);
  return exact == exact ? rounded : exact;
}

// The same for a float, where the result is normal or zero.
static double fpviz_quick_round(double exact, uint draw) {
  return as_double((as_ulong(exact) + (draw >> 3)) & ~0x1FFFFFFFUL);
}
