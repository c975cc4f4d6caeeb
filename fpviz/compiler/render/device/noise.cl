// Numbers that look random, but that are the same for the same seed.

static int fpviz_scrambled(ulong seed) {
  uint bits = ((uint)(seed >> 32) * 0x9E3779B1u + (uint)seed) * 0x85EBCA6Bu;
  bits = (bits ^ bits >> 15) * 0xC2B2AE35u;
  return as_int((bits ^ bits >> 13) * 0x27D4EB2Fu);
}

// From -1 to 1.
static float fpviz_noise(ulong seed) { return (float)fpviz_scrambled(seed) * 0x1p-31f; }

// Of either sign, and from a half to 1 in size.
static float fpviz_firm_noise(ulong seed) {
  uint bits = as_uint(fpviz_scrambled(seed));
  return as_float((bits & 0x80000000u) | 0x3F000000u | (bits >> 8 & 0x007FFFFFu));
}
