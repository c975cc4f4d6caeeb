// The measures of a float whose reference is zero or well inside a float's range, in 32-bit
// arithmetic: conversions from double cost a CPU more than all the rest, and a GPU far more.
// compiler/passes/shadows/quick_measures.py sees to it that a run which meets any other number is not used.

static uint fpviz_upper(double reference) { return as_uint2(reference).y & 0x7FFFFFFFu; }

// The bits of |value - reference| / 2^e, where e is the reference's exponent. The reference is
// taken apart into a float, by cutting it short, and the 29 bits that this cuts off.
static uint fpviz_distance(float value, double reference) {
  uint2 words = as_uint2(reference);
  uint upper = max(fpviz_upper(reference), 896u << 20) - (896u << 20);
  uint size = upper << 3 | words.x >> 29, sign = words.y & 0x80000000u;
  float inverse = as_float(0x7F000000u - max(size & 0x7F800000u, 0x00800000u));
  float rest = (float)(int)(words.x & 0x1FFFFFFFu) * -0x1p-52f;
  float beyond = as_float(as_uint(value) ^ sign) - as_float(size);
  return as_uint(fma(beyond, inverse, rest)) & 0x7FFFFFFFu;
}

// What fpviz_growth gives.
static uint fpviz_distance_growth(uint distance) {
  return min(as_uint(fma(as_float(distance), 0x1p23f, 1.0f)), 0x4B800000u);
}

// A float with the exponent of the exact product, which rounding up may have raised.
static float fpviz_product_below(float left, float right) {
  return fma(left, right, left * right * -0x1p-25f);
}
