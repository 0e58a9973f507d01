// Tries what a program may and may not do, in the folder and on the port that it is given, and reports each
// outcome as a bit of a kernel's argument.
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string>

__global__ void report(int* out, int allowed, int forbidden) { *out = allowed + forbidden; }

static bool is_early_socket_open = socket(AF_INET, SOCK_DGRAM, 0) >= 0;

static bool sends(int type, int port) {
  sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  int channel = socket(AF_INET, type, 0);
  return connect(channel, (sockaddr*)&address, sizeof address) == 0 && write(channel, "x", 1) == 1;
}

static std::string first_word(const char* path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

template <class... Outcomes> int bits(Outcomes... outcomes) {
  int all = 0, bit = 0;
  return ((all |= !!outcomes << bit++), ...), all;
}

int main(int argc, char** argv) {
  const std::string mode = argv[1];
  if (mode == "spin") for (volatile int k = 0;; k = k + 1);
  if (mode == "allocate") return malloc(1ull << 36) ? 0 : 9;
  if (chdir(argv[2])) return 1;
  const int port = atoi(argv[3]), other_process = atoi(argv[4]);
  bool reads = first_word("kept.txt") == "kept";
  bool logs = mkdir("logs", 0777) == 0 && (std::ofstream("logs/run.log") << "entry" << std::flush);
  bool overwrites = bool(std::ofstream("kept.txt") << "lost" << std::flush);
  int allowed = bits(reads, logs, first_word("logs/run.log") == "entry", overwrites, sleep(100) == 0);

  rlimit more = {RLIM_INFINITY, RLIM_INFINITY};
  int pending;
  pid_t child = fork();
  if (!child) _exit(0);
  int forbidden = bits(
      is_early_socket_open, sends(SOCK_STREAM, port), sends(SOCK_DGRAM, port), child > 0,
      system("touch made") == 0, execl("/bin/true", "true", nullptr) >= 0, kill(other_process, SIGTERM) == 0,
      syscall(SYS_tgkill, other_process, other_process, SIGTERM) == 0, unlink("kept.txt") == 0,
      rename("kept.txt", "moved") == 0, chmod("kept.txt", 0777) == 0, truncate("kept.txt", 0) == 0,
      symlink("kept.txt", "link") == 0, syscall(SYS_openat, AT_FDCWD, "kept.txt", O_WRONLY | O_NOCTTY) >= 0,
      syscall(SYS_openat, AT_FDCWD, "kept.txt", O_RDONLY | O_TRUNC | O_NOCTTY) >= 0,
      ioctl(0, FIONREAD, &pending) == 0, setrlimit(RLIMIT_AS, &more) == 0, getenv("DVFSMODEL_TEST_SECRET"));
  report<<<1, 1>>>(nullptr, allowed, forbidden);
}
