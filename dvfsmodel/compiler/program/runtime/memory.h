// Device memory has addresses that the host cannot follow, and takes room only once something is uploaded.
#pragma once
#include <sys/mman.h>

#include <deque>
#include <utility>

#include "results.h"

const uintptr_t DEVICE_START = 1ull << 45, DEVICE_END = DEVICE_START + (1ull << 42), ALIGNMENT = 512;
const size_t MADE_UP_BYTES = 1 << 16;  // of memory that the host shares, at each synchronisation
const size_t REMEMBERED_READS = 16, REMEMBERED_USES = 64;

struct Allocation {
  uintptr_t base = 0;
  size_t size = 0;
  char* bytes = nullptr;    // at `base` itself where the host shares it: pinned or managed memory
  int fill = -1;            // what each byte was set to, while there are no `bytes`
  int written = UNWRITTEN;  // the Element that a kernel may have put there since the host last filled it
  int64_t variable = -1;    // its number, if it is a __device__, __constant__ or __managed__ variable
  int64_t snapshot = 0;     // the number of the last contents that were sent
  bool has_changed = true;
  std::vector<uintptr_t> pointers;  // that the snapshot holds

  bool is_shared() const { return (uintptr_t)bytes == base; }

  char* contents() {
    if (!bytes && !(bytes = (char*)calloc(size, 1))) throw std::bad_alloc();
    if (fill > 0) memset(bytes, fill, size);
    return fill = -1, bytes;
  }
};

static std::map<uintptr_t, Allocation> allocations;
static std::map<uintptr_t, bool> shared_in_use;  // since the last synchronisation, and whether it was written

// The bases and sizes of the allocations that went through L2 last, the latest first.
static std::deque<std::pair<uintptr_t, size_t>> recently_used;

static void note_use(const Allocation& allocation) {
  auto is_it = [&](auto& used) { return used.first == allocation.base; };
  recently_used.erase(std::remove_if(recently_used.begin(), recently_used.end(), is_it), recently_used.end());
  recently_used.push_front({allocation.base, allocation.size});
  if (recently_used.size() > REMEMBERED_USES) recently_used.pop_back();
}

static Allocation* allocation_at(const void* pointer) {
  auto after = allocations.upper_bound((uintptr_t)pointer);
  if (after == allocations.begin()) return nullptr;
  Allocation& found = std::prev(after)->second;
  return (uintptr_t)pointer <= found.base + found.size ? &found : nullptr;
}

static Allocation& add_allocation(size_t size, char* shared = nullptr) {
  uintptr_t base = shared ? (uintptr_t)shared : DEVICE_START;
  if (auto after = allocations.lower_bound(DEVICE_END); !shared && after != allocations.begin()) {
    Allocation& last = std::prev(after)->second;
    base = std::max(base, (last.base + last.size + 2 * ALIGNMENT) / ALIGNMENT * ALIGNMENT);
  }
  return allocations[base] = {base, size, shared};
}

static cudaError_t allocate(void** pointer, size_t size, bool is_shared) {
  ALONE;
  char* shared = is_shared ? (char*)mmap(0, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0) : 0;
  if (shared == MAP_FAILED) throw std::bad_alloc();
  if (size > (size_t)ask("memory")[0] && !is_shared) return *pointer = nullptr, cudaErrorMemoryAllocation;
  return *pointer = (void*)add_allocation(size, shared).base, cudaSuccess;
}

static cudaError_t release(void* pointer) {
  ALONE;
  if (auto found = allocations.find((uintptr_t)pointer); found != allocations.end()) {
    found->second.is_shared() ? (void)munmap(pointer, found->second.size + 1) : free(found->second.bytes);
    shared_in_use.erase(found->first);
    allocations.erase(found);
  }
  return cudaSuccess;
}

static cudaError_t synchronise(const void* caller) {
  ALONE;
  for (auto [base, is_written] : shared_in_use) {
    Allocation& shared = allocations[base];
    shared.has_changed = true;
    if (is_written) make_up_results(shared.bytes, std::min(shared.size, MADE_UP_BYTES), shared.written, caller, &shared);
  }
  return shared_in_use.clear(), cudaSuccess;
}

static bool fits(Allocation* in, const void* pointer, size_t size) {
  return !in || size <= in->base + in->size - (uintptr_t)pointer;
}

static cudaError_t set_bytes(void* to, int value, size_t size) {
  Allocation* target = allocation_at(to);
  if (!target || !fits(target, to, size)) return cudaErrorInvalidValue;
  if (size == target->size) target->written = UNWRITTEN;
  if (size == target->size && !target->is_shared()) {
    free(std::exchange(target->bytes, nullptr));
    target->fill = value & 0xff;
  } else {
    memset(target->contents() + ((uintptr_t)to - target->base), value, size);
  }
  if (2 * size > target->size) note_use(*target);
  return target->has_changed = true, cudaSuccess;
}

// One row of a copy. Made-up results stay marked as such when the host uploads them again.
static cudaError_t copy_bytes(void* to, const void* from, size_t size, const void* caller) {
  struct Read {
    const char *start, *end;
    int element;
  };
  static std::deque<Read> reads;
  Allocation *target = allocation_at(to), *source = allocation_at(from);
  if (!size) return cudaSuccess;
  if (!to || !from || !fits(target, to, size) || !fits(source, from, size)) return cudaErrorInvalidValue;
  // Memory that the host never filled was left to a kernel, if only to one of Thrust's, whose stores are unknown.
  if (source && !source->bytes && source->fill < 0 && !source->written) source->written = FLOAT;
  int written = source ? source->written : UNWRITTEN;
  for (Read& read : reads)
    if (read.start <= from && from < read.end) written = read.element;
  bool is_upload = target && !target->is_shared(), is_blank = source && !source->bytes;
  if (is_upload && is_blank) {
    if (size == target->size || target->bytes) set_bytes(to, std::max(source->fill, 0), size);
    if (source->fill < 0 && !target->bytes) target->fill = -1;
  } else {
    char* bytes = target ? target->contents() + ((uintptr_t)to - target->base) : (char*)to;
    if (is_blank) memset(bytes, std::max(source->fill, 0), size);
    else memmove(bytes, source ? source->bytes + ((uintptr_t)from - source->base) : from, size);
    if (source && source->written && !is_upload && !source->is_shared()) {
      make_up_results(bytes, size, written, caller, nullptr);
      if (size > sizeof(double)) reads.push_back({bytes, bytes + size, written});
      if (reads.size() > REMEMBERED_READS) reads.pop_front();
    }
  }
  if (target && (written || size == target->size)) target->written = written;
  if (target) target->has_changed = true;
  if (is_upload && 2 * size > target->size) note_use(*target);
  return cudaSuccess;
}

static size_t pitch_of(size_t width) { return (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

API cudaMalloc(void** pointer, size_t size) { return allocate(pointer, size, false); }
API cudaMallocAsync(void** pointer, size_t size, cudaStream_t) { return allocate(pointer, size, false); }
API cudaMallocFromPoolAsync(void** to, size_t size, cudaMemPool_t, cudaStream_t) { return allocate(to, size, false); }
API cudaMallocManaged(void** pointer, size_t size, unsigned) { return allocate(pointer, size, true); }
API cudaMallocHost(void** pointer, size_t size) { return allocate(pointer, size, true); }
API cudaHostAlloc(void** pointer, size_t size, unsigned) { return allocate(pointer, size, true); }
API cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return allocate(pointer, (*pitch = pitch_of(width)) * height, false);
}
API cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
  *pitched = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, extent.height * extent.depth);
}
API cudaFree(void* pointer) { return release(pointer); }
API cudaFreeAsync(void* pointer, cudaStream_t) { return release(pointer); }
API cudaFreeHost(void* pointer) { return release(pointer); }
API cudaHostGetDevicePointer(void** device, void* host, unsigned) { return *device = host, cudaSuccess; }
API cudaHostRegister(void* pointer, size_t size, unsigned) {
  ALONE;
  return add_allocation(size, (char*)pointer), cudaSuccess;
}
API cudaHostUnregister(void* pointer) {
  ALONE;
  return shared_in_use.erase((uintptr_t)pointer), allocations.erase((uintptr_t)pointer), cudaSuccess;
}
API cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  ALONE;
  Allocation* found = allocation_at(pointer);
  auto type = !found ? cudaMemoryTypeUnregistered : found->is_shared() ? cudaMemoryTypeManaged : cudaMemoryTypeDevice;
  *attributes = {type, 0, (void*)pointer, type == cudaMemoryTypeDevice ? nullptr : (void*)pointer};
  return cudaSuccess;
}
API cudaDeviceSynchronize() { return synchronise(CALLER); }
API cudaStreamSynchronize(cudaStream_t) { return synchronise(CALLER); }
API cudaEventSynchronize(cudaEvent_t) { return synchronise(CALLER); }
