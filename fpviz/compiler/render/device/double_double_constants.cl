// Constants that the double-double functions share.

static dd dd_one(void) { return dd_make(1.0, 0.0); }
static dd dd_nan(void) { return dd_make(NAN, 0.0); }
static dd dd_pi(void) { return dd_make(0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53); }
static dd dd_ln2(void) { return dd_make(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56); }
static dd dd_ln10(void) { return dd_make(0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53); }
