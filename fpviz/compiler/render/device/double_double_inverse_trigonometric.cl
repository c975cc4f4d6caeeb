// Inverse sine, cosine and tangent in double-double.

// atan(k / 8)
__constant dd dd_atan_of_eighths[] = {
  {0x0p+0, 0x0p+0},
  {0x1.fd5ba9aac2f6ep-4, -0x1.cd37686760c17p-59},
  {0x1.f5b75f92c80ddp-3, 0x1.8ab6e3cf7afbdp-57},
  {0x1.6f61941e4def1p-2, -0x1.c63aae6f6e918p-56},
  {0x1.dac670561bb4fp-2, 0x1.a2b7f222f65e2p-56},
  {0x1.1e00babdefeb4p-1, -0x1.928df287a668fp-58},
  {0x1.4978fa3269ee1p-1, 0x1.2419a87f2a458p-56},
  {0x1.700a7c5784634p-1, -0x1.8c34d25aadef6p-56},
  {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55},
};

// atan(x) = atan(c) + atan((x - c) / (1 + x c)) for 0 <= x <= 1, with c the nearest eighth.
static dd dd_atan_reduced(dd x) {
  int k = (int)rint(8.0 * x.hi);
  dd near = dd_from_double(0.125 * k);
  dd rest = dd_raw_div(dd_raw_add(x, dd_neg(near)), dd_raw_add(dd_one(), dd_raw_mul(x, near)));
  dd series = dd_odd_series(dd_neg(dd_raw_mul(rest, rest)), EITHER(7, 3), EITHER(14, 7));
  return dd_raw_add(dd_atan_of_eighths[k], dd_raw_mul(rest, series));
}

// The angle of the point (x, y). Unfolding it in the result's own unit keeps quarters exact.
__attribute__((noinline))
static dd dd_angle(dd y, dd x, bool in_half_turns) {
  if (isnan(x.hi) || isnan(y.hi)) return dd_nan();
  dd run = dd_fabs(x), rise = dd_fabs(y);
  bool steep = dd_less(run, rise);
  dd slope = dd_div(dd_select(steep, run, rise), dd_select(steep, rise, run));
  if (isnan(slope.hi)) slope = dd_from_double(rise.hi == 0.0 ? 0.0 : 1.0);  // 0 / 0 or inf / inf
  dd angle = dd_atan_reduced(slope);
  if (in_half_turns) angle = dd_div(angle, dd_pi());
  dd half_turn = in_half_turns ? dd_one() : dd_pi();
  if (steep) angle = dd_raw_add(dd_scale(half_turn, 0.5), dd_neg(angle));
  if (signbit(x.hi)) angle = dd_raw_add(half_turn, dd_neg(angle));
  return dd_copysign(angle, y);
}

// sqrt(1 - x^2), factored so that nothing cancels near 1.
static dd dd_other_leg(dd x) {
  return dd_sqrt(dd_raw_mul(dd_raw_add(dd_one(), dd_neg(x)), dd_raw_add(dd_one(), x)));
}

static dd dd_atan2(dd y, dd x) { return dd_angle(y, x, false); }
static dd dd_atan(dd x) { return dd_angle(x, dd_one(), false); }
static dd dd_asin(dd x) { return dd_angle(x, dd_other_leg(x), false); }
static dd dd_acos(dd x) { return dd_angle(dd_other_leg(x), x, false); }

static dd dd_atan2pi(dd y, dd x) { return dd_angle(y, x, true); }
static dd dd_atanpi(dd x) { return dd_angle(x, dd_one(), true); }
static dd dd_asinpi(dd x) { return dd_angle(x, dd_other_leg(x), true); }
static dd dd_acospi(dd x) { return dd_angle(dd_other_leg(x), x, true); }
