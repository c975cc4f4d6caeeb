// Finds two accesses to one cell that nothing puts in order. compiler/passes/checks/races.py calls these.
//
// A cell has two stamps, for its last write and for its reads since. From its lowest bit up, a
// stamp holds the work-item (30 bits), the barriers that it had passed (13), the access (10), a
// digest of the value written (8), the span (2), and whether the write changed nothing (1).
// The span says how far apart the accesses that share the stamp are: in one work-item (0), one
// sub-group (1), one work-group (2), or several (3).
// In place of a digest, a read's stamp has the access of the last other reader, if that fits.

#ifdef cl_intel_vec_len_hint
#define FPVIZ_SHARED __global
#else
#define FPVIZ_SHARED volatile __global
#endif
#define FPVIZ_ITEM(stamp) ((uint)(stamp) & 0x3FFFFFFFu)
#define FPVIZ_TIME(stamp) ((uint)((stamp) >> 30) & 0x1FFFu)
#define FPVIZ_ACCESS(stamp) ((uint)((stamp) >> 43) & 0x3FFu)
#define FPVIZ_DIGEST(stamp) ((uint)((stamp) >> 53) & 0xFFu)
#define FPVIZ_SPAN(stamp) ((uint)((stamp) >> 61) & 3u)
#define FPVIZ_SILENT 0x8000000000000000UL

// The span of two accesses if nothing orders them, and else 0. `group` has the first work-item of
// this one's group and their count, `lanes` the same of its sub-group, and `rules` the bits of the
// time that count a sub-group's barriers, then whether its lanes keep step and the memory is local.
static uint fpviz_unordered(ulong other, ulong mine, ulong group, ulong lanes, uint rules) {
  uint item = FPVIZ_ITEM(other), inner = rules & 0xFFu, time = FPVIZ_TIME(mine);
  bool in_group = item - (uint)group < (uint)(group >> 32);
  bool in_lanes = item - (uint)lanes < (uint)(lanes >> 32);
  uint apart = item == FPVIZ_ITEM(mine) ? 0u : !in_group ? 3u : in_lanes ? 1u : 2u;
  uint span = max(apart, FPVIZ_SPAN(other)), passed = FPVIZ_TIME(other) ^ time;
  // A count that has reached its end tells nothing more.
  bool same_phase = ((passed & ~inner) == 0) & ((time | inner) != 0x1FFFu);
  bool same_step = same_phase & (passed == 0) & ((time & inner) != inner) & !(rules & 0x100u);
  bool stale = (other == 0) | (!in_group & ((rules & 0x200u) != 0));
  bool open = (span == 3) | ((span == 2) & same_phase) | ((span == 1) & same_step);
  return open & !stale ? span : 0u;
}

// The access by which a work-item other than this one read the cell.
static uint fpviz_other_reader(ulong read, ulong mine) {
  bool is_own = (FPVIZ_ITEM(read) == FPVIZ_ITEM(mine)) & (FPVIZ_DIGEST(read) != 0);
  return is_own ? FPVIZ_DIGEST(read) : FPVIZ_ACCESS(read);
}

// Both return the number of an access that this one races with, or 0. `again` is the same cell, but
// no driver can know that.
static uint fpviz_stamp_read(__global uint *stamps, bool wanted, ulong cell, ulong mine,
                             ulong group, ulong lanes, uint rules, ulong again) {
  if (!wanted) return 0;
  FPVIZ_SHARED ulong *pair = (FPVIZ_SHARED ulong *)stamps + 2 * cell;
  ulong written = pair[0], read = pair[1];
  ulong span = fpviz_unordered(read, mine, group, lanes, rules);
  ulong other = fpviz_other_reader(read, mine);
  if (FPVIZ_SPAN(read) != 3) pair[1] = mine | span << 61 | (other < 256 ? other << 53 : 0UL);
  // Of work-items that keep step, one has left its stamp, and must not seem to have been alone.
  ulong last = ((FPVIZ_SHARED ulong *)stamps)[2 * again + 1];
  if ((FPVIZ_SPAN(last) == 0) & (FPVIZ_ITEM(last) != FPVIZ_ITEM(mine)))
    pair[1] = mine | (ulong)fpviz_unordered(last, mine, group, lanes, rules) << 61;
  bool races = fpviz_unordered(written, mine, group, lanes, rules) && written < FPVIZ_SILENT;
  return races ? FPVIZ_ACCESS(written) : 0u;
}

// A digest of 0 is an atomic update's.
static uint fpviz_stamp_write(__global uint *stamps, bool wanted, ulong cell, ulong mine,
                              ulong group, ulong lanes, uint rules, bool changes, ulong again) {
  if (!wanted) return 0;
  FPVIZ_SHARED ulong *pair = (FPVIZ_SHARED ulong *)stamps + 2 * cell;
  ulong written = pair[0], read = pair[1];
  ulong span = fpviz_unordered(written, mine, group, lanes, rules);
  bool agrees = FPVIZ_DIGEST(written) == FPVIZ_DIGEST(mine), plain = FPVIZ_DIGEST(mine) != 0;
  bool repeats = (span != 0) & agrees & plain;
  uint rival = changes & !repeats && fpviz_unordered(read, mine, group, lanes, rules)
                   ? fpviz_other_reader(read, mine) : 0u;
  rival = (span != 0) & !agrees ? FPVIZ_ACCESS(written) : rival;
  // A write that changes nothing must not hide an earlier one that did.
  if (!changes & (span == 0) & (written != 0) & (written < FPVIZ_SILENT)) return rival;
  pair[0] = mine | span << 61 | (repeats | !changes ? FPVIZ_SILENT : 0UL);
  // Work-items that keep step have all just seen the cell as it was. Now they see who came last.
  ulong last = ((FPVIZ_SHARED ulong *)stamps)[2 * again];
  if (FPVIZ_ITEM(last) == FPVIZ_ITEM(mine) || !fpviz_unordered(last, mine, group, lanes, rules))
    return rival;
  if (FPVIZ_DIGEST(last) != FPVIZ_DIGEST(mine)) return FPVIZ_ACCESS(last);
  if (plain) pair[0] = last | FPVIZ_SILENT;
  return rival;
}

// From 1 to 255.
static ulong fpviz_digest(ulong bits) {
  uint mixed = ((uint)(bits >> 32) * 0x9E3779B1u + (uint)bits) * 0x85EBCA6Bu;
  return (ulong)max((mixed ^ mixed >> 15) * 0xC2B2AE35u >> 24, 1u) << 53;
}
