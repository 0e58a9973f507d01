// Graphs, meshes and sparse data. `starts` and `targets` hold a graph in compressed rows.
#include "common.cuh"

#define GRAPH const int* __restrict__ starts, const int* __restrict__ targets
#define EDGES(e, node) for (int e = starts[node]; e < starts[node + 1]; e++)

__global__ void colour_round(GRAPH, const float* priority, const u8* coloured, u8* wins, int n) {
    ITEM(i, n);
    if (coloured[i] < 64) return;
    EDGES(e, i) if (coloured[targets[e]] >= 64 && priority[targets[e]] > priority[i]) return;
    wins[i] = 1;
}

__global__ void majority_label(GRAPH, const int* label, int* next, int n) {
    ITEM(i, n);
    int votes[16] = {}, best = 0;
    EDGES(e, i) votes[label[targets[e]] % 16]++;
    for (int k = 1; k < 16; k++) if (votes[k] > votes[best]) best = k;
    next[i] = best;
}

__global__ void peel_core(GRAPH, const int* degree, int* lost, int n, int k) {
    ITEM(i, n);
    if (degree[i] < k) EDGES(e, i) atomicSub(&lost[targets[e]], 1);
}

__global__ void edge_scores_warp(GRAPH, const float* features, float* scores, int n, int channels) {
    WARP_ITEM(i, n);
    EDGES(e, i) {
        float sum = 0;
        for (int c = lane; c < channels; c += 32) sum += features[(size_t)i * channels + c] * features[(size_t)targets[e] * channels + c];
        sum = warp_sum(sum);
        if (lane == 0) scores[e] = sum;
    }
}

__global__ void edge_scores_thread(GRAPH, const float4* features, float* scores, int n, int quads) {
    ITEM(i, n);
    EDGES(e, i) {
        float sum = 0;
        for (int c = 0; c < quads; c++) {
            float4 a = features[(size_t)i * quads + c], b = features[(size_t)targets[e] * quads + c];
            sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
        }
        scores[e] = sum;
    }
}

__global__ void sample_walks(GRAPH, int* walks, int n, int length) {
    ITEM(i, n);
    for (int s = 0, at = i; s < length; s++)
        walks[(size_t)i * length + s] = at = targets[starts[at] + mix(i * 131 + s) % (starts[at + 1] - starts[at])];
}

__global__ void expand_rows(const int* starts, int* rows, int n) {
    ITEM(i, n);
    EDGES(e, i) rows[e] = i;
}

__global__ void two_hop_work(GRAPH, int* work, int n) {
    WARP_ITEM(i, n);
    int sum = 0;
    for (int e = starts[i] + lane; e < starts[i + 1]; e += 32) sum += starts[targets[e] + 1] - starts[targets[e]];
    sum = __reduce_add_sync(FULL, sum);
    if (lane == 0) work[i] = sum;
}

__global__ void heaviest_edge(GRAPH, const float* weight, int* mate, int n) {
    ITEM(i, n);
    float most = 0;
    EDGES(e, i) if (weight[e] > most) most = weight[e], mate[i] = targets[e];
}

__global__ void find_roots(const int* targets, const u8* is_inner, int* root, int n) {
    ITEM(i, n);
    int at = i;
    for (int hops = 0; hops < 32 && is_inner[at] > 50; hops++) at = targets[at];
    root[i] = at;
}

template <typename T> __global__ void assemble_elements(const int4* targets, const T* xyz, T* load, int n) {
    ITEM(i, n);
    int4 corners = targets[i];
    int node[4] = {corners.x, corners.y, corners.z, corners.w};
    T d[3][3];
    for (int k = 0; k < 9; k++) d[k / 3][k % 3] = xyz[3 * node[k / 3 + 1] + k % 3] - xyz[3 * node[0] + k % 3];
    T volume = 0;
    for (int k = 0; k < 3; k++) volume += d[0][k] * (d[1][(k + 1) % 3] * d[2][(k + 2) % 3] - d[1][(k + 2) % 3] * d[2][(k + 1) % 3]);
    for (int k = 0; k < 4; k++) atomicAdd(load + node[k], fabs(volume) / 24);
}

__global__ void sph_density(GRAPH, const float4* particle, float* density, int n) {
    ITEM(i, n);
    float4 p = particle[i];
    float sum = 0;
    EDGES(e, i) {
        float4 o = particle[targets[e]];
        float q = 2.5f * norm3df(p.x - o.x, p.y - o.y, p.z - o.z);
        if (q < 1) sum += o.w * (1 - 1.5f * q * q + 0.75f * q * q * q);
        else if (q < 2) sum += o.w * 0.25f * (2 - q) * (2 - q) * (2 - q);
    }
    density[i] = sum;
}

__global__ void parity_messages(GRAPH, const float* belief, float* message, int n) {
    ITEM(check, n);
    float product = 1;
    EDGES(e, check) product *= tanhf(belief[targets[e]] + 1);
    EDGES(e, check) message[e] = 2 * atanhf(0.99f * product / tanhf(belief[targets[e]] + 1));
}

__global__ void factorise_ratings(const int* targets, const float* rating, const float* users, const float* items, float* step, int n) {
    WARP_ITEM(i, n);
    int user = targets[2 * i] * 32 + lane, item = targets[2 * i + 1] * 32 + lane;
    float error = rating[i] - warp_sum(users[user] * items[item]);
    atomicAdd(step + user, 1e-3f * error * items[item]);
}
