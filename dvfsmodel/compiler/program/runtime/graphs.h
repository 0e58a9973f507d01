// Work that goes into a stream: it is done at once, or each time that the graph which captured it is launched.
#pragma once
#include <functional>

#include "launches.h"

using Work = std::function<cudaError_t()>;
struct CUgraph_st : std::vector<Work> {};

static cudaGraph_t capturing;

static cudaError_t enqueue(cudaStream_t stream, const Work& work) {
  ALONE;
  return capturing && stream ? (capturing->push_back(work), cudaSuccess) : work();
}

static Work launching(const void* function, Shape shape, void** arguments) {
  return [launch = make_launch(function, shape, arguments)] { return record(launch); };
}

static Work copying(void* to, const void* from, size_t size, const void* caller) {
  return [=] { return copy_bytes(to, from, size, caller); };
}

// Sizes are in bytes, rows and slices. Each row counts as a place of its own that reads results.
static Work copying(cudaPitchedPtr to, cudaPitchedPtr from, cudaExtent size, const void* caller) {
  return [=] {
    Allocation* target = allocation_at(to.ptr);
    if (target && to.pitch * size.height * size.depth == target->size) target->written = UNWRITTEN;
    for (size_t z = 0; z < size.depth; z++)
      for (size_t y = 0; y < size.height; y++)
        if (cudaError_t error = copy_bytes((char*)to.ptr + (z * to.ysize + y) * to.pitch,
                                           (char*)from.ptr + (z * from.ysize + y) * from.pitch, size.width,
                                           (const char*)caller + ((z * size.height + y) << 48)))
          return error;
    return cudaSuccess;
  };
}

static Work copying(const cudaMemcpy3DParms& copy, const void* caller) {
  auto at = [](cudaPitchedPtr pitched, cudaPos place) {
    pitched.ptr = (char*)pitched.ptr + (place.z * pitched.ysize + place.y) * pitched.pitch + place.x;
    return pitched;
  };
  if (copy.srcArray || copy.dstArray) return [] { return cudaSuccess; };  // textures hold seeded values
  return copying(at(copy.dstPtr, copy.dstPos), at(copy.srcPtr, copy.srcPos), copy.extent, caller);
}

static cudaError_t now(const Work& work, const void* caller) { return synchronise(caller), enqueue(0, work); }

API cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  return enqueue(stream, launching(function, {grid, block, shared}, arguments));
}
API __cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(function, grid, block, arguments, shared, stream);
}
API cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(function, grid, block, arguments, shared, stream);
}
API cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** arguments) {
  Shape shape = {config->gridDim, config->blockDim, config->dynamicSmemBytes};
  for (cudaLaunchAttribute* each = config->attrs; each < config->attrs + config->numAttrs; each++)
    if (each->id == cudaLaunchAttributeClusterDimension)
      shape.cluster = {each->val.clusterDim.x, each->val.clusterDim.y, each->val.clusterDim.z};
  return enqueue(config->stream, launching(function, shape, arguments));
}
API cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return enqueue(stream, [=] { return function(data), cudaSuccess; });
}
API cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned) {
  return function(stream, cudaSuccess, data), cudaSuccess;
}

API cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind) { return now(copying(to, from, size, CALLER), CALLER); }
API cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind, cudaStream_t stream) {
  return enqueue(stream, copying(to, from, size, CALLER));
}
API cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind, cudaStream_t stream) {
  char* to = variable_address(symbol);
  return to ? enqueue(stream, copying(to + offset, from, size, CALLER)) : cudaErrorInvalidSymbol;
}
API cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind, cudaStream_t stream) {
  char* from = variable_address(symbol);
  return from ? enqueue(stream, copying(to, from + offset, size, CALLER)) : cudaErrorInvalidSymbol;
}
API cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, 0);
}
API cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind) {
  char* from = variable_address(symbol);
  return from ? now(copying(to, from + offset, size, CALLER), CALLER) : cudaErrorInvalidSymbol;
}
API cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t pitch, size_t width, size_t height, cudaMemcpyKind) {
  return now(copying({to, to_pitch}, {(void*)from, pitch}, {width, height, 1}, CALLER), CALLER);
}
API cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t pitch, size_t width, size_t height, cudaMemcpyKind, cudaStream_t stream) {
  return enqueue(stream, copying({to, to_pitch}, {(void*)from, pitch}, {width, height, 1}, CALLER));
}
API cudaMemcpy3D(const cudaMemcpy3DParms* copy) { return now(copying(*copy, CALLER), CALLER); }
API cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) { return enqueue(stream, copying(*copy, CALLER)); }
API cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return enqueue(stream, [=] { return size ? set_bytes(to, value, size) : cudaSuccess; });
}
API cudaMemset(void* to, int value, size_t size) { return cudaMemsetAsync(to, value, size, 0); }
API cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  if (pitch_of(width) == pitch) return cudaMemsetAsync(to, value, pitch * height, stream);
  for (size_t y = 0; y < height; y++) cudaMemsetAsync((char*)to + y * pitch, value, width, stream);
  return cudaSuccess;
}
API cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, 0);
}
API cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent size) {
  return cudaMemset2D(to.ptr, to.pitch, value, size.width, size.height * size.depth);
}

API cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) { return cudaGraphCreate(&capturing, 0); }
API cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) { return *graph = std::exchange(capturing, nullptr), cudaSuccess; }
API cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return *status = capturing && stream ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone, cudaSuccess;
}
API cudaGraphCreate(cudaGraph_t* graph, unsigned) { return *graph = new CUgraph_st, cudaSuccess; }
API cudaGraphAddKernelNode(cudaGraphNode_t*, cudaGraph_t graph, const cudaGraphNode_t*, size_t, const cudaKernelNodeParams* node) {
  graph->push_back(launching(node->func, {node->gridDim, node->blockDim, node->sharedMemBytes}, node->kernelParams));
  return cudaSuccess;
}
API cudaGraphAddMemcpyNode(cudaGraphNode_t*, cudaGraph_t graph, const cudaGraphNode_t*, size_t, const cudaMemcpy3DParms* copy) {
  return graph->push_back(copying(*copy, CALLER)), cudaSuccess;
}
API cudaGraphAddChildGraphNode(cudaGraphNode_t*, cudaGraph_t graph, const cudaGraphNode_t*, size_t, cudaGraph_t child) {
  return graph->insert(graph->end(), child->begin(), child->end()), cudaSuccess;
}
API cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) { return *clone = new CUgraph_st(*graph), cudaSuccess; }
API cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t*, size_t* count) { return *count = graph->size(), cudaSuccess; }
API cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  return *ready = (cudaGraphExec_t) new CUgraph_st(*graph), cudaSuccess;
}
API cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  return cudaGraphInstantiateWithFlags(ready, graph, 0);
}
API cudaGraphExecUpdate(cudaGraphExec_t ready, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* outcome) {
  return *(cudaGraph_t)ready = *graph, *outcome = {}, cudaSuccess;
}
API cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  for (const Work& work : *(cudaGraph_t)ready) enqueue(stream, work);
  return cudaSuccess;
}
