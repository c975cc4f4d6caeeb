// Each work-item has its own xoroshiro64** stream (Blackman and Vigna), which needs only 32-bit
// arithmetic. SplitMix64's finaliser (Steele, Lea and Flood) spreads the seeds.

__attribute__((always_inline))
static ulong fpviz_mix(ulong x, ulong step) {
  x += (step + 1) * 0x9E3779B97F4A7C15UL;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9UL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBUL;
  return x ^ (x >> 31);
}

// The key is different for every launch of every sample.
__attribute__((always_inline))
static void fpviz_seed(__private uint *state, ulong key) {
  ulong row = fpviz_mix(fpviz_mix(key, get_global_id(2)), get_global_id(1));
  ulong seed = fpviz_mix(row, get_global_id(0));
  state[0] = (uint)seed;
  state[1] = (uint)(seed >> 32) | (seed == 0);
}

// Not the built-in, which some drivers call instead of inlining.
#define FPVIZ_ROTATE(x, n) ((x) << (n) | (x) >> (32 - (n)))

__attribute__((always_inline))
static uint fpviz_draw(__private uint *state) {
  uint first = state[0], second = state[1] ^ first, scrambled = first * 0x9E3779BBu;
  state[0] = FPVIZ_ROTATE(first, 26) ^ second ^ (second << 9);
  state[1] = FPVIZ_ROTATE(second, 13);
  return FPVIZ_ROTATE(scrambled, 5) * 5;
}
