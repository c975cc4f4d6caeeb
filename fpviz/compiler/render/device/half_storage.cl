// Halves as bits, for kernels that only store them: those run on devices without cl_khr_fp16.

static float fpviz_from_half(ushort bits) { return vload_half(0, (__private const half *)&bits); }
