// Functions that compare two double-doubles.

static dd dd_fdim(dd x, dd y) {
  return dd_select(dd_less_equal(x, y), dd_from_double(0.0), dd_sub(x, y));
}

static dd dd_maxmag(dd x, dd y) {
  dd x_size = dd_fabs(x), y_size = dd_fabs(y);
  return dd_less(y_size, x_size) ? x : dd_less(x_size, y_size) ? y : dd_fmax(x, y);
}

static dd dd_minmag(dd x, dd y) {
  dd x_size = dd_fabs(x), y_size = dd_fabs(y);
  return dd_less(x_size, y_size) ? x : dd_less(y_size, x_size) ? y : dd_fmin(x, y);
}
