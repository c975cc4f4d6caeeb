// The steps of a tensor core's sum of products. They are in integers, so that no device's own
// treatment of subnormals shows. compiler/ir/gpus.py has each GPU's numbers.

static int fpviz_tensor_exponent(float x, int least) {
  int exponent = (int)(as_uint(x) >> 23 & 0xFF) - 127;
  return exponent < least ? least : exponent;
}

static uint fpviz_tensor_significand(float x) {
  uint size = as_uint(x) & 0x7FFFFFFFu;
  return size < 0x00800000u ? size : (size & 0x007FFFFFu) | 0x00800000u;
}

// A product is not normalised, so its exponent is the sum of its factors'. Zeros have none.
static int fpviz_tensor_top(int top, float a, float b, int least_a, int least_b) {
  int exponent = fpviz_tensor_exponent(a, least_a) + fpviz_tensor_exponent(b, least_b);
  bool counts = (as_uint(a) << 1 != 0) & (as_uint(b) << 1 != 0) & (exponent > top);
  return counts ? exponent : top;
}

// The product in units of 2^place, cut toward zero.
static long fpviz_tensor_term(float a, float b, int place) {
  int shift = place + 46 - fpviz_tensor_exponent(a, -126) - fpviz_tensor_exponent(b, -126);
  ulong whole = (ulong)fpviz_tensor_significand(a) * fpviz_tensor_significand(b);
  long size = (long)(whole >> ((uint)shift < 63u ? shift : 63));
  return (int)(as_uint(a) ^ as_uint(b)) < 0 ? -size : size;
}

// Adds up the products that have an infinity or a NaN for a factor. No other one overflows.
static float fpviz_tensor_unusual(float sum, float a, float b) {
  return (fabs(a) < INFINITY) & (fabs(b) < INFINITY) ? sum : sum + a * b;
}

// sum · 2^place, cut to `precision` bits. A zero is positive, and what is too large is infinite.
static float fpviz_tensor_result(long sum, int place, int precision, bool to_odd, float unusual) {
  ulong size = (ulong)(sum < 0 ? -sum : sum);
  int exponent = place + 63 - (int)clz(size);
  exponent = exponent < -126 ? -126 : exponent;
  int dropped = exponent - precision + 1 - place;
  int right = dropped < 0 ? 0 : dropped > 63 ? 63 : dropped;
  ulong kept = size >> right;
  kept |= to_odd & (kept << right != size) ? 1UL : 0UL;
  uint significand = (uint)(kept << (dropped < 0 ? -dropped : 0)) << (24 - precision);
  uint bits = exponent > 127 ? 0x7F800000u : ((uint)(exponent + 126) << 23) + significand;
  bits |= sum < 0 ? 0x80000000u : 0u;
  // Half of the smallest half rounds to zero.
  bool vanishes = (significand == 0) | (to_odd & ((bits & 0x7FFFFFFFu) <= 0x33000000u));
  float finite = as_float(vanishes ? 0u : bits);
  return unusual == 0.0f ? finite : unusual == unusual ? unusual : as_float(0x7FFFFFFFu);
}
