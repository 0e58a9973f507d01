// Databases, graphs and text.

__global__ void probe_hash_table(int n, int mask, const unsigned* keys, const unsigned* slots, int* places) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned key = keys[i], at = key * 2654435761u >> 8 & mask;
    while (slots[at] != key && slots[at] != 0) at = (at + 1) & mask;
    places[i] = slots[at] ? at : -1;
}

__global__ void compact_rows(int n, float limit, const float* prices, int* kept, int* counts) {
    __shared__ int count;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    bool keeps = i < n && prices[i] < limit;
    unsigned votes = __ballot_sync(~0u, keeps), lane = threadIdx.x % 32;
    int start = lane == 0 ? atomicAdd(&count, __popc(votes)) : 0;
    start = __shfl_sync(~0u, start, 0);
    if (keeps) kept[blockIdx.x * blockDim.x + start + __popc(votes & (1u << lane) - 1)] = i;
    __syncthreads();
    if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

__global__ void count_triangles(int nodes, const int* starts, const int* neighbours, int* triangles) {
    int u = blockIdx.x * blockDim.x + threadIdx.x, found = 0;
    if (u >= nodes) return;
    for (int edge = starts[u]; edge < starts[u + 1]; edge++) {
        int v = neighbours[edge], a = starts[u], b = starts[v];
        while (a < starts[u + 1] && b < starts[v + 1]) {
            int x = neighbours[a], y = neighbours[b];
            found += x == y, a += x <= y, b += y <= x;
        }
    }
    triangles[u] = found;
}

__global__ void relax_distances(int nodes, const int* starts, const int* neighbours, const float* lengths,
                                const float* before, float* after) {
    int u = blockIdx.x * blockDim.x + threadIdx.x;
    if (u >= nodes) return;
    float best = before[u];
    for (int edge = starts[u]; edge < starts[u + 1]; edge++) best = fminf(best, before[neighbours[edge]] + lengths[edge]);
    after[u] = best;
}

__global__ void shortest_paths_step(int n, int via, const int* before, int* after) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < n && j < n) after[i * n + j] = min(before[i * n + j], before[i * n + via] + before[via * n + j]);
}

__global__ void checksum_packets(int bytes, const unsigned char* packets, const unsigned* table, unsigned* sums) {
    __shared__ unsigned fast[256];
    fast[threadIdx.x] = table[threadIdx.x] * 2654435761u >> 3;
    __syncthreads();
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned sum = ~0u;
    for (int b = 0; b < bytes; b++) sum = fast[(sum ^ packets[i * bytes + b]) & 255] ^ sum >> 8;
    sums[i] = ~sum;
}

__global__ void chacha_stream(unsigned nonce, const unsigned* key, uint4* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, s[16];
    for (int w = 0; w < 16; w++) s[w] = w == 12 ? i : w == 13 ? nonce : key[w];
    auto mix = [&](int a, int b, int d, int turn) { s[a] += s[b], s[d] ^= s[a], s[d] = s[d] << turn | s[d] >> (32 - turn); };
    for (int round = 0; round < 10; round++)
#pragma unroll
        for (int q = 0; q < 8; q++) {
            int a = q % 4, slant = q / 4, b = 4 + (a + slant) % 4, c = 8 + (a + 2 * slant) % 4, d = 12 + (a + 3 * slant) % 4;
            mix(a, b, d, 16), mix(c, d, b, 12), mix(a, b, d, 8), mix(c, d, b, 7);
        }
    for (int w = 0; w < 4; w++) out[4 * i + w] = make_uint4(s[4 * w], s[4 * w + 1], s[4 * w + 2], s[4 * w + 3]);
}

__global__ void nearest_fingerprint(int stored, const ulonglong2* queries, const ulonglong2* library, int* nearest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, best = 1 << 30;
    ulonglong2 query = queries[i];
    for (int j = 0; j < stored; j++)
        best = min(best, (__popcll(query.x ^ library[j].x) + __popcll(query.y ^ library[j].y)) << 16 | j);
    nearest[i] = best & 0xffff;
}

// Each thread finds its place in two sorted runs, and merges eight elements from there.
__global__ void merge_runs(int n, const float* a, const float* b, float* out) {
    int first = 8 * (blockIdx.x * blockDim.x + threadIdx.x), low = max(0, first - n), high = min(first, n);
    while (low < high) {
        int middle = (low + high) / 2;
        if (a[middle] <= b[first - 1 - middle]) low = middle + 1;
        else high = middle;
    }
    for (int k = 0, i = low, j = first - low; k < 8; k++)
        out[first + k] = j >= n || (i < n && a[i] <= b[j]) ? a[i++] : b[j++];
}
