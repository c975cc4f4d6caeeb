// What the OpenCL loader calls, and the order in which the program sees platforms.
#include "layer.h"

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

cl_icd_dispatch next;
static cl_icd_dispatch layer;

// 0 for the program's own driver. Those that fpviz adds follow, in the order of its list.
static size_t place_of(cl_platform_id platform) {
  Dl_info library;
  if (!dladdr((*(cl_icd_dispatch **)platform)->clGetPlatformInfo, &library)) return 0;
  const char *added = setting("ADDED"), *found = strstr(added, library.dli_fname);
  return found ? 1 + (size_t)(found - added) : 0;
}

// A program that takes the first platform must get the one that it gets without fpviz.
static cl_int get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *found) {
  cl_int error = next.clGetPlatformIDs(room, platforms, found);
  cl_platform_id all[64];
  cl_uint count;
  if (error || !platforms || next.clGetPlatformIDs(COUNT(all), all, &count) || count > COUNT(all))
    return error;
  for (cl_uint i = 1; i < count; i++)
    for (cl_uint j = i; j && place_of(all[j - 1]) > place_of(all[j]); j--) {
      cl_platform_id earlier = all[j - 1];
      all[j - 1] = all[j];
      all[j] = earlier;
    }
  memcpy(platforms, all, (room < count ? room : count) * sizeof *all);
  return CL_SUCCESS;
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value && room < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (size) *size = sizeof version;
  return CL_SUCCESS;
}

EXPORTED cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *below, cl_uint *own_count,
                            const cl_icd_dispatch **own) {
  if (next.clGetPlatformIDs) return CL_INVALID_VALUE;  // A second loader in the same process.
  size_t size = count * sizeof(void *) < sizeof next ? count * sizeof(void *) : sizeof next;
  memcpy(&next, below, size);
  layer = next;
  layer.clGetPlatformIDs = get_platforms;
  hook_tracking(&layer);
  hook_launches(&layer);
  *own_count = size / sizeof(void *);
  *own = &layer;
  return CL_SUCCESS;
}
