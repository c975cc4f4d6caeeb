// Keeps what OpenCL will not tell at a launch: arguments, allocations, and what programs came from.
#include "layer.h"

#include <search.h>

pthread_mutex_t tables = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static unsigned long numbered;
static int unset_events;

static int by_address(const void *left, const void *right) {
  const Known *a = left, *b = right;
  return (a->address >= b->address + b->size) - (b->address >= a->address + a->size);
}

static Known *overlapping(const void *address, size_t size) {
  Known **node = tfind(&(Known){(uintptr_t)address, size}, &tree, by_address);
  return node ? *node : NULL;
}

Known *find(const void *address) {
  return (uintptr_t)address == UINTPTR_MAX ? NULL : overlapping(address, 1);
}

Bytes copy_of(const void *data, size_t size) {
  return (Bytes){data ? memcpy(calloc(size + 1, 1), data, size) : NULL, size};
}

void free_contents(Known *known) {
  for (size_t i = 0; i < known->piece_count; i++) {
    free(known->pieces[i].contents.data);
    free(known->pieces[i].name);
  }
  for (size_t i = 0; i < known->argument_count; i++) free(known->arguments[i].data);
  free(known->pieces);
  free(known->arguments);
  free(known->options);
}

static void drop(const void *address, size_t size) {
  for (Known *old; (old = overlapping(address, size));) {
    tdelete(old, &tree, by_address);
    free_contents(old);
    free(old);
  }
}

// Whatever was at that address is gone, though its release was not seen. Hold `tables`.
static Known *enter(const void *address, size_t size, int kind) {
  drop(address, size);
  Known *known = calloc(1, sizeof *known);
  *known = (Known){(uintptr_t)address, size, kind, numbered++};
  tsearch(known, &tree, by_address);
  return known;
}

#define LOCKED(statement)          \
  do {                             \
    pthread_mutex_lock(&tables);   \
    statement;                     \
    pthread_mutex_unlock(&tables); \
  } while (0)

static void forget(const void *address) { LOCKED(drop(address, 1)); }

static void *remember(void *address, size_t size, int kind, cl_context context) {
  if (address) LOCKED(enter(address, size, kind)->context = context);
  return address;
}

void *extension(cl_context context, const char *name) {
  size_t size = 0;
  next.clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size);
  cl_device_id *devices = calloc(size + sizeof *devices, 1);
  cl_platform_id platform = NULL;
  if (!next.clGetContextInfo(context, CL_CONTEXT_DEVICES, size, devices, NULL))
    next.clGetDeviceInfo(devices[0], CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  free(devices);
  return next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

#define EXTENSION(context, name) ((name##_fn)extension(context, #name))

// Buffers, images and samplers

static void on_destruction(cl_mem memory, void *unused) { forget(memory); }

static cl_mem memory_made(cl_mem memory) {
  if (memory) next.clSetMemObjectDestructorCallback(memory, on_destruction, NULL);
  return remember(memory, 1, MEMORY_OBJECT, NULL);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *error) {
  return memory_made(next.clCreateBuffer(context, flags, size, host, error));
}

static cl_mem create_buffer_with(cl_context context, const cl_mem_properties *properties,
                                 cl_mem_flags flags, size_t size, void *host, cl_int *error) {
  return memory_made(
      next.clCreateBufferWithProperties(context, properties, flags, size, host, error));
}

static cl_mem create_buffer_intel(cl_context context, const cl_mem_properties_intel *properties,
                                  cl_mem_flags flags, size_t size, void *host, cl_int *error) {
  return memory_made(EXTENSION(context, clCreateBufferWithPropertiesINTEL)(
      context, properties, flags, size, host, error));
}

static cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                                const void *region, cl_int *error) {
  return memory_made(next.clCreateSubBuffer(parent, flags, type, region, error));
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *error) {
  return memory_made(next.clCreateImage(context, flags, format, shape, host, error));
}

static cl_mem create_image_with(cl_context context, const cl_mem_properties *properties,
                                cl_mem_flags flags, const cl_image_format *format,
                                const cl_image_desc *shape, void *host, cl_int *error) {
  return memory_made(
      next.clCreateImageWithProperties(context, properties, flags, format, shape, host, error));
}

static cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                              size_t width, size_t height, size_t row, void *host, cl_int *error) {
  return memory_made(next.clCreateImage2D(context, flags, format, width, height, row, host, error));
}

static cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                              size_t width, size_t height, size_t depth, size_t row, size_t slice,
                              void *host, cl_int *error) {
  return memory_made(
      next.clCreateImage3D(context, flags, format, width, height, depth, row, slice, host, error));
}

static cl_sampler create_sampler(cl_context context, cl_bool normalised, cl_addressing_mode mode,
                                 cl_filter_mode filter, cl_int *error) {
  return remember(next.clCreateSampler(context, normalised, mode, filter, error), 1, SAMPLER, NULL);
}

static cl_sampler create_sampler_with(cl_context context, const cl_sampler_properties *properties,
                                      cl_int *error) {
  return remember(next.clCreateSamplerWithProperties(context, properties, error), 1, SAMPLER, NULL);
}

static cl_int release_sampler(cl_sampler sampler) {
  cl_uint holders = 0;
  next.clGetSamplerInfo(sampler, CL_SAMPLER_REFERENCE_COUNT, sizeof holders, &holders, NULL);
  if (holders == 1) forget(sampler);
  return next.clReleaseSampler(sampler);
}

// Shared virtual memory, and Intel's unified shared memory

static void *svm_allocate(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint align) {
  return remember(next.clSVMAlloc(context, flags, size, align), size, SVM, context);
}

static void svm_free(cl_context context, void *pointer) {
  forget(pointer);
  next.clSVMFree(context, pointer);
}

static cl_int enqueue_svm_free(cl_command_queue queue, cl_uint count, void **pointers,
                               void (*callback)(cl_command_queue, cl_uint, void **, void *),
                               void *data, cl_uint waits, const cl_event *list, cl_event *event) {
  for (cl_uint i = 0; pointers && !callback && i < count; i++) forget(pointers[i]);
  return next.clEnqueueSVMFree(queue, count, pointers, callback, data, waits, list, event);
}

static void *usm_host(cl_context context, const cl_mem_properties_intel *properties, size_t size,
                      cl_uint align, cl_int *error) {
  clHostMemAllocINTEL_fn allocate = EXTENSION(context, clHostMemAllocINTEL);
  return remember(allocate(context, properties, size, align, error), size, USM, context);
}

static void *usm_device(cl_context context, cl_device_id device,
                        const cl_mem_properties_intel *properties, size_t size, cl_uint align,
                        cl_int *error) {
  clDeviceMemAllocINTEL_fn allocate = EXTENSION(context, clDeviceMemAllocINTEL);
  return remember(allocate(context, device, properties, size, align, error), size, USM, context);
}

static void *usm_shared(cl_context context, cl_device_id device,
                        const cl_mem_properties_intel *properties, size_t size, cl_uint align,
                        cl_int *error) {
  clSharedMemAllocINTEL_fn allocate = EXTENSION(context, clSharedMemAllocINTEL);
  return remember(allocate(context, device, properties, size, align, error), size, USM, context);
}

static cl_int usm_free(cl_context context, void *pointer) {
  forget(pointer);
  return EXTENSION(context, clMemFreeINTEL)(context, pointer);
}

static cl_int usm_blocking_free(cl_context context, void *pointer) {
  forget(pointer);
  return EXTENSION(context, clMemBlockingFreeINTEL)(context, pointer);
}

// Programs

static void add_piece(Known *program, Piece piece) {
  if (!program) return;
  piece.contents = copy_of(piece.contents.data, piece.contents.size);
  piece.name = piece.name ? strdup(piece.name) : NULL;
  program->pieces = realloc(program->pieces, (program->piece_count + 1) * sizeof piece);
  program->pieces[program->piece_count++] = piece;
}

static void add_options(Known *program, const char *more) {
  char *joined;
  const char *old = program ? program->options : NULL;
  if (!program || !more || asprintf(&joined, "%s%s%s", old ? old : "", old ? " " : "", more) < 0)
    return;
  free(program->options);
  program->options = joined;
}

void add_pieces(Known *to, const Known *from) {
  for (size_t i = 0; from && i < from->piece_count; i++) add_piece(to, from->pieces[i]);
  add_options(to, from ? from->options : NULL);
}

static cl_program program_made(cl_program program, int kind, const void *data, size_t size) {
  if (!program) return NULL;
  pthread_mutex_lock(&tables);
  Known *known = enter(program, 1, PROGRAM);
  if (data) add_piece(known, (Piece){kind, {(unsigned char *)data, size}});
  pthread_mutex_unlock(&tables);
  return program;
}

static cl_program from_source(cl_context context, cl_uint count, const char **parts,
                              const size_t *lengths, cl_int *error) {
  cl_program program = next.clCreateProgramWithSource(context, count, parts, lengths, error);
  char *text = NULL;
  size_t size = 0;
  FILE *joined = open_memstream(&text, &size);
  for (cl_uint i = 0; program && i < count; i++)
    fwrite(parts[i], 1, strnlen(parts[i], lengths && lengths[i] ? lengths[i] : SIZE_MAX), joined);
  fclose(joined);
  program_made(program, SOURCE, text, size);
  free(text);
  return program;
}

static cl_program from_module(cl_context context, const void *module, size_t size, cl_int *error) {
  return program_made(next.clCreateProgramWithIL(context, module, size, error), MODULE, module,
                      size);
}

static cl_program from_module_khr(cl_context context, const void *module, size_t size,
                                  cl_int *error) {
  clCreateProgramWithILKHR_fn create = EXTENSION(context, clCreateProgramWithILKHR);
  return program_made(create(context, module, size, error), MODULE, module, size);
}

// A driver's binary is of no use, but SPIR-V and SPIR's bitcode can come this way too.
static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                              const size_t *sizes, const unsigned char **binaries, cl_int *statuses,
                              cl_int *error) {
  cl_program program =
      next.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, error);
  bool portable = program && sizes[0] > 4 && (!memcmp(binaries[0], "\x03\x02\x23\x07", 4) ||
                                              !memcmp(binaries[0], "BC\xc0\xde", 4));
  return program_made(program, MODULE, portable ? binaries[0] : NULL, portable ? sizes[0] : 0);
}

static cl_int set_constant(cl_program program, cl_uint id, size_t size, const void *value) {
  cl_int error = next.clSetProgramSpecializationConstant(program, id, size, value);
  Piece piece = {CONSTANT, {(unsigned char *)value, size}, NULL, id};
  if (!error) LOCKED(add_piece(find(program), piece));
  return error;
}

static void set_options(Known *program, const char *options) {
  if (!program) return;
  free(program->options);
  program->options = options ? strdup(options) : NULL;
}

typedef void (*Notify)(cl_program, void *);

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, Notify notify, void *data) {
  LOCKED(set_options(find(program), options));
  return next.clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int compile(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, cl_uint header_count, const cl_program *headers,
                      const char **names, Notify notify, void *data) {
  pthread_mutex_lock(&tables);
  set_options(find(program), options);
  for (cl_uint i = 0; headers && names && i < header_count; i++) {
    Known *header = find(headers[i]);
    if (header && header->piece_count && names[i])
      add_piece(find(program), (Piece){HEADER, header->pieces[0].contents, (char *)names[i]});
  }
  pthread_mutex_unlock(&tables);
  return next.clCompileProgram(program, count, devices, options, header_count, headers, names,
                               notify, data);
}

static cl_program link_programs(cl_context context, cl_uint count, const cl_device_id *devices,
                                const char *options, cl_uint input_count, const cl_program *inputs,
                                Notify notify, void *data, cl_int *error) {
  cl_program program = next.clLinkProgram(context, count, devices, options, input_count, inputs,
                                          notify, data, error);
  if (!program) return NULL;
  pthread_mutex_lock(&tables);
  Known *linked = enter(program, 1, PROGRAM);
  for (cl_uint i = 0; i < input_count; i++) add_pieces(linked, find(inputs[i]));
  add_options(linked, options);
  pthread_mutex_unlock(&tables);
  return program;
}

// Arguments. All are set before a launch, so an older kernel's at the same address do no harm.

static void set_value(Known *kernel, size_t index, const void *value, size_t size) {
  if (index >= kernel->argument_count) {
    kernel->arguments = realloc(kernel->arguments, (index + 1) * sizeof(Bytes));
    while (kernel->argument_count <= index) kernel->arguments[kernel->argument_count++] = (Bytes){};
  }
  free(kernel->arguments[index].data);
  kernel->arguments[index] = copy_of(value, size);
}

void copy_arguments(Known *to, const Known *from) {
  for (size_t i = 0; from && i < from->argument_count; i++)
    set_value(to, i, from->arguments[i].data, from->arguments[i].size);
}

static cl_int argument_set(cl_int error, cl_kernel kernel, cl_uint index, const void *value,
                           size_t size) {
  if (error) return error;
  pthread_mutex_lock(&tables);
  Known *known = find(kernel);
  set_value(known && known->kind == KERNEL ? known : enter(kernel, 1, KERNEL), index, value, size);
  pthread_mutex_unlock(&tables);
  return CL_SUCCESS;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  return argument_set(next.clSetKernelArg(kernel, index, size, value), kernel, index, value, size);
}

static cl_int set_svm_argument(cl_kernel kernel, cl_uint index, const void *pointer) {
  cl_int error = next.clSetKernelArgSVMPointer(kernel, index, pointer);
  return argument_set(error, kernel, index, &pointer, sizeof pointer);
}

static cl_int set_usm_argument(cl_kernel kernel, cl_uint index, const void *pointer) {
  cl_context context;
  cl_int error = next.clGetKernelInfo(kernel, CL_KERNEL_CONTEXT, sizeof context, &context, NULL);
  if (!error) error = EXTENSION(context, clSetKernelArgMemPointerINTEL)(kernel, index, pointer);
  return argument_set(error, kernel, index, &pointer, sizeof pointer);
}

static cl_kernel clone_kernel(cl_kernel original, cl_int *error) {
  cl_kernel clone = next.clCloneKernel(original, error);
  if (clone) LOCKED(copy_arguments(enter(clone, 1, KERNEL), find(original)));
  return clone;
}

// User events, which can hold a launch back until the host has gone on

static cl_event create_event(cl_context context, cl_int *error) {
  cl_event event = next.clCreateUserEvent(context, error);
  if (event) __atomic_add_fetch(&unset_events, 1, __ATOMIC_SEQ_CST);
  return event;
}

static cl_int set_event(cl_event event, cl_int status) {
  cl_int error = next.clSetUserEventStatus(event, status);
  if (!error) __atomic_sub_fetch(&unset_events, 1, __ATOMIC_SEQ_CST);
  return error;
}

bool host_holds_events(void) { return __atomic_load_n(&unset_events, __ATOMIC_SEQ_CST) > 0; }

// Launches in a command buffer are not recorded, and the person is to know that.
static void *create_commands(cl_uint count, const cl_command_queue *queues, const void *properties,
                             cl_int *error) {
  cl_context context = NULL;
  if (count && queues)
    next.clGetCommandQueueInfo(queues[0], CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  __typeof__(create_commands) *create = extension(context, "clCreateCommandBufferKHR");
  note_skipped("commands");
  if (!create && error) *error = CL_INVALID_VALUE;
  return create ? create(count, queues, properties, error) : NULL;
}

// Extensions are not in the dispatch table: the program asks for their addresses.

static void *in_place_of(void *function, const char *name) {
  static const struct {
    const char *name;
    void *hook;
  } hooks[] = {
      {"clCreateBufferWithPropertiesINTEL", create_buffer_intel},
      {"clCreateCommandBufferKHR", create_commands},
      {"clCreateProgramWithILKHR", from_module_khr},
      {"clDeviceMemAllocINTEL", usm_device},
      {"clHostMemAllocINTEL", usm_host},
      {"clMemBlockingFreeINTEL", usm_blocking_free},
      {"clMemFreeINTEL", usm_free},
      {"clSetKernelArgMemPointerINTEL", set_usm_argument},
      {"clSharedMemAllocINTEL", usm_shared},
  };
  for (size_t i = 0; function && i < COUNT(hooks); i++)
    if (!strcmp(name, hooks[i].name)) return hooks[i].hook;
  return function;
}

static void *address_for_platform(cl_platform_id platform, const char *name) {
  return in_place_of(next.clGetExtensionFunctionAddressForPlatform(platform, name), name);
}

static void *address_for_any(const char *name) {
  return in_place_of(next.clGetExtensionFunctionAddress(name), name);
}

void hook_tracking(cl_icd_dispatch *layer) {
  layer->clBuildProgram = build;
  layer->clCloneKernel = clone_kernel;
  layer->clCompileProgram = compile;
  layer->clCreateBuffer = create_buffer;
  layer->clCreateBufferWithProperties = create_buffer_with;
  layer->clCreateImage = create_image;
  layer->clCreateImage2D = create_image_2d;
  layer->clCreateImage3D = create_image_3d;
  layer->clCreateImageWithProperties = create_image_with;
  layer->clCreateProgramWithBinary = from_binary;
  layer->clCreateProgramWithIL = from_module;
  layer->clCreateProgramWithSource = from_source;
  layer->clCreateSampler = create_sampler;
  layer->clCreateSamplerWithProperties = create_sampler_with;
  layer->clCreateSubBuffer = create_sub_buffer;
  layer->clCreateUserEvent = create_event;
  layer->clEnqueueSVMFree = enqueue_svm_free;
  layer->clGetExtensionFunctionAddress = address_for_any;
  layer->clGetExtensionFunctionAddressForPlatform = address_for_platform;
  layer->clLinkProgram = link_programs;
  layer->clReleaseSampler = release_sampler;
  layer->clSetKernelArg = set_argument;
  layer->clSetKernelArgSVMPointer = set_svm_argument;
  layer->clSetProgramSpecializationConstant = set_constant;
  layer->clSetUserEventStatus = set_event;
  layer->clSVMAlloc = svm_allocate;
  layer->clSVMFree = svm_free;
}
