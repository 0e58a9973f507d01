// A CUPTI that reports what the fake CuPy tells it, in the real one's records. Its clock is the real-time one.
#include <cupti_activity.h>
#include <string.h>
#include <time.h>

#include <mutex>
#include <set>
#include <string>
#include <vector>

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static std::mutex guard;
static auto &pending = *new std::vector<std::string>;
static auto &enabled = *new std::set<int>;
static const char *const CALLS[] = {"", "cudaLaunchKernel_v7000", "cudaDeviceSynchronize_v3020", "cudaGetDevice_v3020"};
static uint32_t correlation;

template <class Record> static void add(const Record &record, int key) {
    std::lock_guard<std::mutex> lock(guard);
    if (enabled.count(key)) pending.emplace_back(reinterpret_cast<const char *>(&record), sizeof record);
}

static CUptiResult enable(int key) { return enabled.insert(key), CUPTI_SUCCESS; }

extern "C" {

void fake_device(uint32_t id, const char *uuid) {
    CUpti_ActivityDevice4 record = {CUPTI_ACTIVITY_KIND_DEVICE};
    record.id = id;
    memcpy(record.uuid.bytes, uuid, 16);
    add(record, record.kind);
}

void fake_call(uint32_t id, uint64_t start, uint64_t end) {
    add(CUpti_ActivityAPI{CUPTI_ACTIVITY_KIND_RUNTIME, id, start, end, 1, 1, ++correlation}, -int(id));
}

void fake_kernel(const char *name, uint64_t start, uint64_t end, int grid, int block) {
    CUpti_ActivityKernel9 record = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    record.name = strdup(name), record.start = start, record.end = end;
    record.gridX = grid, record.blockX = block, record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
    record.streamId = 7, record.registersPerThread = 32, record.correlationId = correlation;
    add(record, record.kind);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b) {
    return request = a, complete = b, getenv("FAKE_CUPTI_REFUSES") ? CUPTI_ERROR_NOT_COMPATIBLE : CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return enable(kind); }
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t) { return enable(-int(id)); }
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *count) { return *count = 0, CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult, const char **text) {
    return *text = "CUPTI_ERROR_NOT_COMPATIBLE", CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API || id > 3) return CUPTI_ERROR_INVALID_PARAMETER;
    return *name = CALLS[id], CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *nanoseconds) {
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return *nanoseconds = now.tv_sec * 1000000000ull + now.tv_nsec, CUPTI_SUCCESS;
}

// Each record takes one slot of a buffer.
constexpr size_t SLOT = 256;

CUptiResult cuptiActivityFlushAll(uint32_t) {
    std::lock_guard<std::mutex> lock(guard);
    for (size_t next = 0; next < pending.size();) {
        uint8_t *buffer;
        size_t size, most, used = 0;
        request(&buffer, &size, &most);
        for (; next < pending.size() && used + SLOT <= size; next++, used += SLOT)
            memcpy(buffer + used, pending[next].data(), pending[next].size());
        complete(nullptr, 0, buffer, size, used);
    }
    return pending.clear(), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
    uint8_t *next = *record ? reinterpret_cast<uint8_t *>(*record) + SLOT : buffer;
    *record = reinterpret_cast<CUpti_Activity *>(next);
    return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
}
