// Each work-item has its own xoroshiro128+ stream (Blackman and Vigna), which multiplies nothing and
// gives two draws a step. SplitMix64's finaliser (Steele, Lea and Flood) spreads the seeds.

static ulong fpviz_mix(ulong x, ulong step) {
  x += (step + 1) * 0x9E3779B97F4A7C15UL;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9UL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBUL;
  return x ^ (x >> 31);
}

// Not the built-in, which some drivers call instead of inlining.
#define FPVIZ_ROTATE(x, n) ((x) << (n) | (x) >> (64 - (n)))

typedef ulong __attribute__((may_alias, aligned(4))) fpviz_word;

static void fpviz_seed(__private uint *memory, ulong first, ulong second) {
  __private fpviz_word *state = (__private fpviz_word *)memory;
  state[0] = first;
  state[1] = second;
}

static ulong fpviz_draws(__private uint *memory) {
  __private fpviz_word *state = (__private fpviz_word *)memory;
  ulong first = state[0], second = state[1], mixed = first ^ second;
  state[0] = FPVIZ_ROTATE(first, 24) ^ mixed ^ (mixed << 16);
  state[1] = FPVIZ_ROTATE(mixed, 37);
  return first + second;
}
