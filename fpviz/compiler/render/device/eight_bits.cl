// The codes of 8-bit floats. e5m2 has 2 fraction bits, and e4m3 has 3 and no infinity.

static float fpviz_from_eight_bits(uchar code, int fraction_bits) {
  uint size = code & 0x7Fu, bias = (1u << (6 - fraction_bits)) - 1;
  float normal = as_float((size << (23 - fraction_bits)) + ((127 - bias) << 23));
  float step = as_float((128 - bias - fraction_bits) << 23);
  float number = size >> fraction_bits != 0 ? normal : (float)size * step;
  uint infinity = fraction_bits == 2 ? 0x7Cu : 0x7Fu;
  number = size < infinity ? number : size == 0x7Cu ? INFINITY : NAN;
  return as_float(as_uint(number) | (uint)(code & 0x80u) << 24);
}

// To nearest. A finite number that is too large becomes the largest.
static uchar fpviz_to_eight_bits(float number, int fraction_bits) {
  int least = 129 - (1 << (6 - fraction_bits)), field = (int)(as_uint(number) >> 23 & 0xFF);
  int exponent = field < least ? least : field;
  float size = fabs(number), scale = as_float((uint)(254 + fraction_bits - exponent) << 23);
  uint steps = (uint)rint(size < INFINITY ? size * scale : 0.0f);
  uint code = ((uint)(exponent - least) << fraction_bits) + steps;
  uint largest = fraction_bits == 2 ? 0x7Bu : 0x7Eu;
  code = size == INFINITY ? largest + 1 : code > largest ? largest : code;
  return (uchar)(number == number ? code | (as_uint(number) >> 24 & 0x80u) : 0x7Fu);
}
