// Each row of `results` has one trial's bits for each work-item. soundness.py knows the answers.
#pragma OPENCL FP_CONTRACT OFF
#define PUT(bits) results[ITEMS * row++ + item] = (bits)

// `c` is minus the rounded product, and `special` holds an infinity and a negative zero.
#define TRIALS(real, bits_of, two_sum, two_product, numbers)                                       \
  {                                                                                                \
    real a = numbers[item], b = numbers[ITEMS + item], c = numbers[2 * ITEMS + item];              \
    real large = numbers[3 * ITEMS + item], same = numbers[4 * ITEMS + item];                      \
    __global const real *special = numbers + 5 * ITEMS;                                            \
    PUT(bits_of(same * b + c));                                                                    \
    PUT(bits_of(fma(a, b, c)));                                                                    \
    PUT(bits_of((a + large) - large));                                                             \
    PUT(bits_of(two_sum(a, large).lo));                                                            \
    PUT(bits_of(two_product(a, large).lo));                                                        \
    PUT(special[0] - special[0] != 0);                                                             \
    PUT(bits_of(special[1] + 0));                                                                  \
  }

__kernel void trials(__global ulong *results, __global const float *floats,
                     __global const ulong *words, __global uint *count
#ifdef HAS_DOUBLE
                     , __global const double *doubles
#endif
) {
  __local ulong posted[ITEMS];
  int item = get_local_id(0), row = 0;
  ulong word = words[item];
  posted[item] = word;
  barrier(CLK_LOCAL_MEM_FENCE);
  PUT(posted[ITEMS - 1 - item]);
  PUT((word ^ word >> 31) * 0x9E3779B97F4A7C15UL);
  atomic_add(count, (uint)item);
  ushort narrow;
  vstore_half(floats[item], 0, (__private half *)&narrow);
  PUT(narrow);
  TRIALS(float, as_uint, ff_two_sum, ff_two_product, floats)
#ifdef HAS_DOUBLE
  TRIALS(double, as_ulong, dd_two_sum, dd_two_product, doubles)
  double a = doubles[item], b = doubles[ITEMS + item];
  PUT(as_ulong(a / b));
  PUT(as_ulong(sqrt(a)));
  PUT(as_ulong(a * 0x1p-1040));
  PUT(as_uint((float)a));
#endif
}
