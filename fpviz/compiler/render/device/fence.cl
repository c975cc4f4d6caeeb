// A fence for the whole device. OpenCL 1.2's own orders memory only within a work-group.
static void fpviz_device_fence(void) {
  mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#if defined(__NV_CL_C_VERSION)
  asm volatile("membar.gl;" ::: "memory");
#elif defined(__clang__)
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}
