// Saves a launch: its program, its arguments, and the memory that they reach, before and after.
#include "layer.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, PATIENCE_MILLISECONDS = 1000 };

typedef struct {
  Known known;
  size_t size;
  cl_mem_object_type type;  // The rest is for images.
  cl_image_format format;
  size_t extent[3];
} Memory;

typedef struct {
  cl_command_queue queue;
  cl_kernel kernel;
  cl_uint rank;
  const size_t *offset, *global, *local;
  cl_context context;
  cl_device_id device;
  char *name;
  char folder[128];
  Known program, arguments;  // Copies, as other threads go on.
  Memory *memories;
  size_t memory_count;
  char *text;  // launch.json, without its end.
  size_t text_size;
} Launch;

static pthread_mutex_t recording = PTHREAD_MUTEX_INITIALIZER;

// A pointer, as opposed to a handle, may also be just past the end of its allocation.
static bool look_up(uintptr_t address, bool handle, Known *result) {
  pthread_mutex_lock(&tables);
  Known *known = find((void *)address);
  if (!known && address) known = find((void *)(address - 1));
  bool found = known && (known->kind == SVM || known->kind == USM ||
                         (handle && known->address == address && known->kind < PROGRAM));
  if (found) *result = *known;
  pthread_mutex_unlock(&tables);
  return found;
}

#define ASK(query, object, name, value) next.query(object, name, sizeof(value), &(value), NULL)

static Memory described(Known known) {
  Memory memory = {known, known.size, CL_MEM_OBJECT_BUFFER};
  cl_mem object = (cl_mem)known.address;
  if (known.kind != MEMORY_OBJECT) return memory;
  ASK(clGetMemObjectInfo, object, CL_MEM_TYPE, memory.type);
  ASK(clGetMemObjectInfo, object, CL_MEM_SIZE, memory.size);
  if (memory.type == CL_MEM_OBJECT_BUFFER) return memory;
  ASK(clGetImageInfo, object, CL_IMAGE_FORMAT, memory.format);
  ASK(clGetImageInfo, object, CL_IMAGE_ELEMENT_SIZE, memory.size);
  const cl_image_info axes[] = {
      CL_IMAGE_WIDTH,
      memory.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_HEIGHT,
      memory.type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_DEPTH,
  };
  for (int axis = 0; axis < 3; axis++) {
    ASK(clGetImageInfo, object, axes[axis], memory.extent[axis]);
    memory.extent[axis] += !memory.extent[axis];
    memory.size *= memory.extent[axis];
  }
  return memory;
}

static void put_pointer(Launch *launch, FILE *json, size_t at, uintptr_t address, Known known) {
  Memory memory = described(known);
  size_t start = address - known.address, first = 0, end = memory.size;
  cl_mem parent = NULL;
  if (known.kind == MEMORY_OBJECT && memory.type == CL_MEM_OBJECT_BUFFER)
    ASK(clGetMemObjectInfo, (cl_mem)address, CL_MEM_ASSOCIATED_MEMOBJECT, parent);
  if (parent && look_up((uintptr_t)parent, true, &known)) {
    ASK(clGetMemObjectInfo, (cl_mem)address, CL_MEM_OFFSET, start);
    first = start;
    end += start;
    memory = described(known);
  }
  fprintf(json, "{\"at\": %zu, \"memory\": %lu, \"start\": %zu, \"region\": [%zu, %zu]}", at,
          known.number, start, first, end);
  for (size_t i = 0; i < launch->memory_count; i++)
    if (launch->memories[i].known.number == known.number) return;
  launch->memories = realloc(launch->memories, (launch->memory_count + 1) * sizeof memory);
  launch->memories[launch->memory_count++] = memory;
}

static void put_sampler(FILE *json, cl_sampler sampler) {
  cl_uint normalised = 0, addressing = 0, filter = 0;
  ASK(clGetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS, normalised);
  ASK(clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE, addressing);
  ASK(clGetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE, filter);
  fprintf(json, "], \"sampler\": [%u, %u, %u", normalised, addressing, filter);
}

// No type is known here, so every aligned word that could be a pointer is taken for one.
static void put_argument(Launch *launch, FILE *json, Bytes value) {
  if (!value.data) {
    fprintf(json, "{\"local\": %zu}", value.size);
    return;
  }
  fputs("{\"value\": ", json);
  put_hexadecimal(json, value);
  fputs(", \"pointers\": [", json);
  const char *comma = "";
  for (size_t at = 0; at + sizeof(uintptr_t) <= value.size; at += sizeof(uintptr_t)) {
    uintptr_t address;
    Known known;
    memcpy(&address, value.data + at, sizeof address);
    if (!look_up(address, value.size == sizeof address, &known)) continue;
    if (known.kind == SAMPLER) {
      put_sampler(json, (cl_sampler)address);
      continue;
    }
    fputs(comma, json);
    put_pointer(launch, json, at, address, known);
    comma = ", ";
  }
  fputs("]}", json);
}

static void put_sizes(FILE *json, const char *key, const size_t *sizes, cl_uint rank) {
  fprintf(json, ",\n \"%s\": [", key);
  for (cl_uint i = 0; sizes && i < rank; i++) fprintf(json, i ? ", %zu" : "%zu", sizes[i]);
  fputc(']', json);
}

static void piece_name(char name[64], const Known *program, size_t index) {
  Piece piece = program->pieces[index];
  const char *suffix = piece.kind == SOURCE          ? "cl"
                       : piece.kind == HEADER        ? "h"
                       : piece.contents.data[0] == 3 ? "spv"
                                                     : "bc";
  sprintf(name, index ? "kernel_%2$zu.%1$s" : "kernel.%s", suffix, index + 1);
}

static void put_program(FILE *json, const Known *program) {
  fputs(",\n \"options\": ", json);
  put_string(json, program->options);
  fputs(",\n \"program\": [", json);
  for (size_t i = 0; i < program->piece_count; i++) {
    Piece piece = program->pieces[i];
    char name[64];
    fputs(i ? ", " : "", json);
    if (piece.kind == CONSTANT) {
      fprintf(json, "{\"constant\": %u, \"value\": ", piece.id);
      put_hexadecimal(json, piece.contents);
    } else {
      piece_name(name, program, i);
      fprintf(json, "{\"file\": \"%s\", \"size\": %zu", name, piece.contents.size);
      if (piece.name) fputs(", \"included_as\": ", json), put_string(json, piece.name);
    }
    fputc('}', json);
  }
  fputc(']', json);
}

static void put_device(Launch *launch, FILE *json) {
  char name[1024] = "";
  ASK(clGetDeviceInfo, launch->device, CL_DEVICE_NAME, name);
  fputs(",\n \"device\": ", json);
  put_string(json, name);
  // A driver from before OpenCL 2.1 has no such function to call.
  cl_uint sub_groups = 0;
  size_t size = 0;
  ASK(clGetDeviceInfo, launch->device, CL_DEVICE_MAX_NUM_SUB_GROUPS, sub_groups);
  if (sub_groups && launch->local &&
      !next.clGetKernelSubGroupInfo(
          launch->kernel, launch->device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
          launch->rank * sizeof(size_t), launch->local, sizeof size, &size, NULL) &&
      size)
    fprintf(json, ",\n \"sub_group_size\": %zu", size);
}

static void describe(Launch *launch, uint64_t number) {
  cl_program program = NULL;
  cl_uint count = 0;
  ASK(clGetKernelInfo, launch->kernel, CL_KERNEL_PROGRAM, program);
  ASK(clGetKernelInfo, launch->kernel, CL_KERNEL_NUM_ARGS, count);
  ASK(clGetCommandQueueInfo, launch->queue, CL_QUEUE_CONTEXT, launch->context);
  ASK(clGetCommandQueueInfo, launch->queue, CL_QUEUE_DEVICE, launch->device);
  pthread_mutex_lock(&tables);
  add_pieces(&launch->program, find(program));
  copy_arguments(&launch->arguments, find(launch->kernel));
  pthread_mutex_unlock(&tables);

  FILE *json = open_memstream(&launch->text, &launch->text_size);
  char *working_folder = getcwd(NULL, 0);
  fprintf(json, "{\"version\": %d,\n \"number\": %" PRIu64 ",\n \"kernel\": ", FORMAT_VERSION,
          number);
  put_string(json, launch->name);
  fputs(",\n \"working_folder\": ", json);
  put_string(json, working_folder);
  free(working_folder);
  put_device(launch, json);
  put_program(json, &launch->program);
  put_sizes(json, "global", launch->global, launch->rank);
  put_sizes(json, "local", launch->local, launch->rank);
  put_sizes(json, "offset", launch->offset, launch->rank);
  fputs(",\n \"arguments\": [", json);
  for (size_t i = 0; i < count && i < launch->arguments.argument_count; i++) {
    fputs(i ? ",\n  " : "\n  ", json);
    put_argument(launch, json, launch->arguments.arguments[i]);
  }
  fputs("],\n \"memories\": [", json);
  for (size_t i = 0; i < launch->memory_count; i++) {
    Memory m = launch->memories[i];
    fprintf(json, "%s\n  {\"number\": %lu, \"size\": %zu", i ? "," : "", m.known.number, m.size);
    if (m.type != CL_MEM_OBJECT_BUFFER)
      fprintf(json, ", \"image\": {\"extent\": [%zu, %zu, %zu], \"order\": %u, \"type\": %u}",
              m.extent[0], m.extent[1], m.extent[2], m.format.image_channel_order,
              m.format.image_channel_data_type);
    fputc('}', json);
  }
  fputc(']', json);
  fclose(json);
}

// By way of a copy, since the host may have been denied access to the object itself.
static cl_int read_object(Launch *launch, Memory memory, void *data) {
  const size_t origin[3] = {};
  cl_mem object = (cl_mem)memory.known.address;
  cl_mem_flags flags = 0;
  cl_command_queue queue = launch->queue;
  bool buffer = memory.type == CL_MEM_OBJECT_BUFFER;
  ASK(clGetMemObjectInfo, object, CL_MEM_FLAGS, flags);
  if (buffer && !(flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)))
    return next.clEnqueueReadBuffer(queue, object, CL_TRUE, 0, memory.size, data, 0, NULL, NULL);
  cl_int error;
  cl_event copied;
  cl_mem copy = next.clCreateBuffer(launch->context, CL_MEM_READ_WRITE, memory.size, NULL, &error);
  if (error) return error;
  error = buffer
              ? next.clEnqueueCopyBuffer(queue, object, copy, 0, 0, memory.size, 0, NULL, &copied)
              : next.clEnqueueCopyImageToBuffer(queue, object, copy, origin, memory.extent, 0, 0,
                                                NULL, &copied);
  if (!error) {
    error = next.clEnqueueReadBuffer(queue, copy, CL_TRUE, 0, memory.size, data, 1, &copied, NULL);
    next.clReleaseEvent(copied);
  }
  next.clReleaseMemObject(copy);
  return error;
}

static cl_int read_memory(Launch *launch, Memory memory, void *data) {
  if (memory.known.kind == MEMORY_OBJECT) return read_object(launch, memory, data);
  clEnqueueMemcpyINTEL_fn copy = memory.known.kind == SVM
                                     ? next.clEnqueueSVMMemcpy
                                     : extension(memory.known.context, "clEnqueueMemcpyINTEL");
  if (!copy) return CL_INVALID_OPERATION;
  return copy(launch->queue, CL_TRUE, data, (void *)memory.known.address, memory.size, 0, NULL,
              NULL);
}

// These return why they failed, or null.

static const char *save_memories(Launch *launch, const char *when) {
  const char *failure = NULL;
  for (size_t i = 0; i < launch->memory_count && !failure; i++) {
    Memory memory = launch->memories[i];
    Bytes contents = {malloc(memory.size), memory.size};
    char path[PATH_MAX];
    path_to(path, "%s/%s_%lu.bin", launch->folder, when, memory.known.number);
    if (!contents.data || read_memory(launch, memory, contents.data)) failure = "unreadable";
    else if (!keep(path, memory.known.number, contents)) failure = strerror(errno), unlink(path);
    free(contents.data);
  }
  return failure;
}

static const char *save_description(Launch *launch, const char *ending) {
  char path[PATH_MAX];
  path_to(path, "%s/launch.json", launch->folder);
  FILE *file = fopen(path, "we");
  if (!file) return strerror(errno);
  bool whole = fprintf(file, "%s%s}\n", launch->text, ending) > 0;
  return fclose(file) || !whole ? strerror(errno) : NULL;
}

static const char *save_inputs(Launch *launch) {
  uint64_t most = 0;
  for (size_t i = 0; i < launch->memory_count; i++) most += 2 * launch->memories[i].size;
  for (size_t i = 0; i < launch->program.piece_count; i++)
    most += launch->program.pieces[i].contents.size;
  if (!has_room(most)) return "bytes";
  char path[PATH_MAX], name[64];
  path_to(path, "%s", launch->folder);
  if (mkdir(path, 0777)) return strerror(errno);
  for (size_t i = 0; i < launch->program.piece_count; i++) {
    Piece piece = launch->program.pieces[i];
    if (piece.kind == CONSTANT) continue;
    piece_name(name, &launch->program, i);
    path_to(path, "%s/%s", launch->folder, name);
    if (!keep(path, ~(uint64_t)piece.contents.size, piece.contents)) return strerror(errno);
  }
  const char *failure = save_memories(launch, "before");
  return failure ? failure : save_description(launch, "");
}

static const char *save_outputs(Launch *launch, cl_event done) {
  if (next.clWaitForEvents(1, &done)) return "failed";
  cl_ulong start = 0, end = 0;
  char ending[64] = "";
  if (!ASK(clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_START, start) &&
      !ASK(clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_END, end) && end >= start)
    sprintf(ending, ",\n \"nanoseconds\": %" PRIu64, end - start);
  const char *failure = save_memories(launch, "after");
  return failure ? failure : save_description(launch, ending);
}

// To wait for an event that this very thread is going to set would hang the program.
static bool inputs_ready(cl_command_queue queue, cl_uint waits, const cl_event *list) {
  static _Thread_local bool gave_up;
  cl_event marker;
  if (next.clEnqueueMarkerWithWaitList(queue, waits, list, &marker)) return false;
  next.clFlush(queue);
  cl_int status = CL_QUEUED;
  for (int waited = 0; host_holds_events() && status > CL_COMPLETE; waited++) {
    if (waited > (gave_up ? 10 : PATIENCE_MILLISECONDS)) break;
    usleep(1000);
    ASK(clGetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS, status);
  }
  gave_up = host_holds_events() && status > CL_COMPLETE;
  bool ready = !gave_up && !next.clWaitForEvents(1, &marker);
  next.clReleaseEvent(marker);
  return ready;
}

static bool name_wanted(const char *name) {
  char *patterns = strdup(setting("KERNELS")), *rest = patterns;
  bool found = !*patterns;
  while (rest && !found) found = !fnmatch(strsep(&rest, "\n"), name, 0);
  free(patterns);
  return found;
}

// The setting is the first and the last number of each range.
static bool number_wanted(uint64_t number) {
  char *rest = (char *)setting("NUMBERS");
  bool found = !*rest;
  while (*rest >= ' ' && !found) {
    char *from = rest;
    uint64_t first = strtoull(rest, &rest, 10), last = strtoull(rest, &rest, 10);
    if (rest == from) break;
    found = first <= number && number <= last;
  }
  return found;
}

void note_skipped(const char *reason) {
  pthread_mutex_lock(&recording);
  if (start_folder()) log_once("skipped.txt", reason);
  pthread_mutex_unlock(&recording);
}

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                      const size_t *global, const size_t *local, cl_uint waits,
                      const cl_event *list, cl_event *event) {
  static uint64_t launched, recorded;
  size_t length = 0;
  if (!global || rank < 1 || rank > 3 ||
      next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &length))
    return next.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, waits, list,
                                       event);
  Launch launch = {queue, kernel, rank, offset, global, local, .name = calloc(length + 1, 1)};
  next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, length, launch.name, NULL);
  uint64_t most = strtoull(setting("LAUNCHES"), NULL, 10);

  pthread_mutex_lock(&recording);
  uint64_t number = launched++;
  bool wanted = start_folder();
  if (wanted) log_once("kernels.txt", launch.name);
  wanted = wanted && name_wanted(launch.name) && number_wanted(number);
  for (cl_uint i = 0; i < rank; i++) wanted &= global[i] > 0;
  if (wanted && recorded >= most) log_once("skipped.txt", "launches"), wanted = false;
  pthread_mutex_unlock(&recording);
  if (!wanted) {
    free(launch.name);
    return next.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, waits, list,
                                       event);
  }

  const char *failure = inputs_ready(queue, waits, list) ? NULL : "held";
  pthread_mutex_lock(&recording);
  snprintf(launch.folder, sizeof launch.folder, "launch_%04" PRIu64 "_%.64s", number, launch.name);
  for (char *at = launch.folder; *at; at++) *at = *at == '/' || *at & 0x80 ? '_' : *at;
  describe(&launch, number);
  if (!failure) failure = recorded < most ? save_inputs(&launch) : "launches";
  cl_event done;
  cl_int error =
      next.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, waits, list, &done);
  if (error || failure) {
    char path[PATH_MAX];
    path_to(path, "%s", launch.folder);
    remove_folder(path);
  } else {
    recorded++;
    failure = save_outputs(&launch, done);  // The inputs stay, as they can show why it failed.
  }
  if (failure && !error) log_once("skipped.txt", failure);
  pthread_mutex_unlock(&recording);

  if (!error && event) *event = done;
  else if (!error) next.clReleaseEvent(done);
  free_contents(&launch.program);
  free_contents(&launch.arguments);
  free(launch.memories);
  free(launch.text);
  free(launch.name);
  return error;
}

static cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint waits,
                           const cl_event *list, cl_event *event) {
  const size_t one = 1;
  return enqueue(queue, kernel, 1, NULL, &one, &one, waits, list, event);
}

// Queues keep time, so that a launch is saved with the time that it took on its own device.

// Intel's CPU runtime frees a context that only its queue refers to, as is usual with pyopencl.
static cl_command_queue keeping_context(cl_command_queue queue, cl_context context) {
  if (queue) next.clRetainContext(context);
  return queue;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties flags, cl_int *error) {
  flags |= CL_QUEUE_PROFILING_ENABLE;
  return keeping_context(next.clCreateCommandQueue(context, device, flags, error), context);
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
                                          const cl_queue_properties *given, cl_int *error) {
  cl_queue_properties all[64] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
  size_t count = 2;
  for (; given && *given && count + 2 < COUNT(all); given += 2)
    if (*given == CL_QUEUE_PROPERTIES) all[1] |= given[1];
    else all[count++] = given[0], all[count++] = given[1];
  cl_command_queue queue = next.clCreateCommandQueueWithProperties(context, device, all, error);
  return keeping_context(queue, context);
}

void hook_launches(cl_icd_dispatch *layer) {
  layer->clCreateCommandQueue = create_queue;
  layer->clCreateCommandQueueWithProperties = create_queue_with;
  layer->clEnqueueNDRangeKernel = enqueue;
  layer->clEnqueueTask = enqueue_task;
}
