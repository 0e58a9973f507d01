// The seccomp filter turns each openat into a signal, unless it only reads and carries O_NOCTTY. Here a read
// is reported and repeated with that flag, and a write goes to memory. Safety rests on the filter, not on this.
#pragma once
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <ucontext.h>

#include "channel.h"

static struct Scratch {
  int file;
  char path[PATH_MAX];
} scratches[8];
static int nowhere;  // takes what is written once the scratch files are in use

static long or_error(long result) { return result < 0 ? -errno : result; }

static long open_to_read(const char* path, int flags) {
  const int memory_devices = 1;  // /dev/null, /dev/urandom and their kin
  struct stat status;
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) &&
      !(S_ISCHR(status.st_mode) && major(status.st_rdev) == memory_devices))
    return -EACCES;
  tell('F', path, strlen(path));
  return or_error(openat(AT_FDCWD, path, (flags & (O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) | O_NOCTTY));
}

static long open_to_write(const char* path, int flags, Scratch* scratch) {
  if (!scratch) return or_error(dup(nowhere));
  if (!*scratch->path && !(flags & O_TRUNC) && (!(flags & O_CREAT) || (flags & O_ACCMODE) == O_RDWR)) {
    long original = open_to_read(path, 0);
    if (original < 0 && !(flags & O_CREAT)) return original;
    static char piece[1 << 16];
    for (ssize_t size; (size = read(original, piece, sizeof piece)) > 0;)
      if (write(scratch->file, piece, size) < 0) break;
    close(original);
  }
  strcpy(scratch->path, path);
  if (flags & O_TRUNC && ftruncate(scratch->file, 0)) return -errno;
  lseek(scratch->file, 0, flags & O_APPEND ? SEEK_END : SEEK_SET);
  return or_error(dup(scratch->file));
}

static long open_file(int folder, const char* name, int flags) {
  ALONE;
  char start[PATH_MAX] = "", path[PATH_MAX];
  snprintf(path, sizeof path, folder == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", folder);
  if (*name != '/' && readlink(path, start, sizeof start - 1) < 0) return -errno;
  if (snprintf(path, sizeof path, "%s%s%s", start, *start ? "/" : "", name) >= PATH_MAX) return -ENAMETOOLONG;
  Scratch* scratch = nullptr;
  for (Scratch& each : scratches)
    if (!scratch && (!*each.path || !strcmp(each.path, path))) scratch = &each;
  if (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) return open_to_write(path, flags, scratch);
  if (scratch && *scratch->path) snprintf(path, sizeof path, "/proc/self/fd/%d", scratch->file);
  return open_to_read(path, flags);
}

static void on_open(int, siginfo_t*, void* context) {
  int earlier_error = errno;
#if defined(__aarch64__)
  auto& registers = ((ucontext_t*)context)->uc_mcontext.regs;
  registers[0] = open_file(registers[0], (char*)registers[1], registers[2]);
#else
  auto& registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  registers[REG_RAX] = open_file(registers[REG_RDI], (char*)registers[REG_RSI], registers[REG_RDX]);
#endif
  errno = earlier_error;
}

static void take_over_opening() {
  for (Scratch& each : scratches) each.file = memfd_create("scratch", 0);
  nowhere = open("/dev/null", O_RDWR);
  struct sigaction action = {};
  action.sa_sigaction = on_open;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSYS, &action, nullptr);
}
