// The pipes to dvfsmodel. A message is a letter, a length and that many bytes; recording.py reads them.
#pragma once
#include <cuda_runtime_api.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#define API extern "C" cudaError_t
#define ALONE std::lock_guard<std::recursive_mutex> alone(one_at_a_time)
#define CALLER __builtin_return_address(0)

using Numbers = std::vector<int64_t>;

static struct {
  int out, in;
  bool is_second;  // the second run gets other results, which shows what depends on them
  int quiet_s;     // of processor time after a launch, before SIGPROF ends the program
} run;
static std::recursive_mutex one_at_a_time;

template <class Transfer>
static void transfer_all(Transfer transfer, int pipe, const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t moved = transfer(pipe, (char*)bytes + done, size - done);
    if (moved <= 0 && (!moved || errno != EINTR)) _exit(125);
    done += moved > 0 ? moved : 0;
  }
}

// Nothing is buffered, so a crash loses no launch.
static void tell(char kind, const void* bytes, size_t size) {
  ALONE;
  int64_t head[] = {kind, (int64_t)size};
  transfer_all(write, run.out, head, sizeof head);
  transfer_all(write, run.out, bytes, size);
}

static const Numbers& ask(const std::string& question) {
  ALONE;
  static std::map<std::string, Numbers> answers;
  auto [place, is_new] = answers.try_emplace(question);
  if (is_new) {
    int64_t count;
    tell('?', question.data(), question.size());
    transfer_all(read, run.in, &count, sizeof count);
    place->second.resize(count);
    transfer_all(read, run.in, place->second.data(), count * sizeof count);
  }
  return place->second;
}

static void still_launching() {
  itimerval quiet = {{}, {run.quiet_s, 0}};
  setitimer(ITIMER_PROF, &quiet, nullptr);
}
