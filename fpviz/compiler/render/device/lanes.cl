// Intel's CPU runtime vectorises a subroutine as if every argument differed between work-items, and
// so reaches memory a lane at a time. With FPVIZ_LANES, these tell it what it cannot see.

// For a constant or a kernel's parameter, which even a lane that sits the call out has.
static ulong fpviz_uniform(ulong number) {
#ifdef FPVIZ_LANES
  return sub_group_broadcast(number, 0);
#else
  return number;
#endif
}

// For a number that the work-items which make the call agree on.
static uint fpviz_agreed(uint number) {
#ifdef FPVIZ_LANES
  return sub_group_reduce_max(number);
#else
  return number;
#endif
}

// Where it cannot vectorise a kernel, it emulates sub-groups, and then takes every lane into a branch
// that uses one. None of this can be used then.
static bool fpviz_has_no_lanes(void) {
#ifdef FPVIZ_LANES
  uint even = 0;
  if (get_sub_group_local_id() % 2 == 0) even = sub_group_reduce_add(1u);
  return sub_group_reduce_max(even) != (get_sub_group_size() + 1) / 2;
#else
  return false;
#endif
}

static uint fpviz_lane(void) {
#ifdef FPVIZ_LANES
  return get_sub_group_local_id();
#else
  return 0;
#endif
}
