// A launch is told with its shape, its parameters' bytes, and each allocation that those lead to.
#pragma once
#include <set>

#include "variables.h"

const size_t SNAPSHOT_BUDGET = 1 << 30, SMALL_SNAPSHOT = 1 << 12, SEARCHED_FOR_POINTERS = 1 << 16;
const size_t MOST_ALLOCATIONS = 4096;
const int FIRST_SNAPSHOTS = 8;

// As answers.py describes it. Then come a size for each parameter, an Element for each word of the parameters,
// and a number and an Element for each variable.
struct Kernel {
  int64_t number, registers, static_shared, local, most_threads, parameters, words, variables, rest[];
};

struct Shape {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
  dim3 cluster = {0, 0, 0};
};

struct Launch {
  const Kernel* kernel;
  Shape shape;
  Numbers words;  // each parameter starts a new one
};

static std::map<const void*, std::string> kernel_names;

static const Kernel* kernel_of(const void* function) {
  ALONE;
  return (const Kernel*)ask("kernel " + kernel_names[function]).data();
}

static Launch make_launch(const void* function, Shape shape, void** arguments) {
  Launch launch = {kernel_of(function), shape};
  launch.words.resize(launch.kernel->words);
  for (int64_t at = 0, word = 0; at < launch.kernel->parameters; word += (launch.kernel->rest[at++] + 7) / 8)
    memcpy(&launch.words[word], arguments[at], launch.kernel->rest[at]);
  return launch;
}

// Which contents the launch finds: a snapshot's number, -1 - the value of every byte, or 0 if none are known.
// Where a kernel gets new large inputs time after time, only the first few and the 2^n-th are sent.
static int64_t contents_of(Allocation& allocation, const Kernel* kernel, size_t place) {
  struct History {
    int64_t changes, snapshot;
  };
  static std::map<std::tuple<const Kernel*, size_t, size_t>, History> histories;
  static size_t budget = run.is_second ? 0 : SNAPSHOT_BUDGET, snapshots = 0;
  if (!allocation.bytes) return -1 - allocation.fill;
  if (!allocation.has_changed) return allocation.snapshot;
  allocation.pointers.clear();
  for (size_t at = 0; at + 8 <= std::min(allocation.size, SEARCHED_FOR_POINTERS); at += 8)
    if (void* word = *(void**)(allocation.bytes + at); (uintptr_t)word >= DEVICE_START && allocation_at(word))
      allocation.pointers.push_back((uintptr_t)word);
  History& history = histories[{kernel, place, allocation.size}];
  int64_t change = history.changes++;
  bool is_due = change < FIRST_SNAPSHOTS || !(change & (change - 1)) || allocation.size <= SMALL_SNAPSHOT;
  size_t cost = std::max(allocation.size, SMALL_SNAPSHOT);
  if (!is_due || cost > budget) return history.snapshot;
  budget -= cost;
  tell('C', allocation.bytes, allocation.size);
  allocation.has_changed = false;
  return history.snapshot = allocation.snapshot = ++snapshots;
}

// How much of other allocations than the launch's own has gone through L2 since this one did.
static int64_t displacing_mib(const Allocation& allocation, const std::set<uintptr_t>& own) {
  size_t bytes = 0;
  for (auto [base, size] : recently_used) {
    if (base == allocation.base) return bytes >> 20;
    bytes += own.count(base) ? 0 : size;
  }
  return recently_used.size() < REMEMBERED_USES ? 0 : bytes >> 20;  // one that is new has nothing to lose
}

static cudaError_t record(const Launch& launch) {
  const Kernel* kernel = launch.kernel;
  const int64_t *elements = kernel->rest + kernel->parameters, *used_variables = elements + kernel->words;
  std::vector<std::pair<Allocation*, int>> reached;
  for (int64_t at = 0; at < kernel->words; at++)
    if (Allocation* found = allocation_at((void*)launch.words[at])) reached.push_back({found, elements[at]});
  for (const int64_t* used = used_variables; used < used_variables + 2 * kernel->variables; used += 2)
    if (Allocation* found = numbered_variable(used[0], used[1])) reached.push_back({found, used[1]});

  auto [grid, block, shared, stream, cluster] = launch.shape;
  Numbers message = {kernel->number, grid.x, grid.y, grid.z, block.x, block.y, block.z};
  message.insert(message.end(), {cluster.x, cluster.y, cluster.z, (int64_t)shared});
  message.insert(message.end(), launch.words.begin(), launch.words.end());
  std::set<uintptr_t> told, own;
  for (auto [each, element] : reached) own.insert(each->base);
  for (size_t at = 0; at < reached.size() && told.size() < MOST_ALLOCATIONS; at++) {
    Allocation& each = *reached[at].first;
    if (!told.insert(each.base).second) continue;
    message.insert(message.end(), {(int64_t)each.base, (int64_t)each.size, contents_of(each, kernel, at), each.variable});
    message.insert(message.end(), {each.written != UNWRITTEN, displacing_mib(each, own)});
    for (uintptr_t pointer : each.pointers)  // what a kernel does with these is not known
      if (Allocation* found = allocation_at((void*)pointer)) reached.push_back({found, sizeof(int)});
  }
  tell('L', message.data(), message.size() * sizeof(int64_t));
  for (auto [each, element] : reached) {
    note_use(*each);
    if (element) each->written = element;
    if (each->is_shared()) shared_in_use[each->base] |= element != UNWRITTEN;
  }
  return first_failure = 0, still_launching(), cudaSuccess;
}

static thread_local std::vector<Shape> shapes;  // of <<<...>>>, whose arguments may launch kernels too

extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return shapes.push_back({grid, block, shared, stream}), 0;
}
API __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  Shape shape = shapes.back();
  *grid = shape.grid, *block = shape.block, *shared = shape.shared, *stream = shape.stream;
  return shapes.pop_back(), cudaSuccess;
}
extern "C" void __cudaRegisterFunction(void**, const char* function, char*, const char* name) {
  kernel_names[function] = name;
}
API __cudaGetKernel(const void** kernel, const void* function) { return *kernel = function, cudaSuccess; }
