// Reports from a kernel to the host. runtime/job.py has the layout of the status buffer.

// Only the first fault of a launch is kept.
static void fpviz_report_item(__global uint *status, uint check, ulong offset, uint x, uint y, uint z) {
  if (check != 0 && status[0] == 0 && atomic_cmpxchg(status, 0u, check) == 0) {
    status[1] = (uint)offset;
    status[2] = (uint)(offset >> 32);
    status[3] = x;
    status[4] = y;
    status[5] = z;
  }
}

static void fpviz_report(__global uint *status, uint check, ulong offset) {
  fpviz_report_item(status, check, offset, 0, 0, 0);
}

static void fpviz_unusual(__global uint *status, bool happened) {
  if (happened && status[8] == 0) atomic_or(status + 8, 1u);
}

// Of the items that did little work, one in 64 speaks for the rest.
static void fpviz_report_counts(__global uint *status, uint trips, uint work, uint item) {
  if (trips > status[6]) atomic_max(status + 6, trips);
  if (work > 4096 || (item * 0x9E3779B9u) >> 26 == 0) atomic_max(status + 7, work);
}

// Once one work-item has run out of fuel, the others need not burn theirs.
static bool fpviz_spent(__global uint *status, uint trips, uint fuel) {
  if ((trips & 255) != 0) return false;
  return trips > fuel || *(volatile __global uint *)status != 0;
}

// A mark that names another check. The first is kept.
static void fpviz_mark_pair(__global uint *status, uint other, uint check) {
  if (other != 0 && status[8 + check] == 0) atomic_cmpxchg(status + 8 + check, 0u, other);
}

static void fpviz_mark_sum(__global uint *status, bool happened, uint amount, uint check) {
  if (happened) atomic_add(status + 8 + check, amount | 1u);
}

static void fpviz_mark(__global uint *status, bool happened, uint check) {
  if (happened && status[8 + check] == 0) atomic_or(status + 8 + check, 1u);
}
