// log2 of a growth, which is the bits of a float from 1 up (see measures.cl), in units of 2^-20, to
// within 2e-6. It is exact at powers of two.
static uint fpviz_bits(uint growth) {
  float t = as_float((growth & 0x007FFFFFu) | 0x3F800000u) - 1.0f;
  float series = 0.0151274269f;
  series = fma(series, t, -0.0781566352f);
  series = fma(series, t, 0.192383096f);
  series = fma(series, t, -0.32461518f);
  series = fma(series, t, 0.473112971f);
  series = fma(series, t, -0.72051549f);
  series = fma(series, t, 1.44266403f);
  return (((growth >> 23) - 127) << 20) + (uint)(int)fma(series * t, 0x1p20f, 0.5f);
}

static uint fpviz_times(uint growth, uint other) { return as_uint(as_float(growth) * as_float(other)); }
