// A stand-in for the CUDA runtime, which records launches and computes nothing. The functions that are not
// here have no effect that a launch depends on: build.py makes them return success.
#include "device.h"
#include "files.h"
#include "graphs.h"

#include <dlfcn.h>

// Called before the process is confined. No code of the user's is loaded yet.
extern "C" void dvfsmodel_prepare(int out, int in, int is_second_run, int quiet_s) {
  run = {out, in, is_second_run != 0, quiet_s};
  take_over_opening();
}

// Called once it is confined. Binding is lazy, so that a missing function matters only if it is reached.
extern "C" void dvfsmodel_run(const char* path, int count, char** words) {
  tell('S', nullptr, 0);
  void* program = dlopen(path, RTLD_LAZY);
  auto main = program ? (int (*)(int, char**, char**))dlsym(program, "main") : nullptr;
  if (!main) {
    fprintf(stderr, "%s\n", dlerror());
    _exit(127);
  }
  exit(main(count, words, environ));
}

// A function of a library such as cuBLAS, whose kernels are not seen.
extern "C" int dvfsmodel_skip(const char* name) {
  tell('X', name, strlen(name));
  return 0;
}
