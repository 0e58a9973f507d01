// Loaded into a traced program and its children. It writes what CUPTI reports to two files for each process
// that uses CUDA, which tracer.py reads: fixed-size events, and lines of text.
//
// It needs nothing but libc, so that it cannot clash with the libstdc++ or the CUPTI that the program brings.
#include <cupti_activity.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

namespace {

enum Kind : uint32_t { KERNEL, COPY, FILL, CALL };

struct Event {
    uint64_t start_ns, end_ns, name;
    uint32_t kind, correlation, device, stream;  // a host call has its thread for a stream
    uint32_t grid[3], shared_bytes;
    uint16_t block[3], registers;
};

constexpr size_t BUFFER_BYTES = 2 << 20;
constexpr long FLUSH_NS = 250'000'000;  // all that a killed process can lose
constexpr long LAST_FLUSH_NS = 5'000'000'000;
constexpr uint32_t CALL_IDS = 2048;
constexpr size_t REMEMBERED_NAMES = 1 << 14;
// The calls that give the GPU work or wait for it. Tracing the rest would only slow the program.
const char *const TRACED_CALLS[] = {"Launch", "Synchronize", "Memcpy", "Memset", "WaitEvent"};

void *cupti;
#define CUPTI(function) reinterpret_cast<decltype(&function)>(dlsym(cupti, #function))

pid_t traced_pid;  // a forked child inherits all of this but the CUDA context and our thread
bool has_own_profiler;
int events_file, text_file;
int64_t to_monotonic_ns, events_left;
uint64_t written_names[REMEMBERED_NAMES], call_names[2][CALL_IDS];
pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
sem_t ending, ended;

timespec from_now(long nanoseconds) {
    timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    nanoseconds += time.tv_nsec;
    return {time.tv_sec + nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

bool succeeded(CUptiResult result) {
    const char *text = "unknown";
    if (result != CUPTI_SUCCESS) {
        CUPTI(cuptiGetResultString)(result, &text);
        dprintf(text_file, "error %s\n", text);
    }
    return result == CUPTI_SUCCESS;
}

// A hash of the text, since CUPTI's pointers are reused once a module is unloaded.
uint64_t name_id(const char *name) {
    uint64_t id = 1;
    for (size_t at = 0, length = strlen(name); at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, name + at, length - at < 8 ? length - at : 8);
        id = (id ^ word) * 0x9e3779b97f4a7c15;
        id ^= id >> 29;
    }
    uint64_t &remembered = written_names[id % REMEMBERED_NAMES];
    if (remembered != id) dprintf(text_file, "name %lu %s\n", remembered = id, name);
    return id;
}

template <class Record> Event on_gpu(const Record *record, Kind kind, const char *name) {
    return {record->start, record->end, name_id(name), kind, record->correlationId, record->deviceId, record->streamId};
}

// Newer versions of CUPTI only add fields to the ends of these records.
Event to_event(const CUpti_Activity *record) {
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
        auto kernel = reinterpret_cast<const CUpti_ActivityKernel9 *>(record);
        Event event = on_gpu(kernel, KERNEL, kernel->name ? kernel->name : "unnamed");
        event.grid[0] = kernel->gridX, event.grid[1] = kernel->gridY, event.grid[2] = kernel->gridZ;
        event.block[0] = kernel->blockX, event.block[1] = kernel->blockY, event.block[2] = kernel->blockZ;
        event.shared_bytes = kernel->staticSharedMemory + kernel->dynamicSharedMemory;
        event.registers = kernel->registersPerThread;
        return event;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
        auto copy = reinterpret_cast<const CUpti_ActivityMemcpy5 *>(record);
        return on_gpu(copy, COPY, copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? "Memcpy DtoH" : "Memcpy");
    }
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return on_gpu(reinterpret_cast<const CUpti_ActivityMemset4 *>(record), FILL, "Memset");
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME: {
        auto call = reinterpret_cast<const CUpti_ActivityAPI *>(record);
        uint64_t name = call_names[record->kind == CUPTI_ACTIVITY_KIND_RUNTIME][call->cbid % CALL_IDS];
        return {call->start, call->end, name, CALL, call->correlationId, 0, call->threadId};
    }
    case CUPTI_ACTIVITY_KIND_DEVICE: {
        auto device = reinterpret_cast<const CUpti_ActivityDevice4 *>(record);
        dprintf(text_file, "device %u ", device->id);
        for (unsigned char byte : device->uuid.bytes) dprintf(text_file, "%02x", byte);
        dprintf(text_file, "\n");
        return {};
    }
    default:
        return {};
    }
}

void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = static_cast<uint8_t *>(calloc(BUFFER_BYTES, 1));
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

void CUPTIAPI take_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used_bytes) {
    static Event events[BUFFER_BYTES / sizeof(CUpti_ActivityAPI)];
    static auto next_record = CUPTI(cuptiActivityGetNextRecord);
    pthread_mutex_lock(&writing);
    size_t count = 0, dropped = 0;
    for (CUpti_Activity *record = nullptr; events_left > 0 && next_record(buffer, used_bytes, &record) == CUPTI_SUCCESS;) {
        Event event = to_event(record);
        if (!event.name || !event.start_ns || event.end_ns < event.start_ns) continue;  // or it never finished
        event.start_ns += to_monotonic_ns, event.end_ns += to_monotonic_ns;
        events[count++] = event;
        if (--events_left == 0) dprintf(text_file, "full\n");
    }
    if (write(events_file, events, count * sizeof(Event)) != ssize_t(count * sizeof(Event))) {
        events_left = 0;
        dprintf(text_file, "error the temporary folder is full\n");
    }
    CUPTI(cuptiActivityGetNumDroppedRecords)(nullptr, 0, &dropped);
    if (dropped) dprintf(text_file, "error %zu records were dropped\n", dropped);
    pthread_mutex_unlock(&writing);
    free(buffer);
}

void trace_calls(CUpti_CallbackDomain domain, CUpti_ActivityKind kind, const char *enabling_function) {
    auto enable_one = reinterpret_cast<CUptiResult (*)(CUpti_CallbackId, uint8_t)>(dlsym(cupti, enabling_function));
    auto get_name = CUPTI(cuptiGetCallbackName);
    for (uint32_t id = 1; id < CALL_IDS; id++) {
        const char *name = nullptr;
        if (get_name(domain, id, &name) != CUPTI_SUCCESS || !name) continue;
        for (const char *part : TRACED_CALLS) {
            if (!strstr(name, part)) continue;
            call_names[kind == CUPTI_ACTIVITY_KIND_RUNTIME][id] = name_id(name);
            if (enable_one) enable_one(id, 1);
        }
    }
    if (!enable_one) succeeded(CUPTI(cuptiActivityEnable)(kind));  // an older CUPTI has all or none
}

void *keep_flushing(void *) {
    for (timespec next = from_now(FLUSH_NS); sem_timedwait(&ending, &next); next = from_now(FLUSH_NS))
        CUPTI(cuptiActivityFlushAll)(0);
    CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    dprintf(text_file, "end\n");
    sem_post(&ended);
    return nullptr;
}

// Leaves the work to our thread and does not wait for ever, since a signal handler may be the caller.
void finish() {
    if (traced_pid != getpid()) return;
    traced_pid = 0;
    sem_post(&ending);
    timespec deadline = from_now(LAST_FLUSH_NS);
    sem_timedwait(&ended, &deadline);
}

void start_flushing() {
    sem_init(&ending, 0, 0), sem_init(&ended, 0, 0);
    sigset_t all, before;  // signals are for the program's own threads
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, keep_flushing, nullptr) == 0) traced_pid = getpid();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    atexit(finish);
}

bool open_files(const char *folder, int64_t now_ns) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d-%ld.events", folder, getpid(), now_ns);
    events_file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    snprintf(path, sizeof path, "%s/%d-%ld.txt", folder, getpid(), now_ns);
    text_file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return events_file >= 0 && text_file >= 0;
}

// The one that the program has loaded, as PyTorch does, suits its runtime best.
void *programs_cupti() {
    void *library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    return library ? library : dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
}

int64_t monotonic_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

// The CUDA driver calls this as it starts, because CUDA_INJECTION64_PATH names this library.
extern "C" int InitializeInjection() {
    const char *folder = getenv("DVFSMODEL_TRACE_FOLDER"), *most_events = getenv("DVFSMODEL_TRACE_EVENTS");
    if (cupti || !folder || !most_events || !open_files(folder, monotonic_ns())) return 1;
    events_left = atoll(most_events);
    if (has_own_profiler) return dprintf(text_file, "displaced\n"), 1;
    cupti = programs_cupti();
    if (!cupti) cupti = dlopen(getenv("DVFSMODEL_TRACE_CUPTI"), RTLD_LAZY);
    if (!cupti) return dprintf(text_file, "error %s\n", dlerror()), 1;
    if (!succeeded(CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer))) return 1;
    uint64_t cupti_ns = 0;
    CUPTI(cuptiGetTimestamp)(&cupti_ns);
    to_monotonic_ns = monotonic_ns() - cupti_ns;
    if (getenv("DVFSMODEL_TRACE_CALLS")) {
        trace_calls(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_ACTIVITY_KIND_RUNTIME, "cuptiActivityEnableRuntimeApi");
        trace_calls(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_ACTIVITY_KIND_DRIVER, "cuptiActivityEnableDriverApi");
    }
    const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
    for (CUpti_ActivityKind kind : kinds) succeeded(CUPTI(cuptiActivityEnable)(kind));
    start_flushing();
    return 1;
}

// CUPTI serves one profiler. If the program starts its own, as torch.profiler does, that one gets the rest.
CUptiResult CUPTIAPI cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc give,
                                                    CUpti_BuffersCallbackCompleteFunc take) {
    auto real = reinterpret_cast<decltype(&cuptiActivityRegisterCallbacks)>(dlsym(RTLD_NEXT, __func__));
    if (void *own = real ? nullptr : programs_cupti()) real = reinterpret_cast<decltype(real)>(dlsym(own, __func__));
    has_own_profiler = true;
    if (traced_pid == getpid()) CUPTI(cuptiActivityFlushAll)(0), dprintf(text_file, "displaced\n");
    return real ? real(give, take) : CUPTI_ERROR_NOT_INITIALIZED;
}

// Python's multiprocessing ends its children this way, past every exit handler. LD_PRELOAD puts us first.
extern "C" void _exit(int status) {
    finish();
    for (;;) syscall(SYS_exit_group, status);
}
