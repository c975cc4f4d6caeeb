// The recorder: an OpenCL layer that saves launches, in the format of docs/how-to/captures.md.
// fpviz compiles it on first use. Its settings come from FPVIZ_CAPTURE_* in the environment.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

extern cl_icd_dispatch next;  // The layer below, or the drivers.

typedef struct {
  unsigned char *data;
  size_t size;
} Bytes;

// Of a program: its text or module, a header given in memory, or a specialisation constant.
typedef struct {
  enum { SOURCE, MODULE, HEADER, CONSTANT } kind;
  Bytes contents;
  char *name;  // Of a header.
  cl_uint id;  // Of a constant.
} Piece;

// Whatever the program holds a handle or a pointer to. A handle takes one address.
typedef struct {
  uintptr_t address;
  size_t size;
  enum { MEMORY_OBJECT, SVM, USM, SAMPLER, PROGRAM, KERNEL } kind;
  unsigned long number;  // Never used again, as an address may be.
  cl_context context;    // Of SVM and USM.
  char *options;
  Piece *pieces;
  size_t piece_count;
  Bytes *arguments;  // One with no data is local memory of that size, or a null pointer.
  size_t argument_count;
} Known;

// tracking.c. Hold `tables` from `find` until done with what it gave.
extern pthread_mutex_t tables;
Known *find(const void *address);
Bytes copy_of(const void *data, size_t size);
void add_pieces(Known *to, const Known *from);
void free_contents(Known *known);
void copy_arguments(Known *to, const Known *from);
void *extension(cl_context context, const char *name);
bool host_holds_events(void);
void hook_tracking(cl_icd_dispatch *layer);

// files.c
const char *setting(const char *name);
bool start_folder(void);
void path_to(char path[PATH_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_once(const char *file, const char *line);
bool keep(const char *path, uint64_t slot, Bytes contents);
bool has_room(uint64_t bytes);
void remove_folder(const char *path);
void put_string(FILE *file, const char *text);
void put_hexadecimal(FILE *file, Bytes bytes);

// launches.c
void note_skipped(const char *reason);
void hook_launches(cl_icd_dispatch *layer);
