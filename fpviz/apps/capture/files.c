// The process's folder, and the files in it. One thread at a time calls these.
#include "layer.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_MAX];
static uint64_t written;

const char *setting(const char *name) {
  char variable[64];
  snprintf(variable, sizeof variable, "FPVIZ_CAPTURE_%s", name);
  const char *value = getenv(variable);
  return value ? value : "";
}

// -1 outside MPI. The setting lists the variables that launchers put the rank in.
static long rank(void) {
  char *names = strdup(setting("RANK_VARIABLES")), *rest = names;
  const char *value = NULL;
  while (rest && !value) value = getenv(strsep(&rest, " "));
  free(names);
  return value ? strtol(value, NULL, 10) : -1;
}

// Each process takes the first name that is free, so that no two share a folder.
bool start_folder(void) {
  static pid_t owner;
  if (owner == getpid()) return *folder;
  owner = getpid();
  for (int attempt = 1; *setting("FOLDER"); attempt++) {
    int length = snprintf(folder, sizeof folder, "%s/", setting("FOLDER"));
    if (length > PATH_MAX - 512) break;
    if (rank() < 0) sprintf(folder + length, "process_%d", attempt);
    else if (attempt == 1) sprintf(folder + length, "rank_%ld", rank());
    else sprintf(folder + length, "rank_%ld_process_%d", rank(), attempt);
    if (!mkdir(folder, 0777)) {
      char path[PATH_MAX];
      path_to(path, "recorder.txt");
      FILE *file = fopen(path, "we");
      if (file) fputs(setting("TOKEN"), file), fclose(file);
      return true;
    }
    if (errno != EEXIST) break;
  }
  fprintf(stderr, "fpviz: cannot record in %s: %s.\n", setting("FOLDER"), strerror(errno));
  *folder = 0;
  return false;
}

void path_to(char path[PATH_MAX], const char *format, ...) {
  va_list values;
  va_start(values, format);
  int length = snprintf(path, PATH_MAX, "%s/", folder);
  vsnprintf(path + length, PATH_MAX - length, format, values);
  va_end(values);
}

void log_once(const char *name, const char *line) {
  static void *logged;
  int (*compare)(const void *, const void *) = (void *)strcmp;
  if (tfind(line, &logged, compare)) return;
  tsearch(strdup(line), &logged, compare);
  char path[PATH_MAX];
  path_to(path, "%s", name);
  FILE *file = fopen(path, "ae");
  if (file) fprintf(file, "%s\n", line), fclose(file);
}

bool has_room(uint64_t bytes) { return written + bytes <= strtoull(setting("BYTES"), NULL, 10); }

static bool holds(const char *path, Bytes contents) {
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  static unsigned char block[1 << 16];
  size_t done = 0, count;
  while ((count = fread(block, 1, sizeof block, file)) && count <= contents.size - done &&
         !memcmp(block, contents.data + done, count))
    done += count;
  fclose(file);
  return !count && done == contents.size;
}

typedef struct {
  uint64_t slot;
  char *path;
} Latest;

static int by_slot(const void *left, const void *right) {
  const Latest *a = left, *b = right;
  return (a->slot > b->slot) - (a->slot < b->slot);
}

// Contents that equal the slot's last become a hard link, so that unchanged data takes no room.
bool keep(const char *path, uint64_t slot, Bytes contents) {
  static void *slots;
  Latest *fresh = calloc(1, sizeof *fresh);
  fresh->slot = slot;
  Latest *latest = *(Latest **)tsearch(fresh, &slots, by_slot);
  if (latest != fresh) free(fresh);
  if (latest->path && holds(latest->path, contents) && !link(latest->path, path)) return true;
  FILE *file = fopen(path, "wbxe");
  if (!file) return false;
  bool whole = fwrite(contents.data, 1, contents.size, file) == contents.size;
  if (fclose(file) || !whole) return false;
  written += contents.size;
  free(latest->path);
  latest->path = strdup(path);
  return true;
}

void remove_folder(const char *path) {
  DIR *listing = opendir(path);
  if (!listing) return;
  for (struct dirent *entry; (entry = readdir(listing));) unlinkat(dirfd(listing), entry->d_name, 0);
  closedir(listing);
  rmdir(path);
}

void put_string(FILE *file, const char *text) {
  fputc('"', file);
  for (const unsigned char *at = (const void *)text; at && *at; at++)
    fprintf(file, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
  fputc('"', file);
}

void put_hexadecimal(FILE *file, Bytes bytes) {
  fputc('"', file);
  for (size_t i = 0; i < bytes.size; i++) fprintf(file, "%02x", bytes.data[i]);
  fputc('"', file);
}
