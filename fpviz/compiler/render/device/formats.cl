// Rounding to any format in any way. `mode` and `overflow` are numbered as in compiler/ir/formats.py.

static double fpviz_power_of_two(int exponent) { return as_double((long)(1023 + exponent) << 52); }

// The low part of `exact` breaks ties and tells an inexact result from an exact one, so nothing is
// rounded twice. Stochastic rounding adds `bits` random bits below the last place, and truncates.
static double fpviz_to_format(dd exact, uint draw, int precision, int smallest_exponent,
                              double largest, uint overflow, uint mode, uint bits) {
  bool negative = as_long(exact.hi) < 0;
  double size = fabs(exact.hi), low = negative ? dd_minus(exact.lo) : exact.lo;
  int exponent = (int)((as_long(size) - (low < 0.0)) >> 52) - 1023;
  exponent = exponent < smallest_exponent ? smallest_exponent : exponent > 1023 ? 1023 : exponent;
  double inverse = fpviz_power_of_two(1 - exponent), places = fpviz_power_of_two(precision - 2);
  double steps = size * inverse * places, whole = floor(steps);
  whole -= (whole == steps) & (low < 0.0) ? 1.0 : 0.0;
  double part = steps - whole;
  bool inexact = (part != 0.0) | (low != 0.0);
  bool odd = floor(0.5 * whole) != 0.5 * whole;
  bool outward = mode == 1 ? !negative : mode == 2 ? negative : mode == 5 ? draw >> 31 != 0 : false;
  bool directed = (mode == 1) | (mode == 2) | (mode == 3);
  uint noise = draw & (0xFFFFFFFFu << (32 - bits));
  bool away = directed | (mode == 5) ? inexact & outward
              : mode == 4 ? (part - 1.0) + low * inverse * places + noise * 0x1p-32 >= 0.0
              : (part > 0.5) | ((part == 0.5) & ((low > 0.0) | ((low == 0.0) & odd)));
  double count = whole + (away ? 1.0 : 0.0), unit = fpviz_power_of_two(1 - precision);
  // One place is twice as long above the binade, and half as long below it.
  double up = count == 4.0 * places ? 2.0 : 1.0;
  double down = (count == 2.0 * places) & (exponent > smallest_exponent) ? 0.5 : 1.0;
  bool moves = (mode == 9) & (count != 0.0) & (count * unit * fpviz_power_of_two(exponent) <= largest);
  double rounded = (count + (!moves ? 0.0 : draw >> 31 != 0 ? up : -down)) * unit;
  rounded = size < INFINITY ? rounded * fpviz_power_of_two(exponent) : size;
  bool stops = (overflow == 2) | (directed & !outward & (size < INFINITY));
  rounded = rounded > largest ? (stops ? largest : overflow == 1 ? NAN : INFINITY) : rounded;
  return copysign(rounded, exact.hi);
}

// Monte Carlo arithmetic's inexact(x) (Parker): noise of up to half a unit in place `bits`.
// With `spares_exact`, a number that has no more bits than that stays as it is.
static dd fpviz_inexact(dd x, uint draw, int bits, bool wanted, bool spares_exact) {
  long binade = as_long(x.hi) & 0x7FF0000000000000L;
  bool is_short = (x.lo == 0.0) & ((as_ulong(x.hi) << 11 << bits) == 0);
  bool noisy = wanted & (binade != 0) & (fabs(x.hi) < INFINITY) & !(spares_exact & is_short);
  double noise = ((int)draw + 0.5) * 0x1p-32 * fpviz_power_of_two(1 - bits) * as_double(binade);
  return dd_select(noisy, dd_add(x, dd_from_double(noise)), x);
}
