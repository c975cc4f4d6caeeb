// A stand-in for libcuda.so.1, which NVIDIA's own bindings load. It runs PTX on the CPU, and holds
// its caller to the limits and the rules of CUDA's driver API.
//
// No GPU has its compute capability, 8.5, so NVRTC's PTX is what it gets. STAND_IN_CAPABILITY,
// STAND_IN_VERSION and STAND_IN_GPUS change what it claims to be.

#include <cstdio>
#include <ctime>

#include "ptx.h"
#include "arithmetic.h"
#include "block.h"

namespace {

const int INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201,
          NO_BINARY_FOR_GPU = 209, INVALID_PTX = 218, NOT_FOUND = 500, OUT_OF_RESOURCES = 701;
const Bits MEMORY = 1ULL << 32, MOST_SHARED = 101376;

struct Allocation {
  Bits size;
  intptr_t context;
};

struct Kernel {
  const Function *function;
  intptr_t context;
  Bits most_dynamic;
};

std::map<Bits, Allocation> allocations;
std::vector<intptr_t> contexts{0};  // The last is current.
Failure fatal{0, ""};               // After a kernel's fault, every call gives it.

int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

// As if a long kernel took 128 registers.
int most_threads(const Function &f) { return f.most_threads ? f.most_threads : f.code.size() > 300 ? 512 : 1024; }

int state() { return fatal.code ? fatal.code : contexts.back() ? 0 : INVALID_CONTEXT; }

int state(Bits address, Bits size) { return state() ? state() : is_allocated(address, size) ? 0 : INVALID_VALUE; }

int copy(void *to, const void *from, size_t size, int status) {
  if (!status) memmove(to, from, size);
  return status;
}

int cuInit(unsigned) { return setting("STAND_IN_GPUS", 1) ? 0 : NO_DEVICE; }
int cuDriverGetVersion(int *version) { return *version = setting("STAND_IN_VERSION", 13000), 0; }
int cuDeviceGetCount(int *count) { return *count = setting("STAND_IN_GPUS", 1), 0; }
int cuDeviceGet(int *device, int number) { return *device = number, 0; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Stand-in"), 0; }
int cuDeviceTotalMem(size_t *bytes, int) { return *bytes = MEMORY, 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  int capability = setting("STAND_IN_CAPABILITY", 85);
  std::map<int, int> known = {{1, 1024}, {16, 2}, {33, 0x17 + device}, {34, 0}, {50, 0},
                              {75, capability / 10}, {76, capability % 10}, {97, MOST_SHARED}};
  return known.count(which) ? (*value = known[which], 0) : INVALID_VALUE;
}

int cuGetErrorString(int code, const char **text) {
  return *text = code == fatal.code ? fatal.why.c_str() : "refused by the stand-in", 0;
}

int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { return *context = device + 1, 0; }
int cuCtxSetCurrent(intptr_t context) { return contexts.back() = context, 0; }
int cuCtxPushCurrent(intptr_t context) { return contexts.push_back(context), 0; }
int cuCtxPopCurrent(intptr_t *context) { return *context = contexts.back(), contexts.pop_back(), 0; }
int cuStreamSynchronize(void *) { return state(); }

int cuMemAlloc(Bits *address, size_t size) {
  if (state() || !size || size > MEMORY) return state() ? state() : size ? OUT_OF_MEMORY : INVALID_VALUE;
  return *address = allocate(size), 0;
}

int cuMemFree(Bits address) {
  if (int status = state(address, 1)) return status;
  return allocations.erase(address), free((void *)address), 0;
}

int cuMemsetD8(Bits address, unsigned char byte, size_t size) {
  if (int status = state(address, size)) return status;
  return memset((void *)address, byte, size), 0;
}

int cuMemcpyHtoD(Bits to, void *from, size_t size) { return copy((void *)to, from, size, state(to, size)); }
int cuMemcpyDtoH(void *to, Bits from, size_t size) { return copy(to, (void *)from, size, state(from, size)); }
int cuMemcpyDtoD(Bits to, Bits from, size_t size) {
  return copy((void *)to, (void *)from, size, state(to, size) ? state(to, size) : state(from, size));
}

int cuModuleLoadData(Module **module, const char *image) {
  if (state()) return state();
  if (!strncmp(image, "\177ELF", 4)) return NO_BINARY_FOR_GPU;
  Reader(image, *(*module = new Module));
  for (auto &each : (*module)->functions)
    if (each.second.shared_bytes > DYNAMIC_START) return INVALID_PTX;
  return 0;
}

int cuModuleUnload(Module *module) { return delete module, 0; }

int cuModuleGetFunction(Kernel **kernel, Module *module, const char *name) {
  if (!module->functions.count(name)) return NOT_FOUND;
  const Function &function = module->functions[name];
  return *kernel = new Kernel{&function, contexts.back(), DYNAMIC_START - function.shared_bytes}, state();
}

int cuModuleGetGlobal(Bits *address, size_t *size, Module *module, const char *name) {
  if (!module->variables.count(name)) return NOT_FOUND;
  return *address = module->variables[name].start, *size = module->variables[name].size, state();
}

int cuFuncGetAttribute(int *value, int which, Kernel *kernel) {
  if (which > 1) return INVALID_VALUE;
  return *value = which ? kernel->function->shared_bytes : most_threads(*kernel->function), state();
}

int cuFuncSetAttribute(Kernel *kernel, int which, int value) {
  if (which != 8 || value + kernel->function->shared_bytes > MOST_SHARED) return INVALID_VALUE;
  return kernel->most_dynamic = value, state();
}

// A fault shows only in a later call, as on a GPU.
int cuLaunchKernel(Kernel *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned x, unsigned y,
                   unsigned z, unsigned shared, void *, void **arguments, void **) {
  if (state() || kernel->context != contexts.back()) return state() ? state() : INVALID_CONTEXT;
  bool fits = gx && gy && gz && gx < 1u << 31 && gy < 65536 && gz < 65536 && z <= 64;
  if (!fits || !(x * y * z) || x * y * z > 1024 || shared > kernel->most_dynamic) return INVALID_VALUE;
  if (int(x * y * z) > most_threads(*kernel->function)) return OUT_OF_RESOURCES;
  unsigned size[] = {x, y, z}, grid[] = {gx, gy, gz};
  try {
    Block block(*kernel->function, x * y * z, shared);
    // From the last block to the first, since a GPU promises no order.
    for (Bits n = Bits(gx) * gy * gz; n--;) {
      unsigned index[] = {unsigned(n % gx), unsigned(n / gx % gy), unsigned(n / gx / gy)};
      block.run(size, index, grid, arguments);
    }
  } catch (const Failure &failure) {
    fatal = failure;
  }
  return 0;
}

int cuEventCreate(double **event, unsigned) { return *event = new double(NAN), state(); }
int cuEventDestroy(double *event) { return delete event, 0; }
int cuEventSynchronize(double *) { return state(); }
int cuEventRecord(double *event, void *) { return *event = 1e3 * clock() / CLOCKS_PER_SEC, 0; }
int cuEventElapsedTime(float *milliseconds, double *start, double *end) {
  return *milliseconds = *end - *start, state();
}

}  // namespace

Bits allocate(Bits size) {
  Bits address = Bits(memset(aligned_alloc(256, (size + 256) & -256), 0x5A, size));
  allocations[address] = {size, contexts.back()};
  return address;
}

bool is_allocated(Bits address, Bits size) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return false;
  auto &[start, found] = *--after;
  return address - start + size <= found.size && found.context == contexts.back();
}

extern "C" int exported_init(unsigned flags) __asm__("cuInit");
int exported_init(unsigned flags) { return cuInit(flags); }

// NVRTC asks this for the driver's cache.
extern "C" int cuGetExportTable(void **table, void *) { return *table = nullptr, NOT_FOUND; }

extern "C" int cuGetProcAddress_v2(const char *name, void **function, int, Bits, int *) {
#define OFFER(offered) if (!strcmp(name, #offered)) return *function = (void *)offered, 0;
  OFFER(cuInit) OFFER(cuDriverGetVersion) OFFER(cuDeviceGetCount) OFFER(cuDeviceGet)
  OFFER(cuDeviceGetName) OFFER(cuDeviceTotalMem) OFFER(cuDeviceGetAttribute) OFFER(cuGetErrorString)
  OFFER(cuDevicePrimaryCtxRetain) OFFER(cuCtxSetCurrent) OFFER(cuCtxPushCurrent)
  OFFER(cuCtxPopCurrent) OFFER(cuStreamSynchronize) OFFER(cuMemAlloc) OFFER(cuMemFree)
  OFFER(cuMemsetD8) OFFER(cuMemcpyHtoD) OFFER(cuMemcpyDtoH) OFFER(cuMemcpyDtoD)
  OFFER(cuModuleLoadData) OFFER(cuModuleUnload) OFFER(cuModuleGetFunction) OFFER(cuModuleGetGlobal)
  OFFER(cuFuncGetAttribute) OFFER(cuFuncSetAttribute) OFFER(cuLaunchKernel) OFFER(cuEventCreate)
  OFFER(cuEventDestroy) OFFER(cuEventSynchronize) OFFER(cuEventRecord) OFFER(cuEventElapsedTime)
  return *function = nullptr, NOT_FOUND;
}
