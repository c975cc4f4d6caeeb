// What a trial run records. compiler/passes/checks/survey.py has the layout of the tallies.

// Keeps the furthest byte of an access, and says whether the access may go ahead.
static bool fpviz_reach(uint *tally, uint slot, bool guard, ulong offset, ulong width, ulong size) {
  if (!guard) return false;
  uint end = (long)offset < 0 ? 0xffffffffu : (uint)min(offset + width, 0xfffffffeUL);
  tally[slot] = max(tally[slot], end);
  return (long)offset >= 0 && offset + width <= size;
}

// Keeps, for each cell of a buffer, the highest and the lowest of its users, and whether one wrote.
static void fpviz_claim(__global uint *cells, bool touched, ulong cell, uint user, bool writes) {
  if (!touched) return;
  __global uint *claim = cells + 3 * cell;
  if (claim[0] < user) atomic_max(claim, user);
  if (claim[1] < ~user) atomic_max(claim + 1, ~user);
  if (writes) claim[2] = 1;
}

// All work-items draw on one store of fuel, 64 trips at a time.
static bool fpviz_exhausted(__global uint *status, uint trips, uint fuel) {
  return (trips & 63) == 0 && atomic_add(status + 6, 64u) >= fuel;
}

static void fpviz_gather(__global uint *status, uint slot, uint tally, bool is_count) {
  if (is_count && tally != 0) atomic_add(status + 9 + slot, tally);
  if (!is_count && tally > status[9 + slot]) atomic_max(status + 9 + slot, tally);
}
