// Hashes, text, integer arithmetic and searches.
#include "common.cuh"

template <int UNROLL> __global__ void sha1_blocks(const unsigned* message, unsigned* digest, int n) {
    ITEM(i, n);
    unsigned w[16], a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
    for (int k = 0; k < 16; k++) w[k] = message[(size_t)i * 16 + k];
#pragma unroll UNROLL
    for (int t = 0; t < 80; t++) {
        if (t >= 16) w[t % 16] = rotl(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 1);
        unsigned f = t < 20 ? (b & c | ~b & d) + 0x5a827999 : t / 20 == 2 ? (b & c | b & d | c & d) + 0x8f1bbcdc : (b ^ c ^ d) + 0x6ed9eba1;
        unsigned next = rotl(a, 5) + f + e + w[t % 16];
        e = d, d = c, c = rotl(b, 30), b = a, a = next;
    }
    digest[i] = a, digest[n + i] = b, digest[2 * n + i] = c, digest[3 * n + i] = d, digest[4 * n + i] = e;
}

__global__ void table_cipher(const uint4* in, const unsigned* tables, uint4* out, int n, int rounds) {
    __shared__ unsigned t[4][256];
    for (int k = threadIdx.x; k < 1024; k += blockDim.x) t[k / 256][k % 256] = mix(tables[k] + 256 * k);
    __syncthreads();
    EACH(i, n) {
        uint4 s = in[i];
        auto column = [&](unsigned a, unsigned b, unsigned c, unsigned d) { return t[0][a & 255] ^ t[1][b >> 8 & 255] ^ t[2][c >> 16 & 255] ^ t[3][d >> 24]; };
        for (int r = 0; r < rounds; r++) s = {column(s.x, s.y, s.z, s.w), column(s.y, s.z, s.w, s.x), column(s.z, s.w, s.x, s.y), column(s.w, s.x, s.y, s.z) ^ r};
        out[i] = s;
    }
}

__global__ void min_hashes(const unsigned* tokens, u64* signature, int length) {
    u64 least = ~0ull, factor = 0x9e3779b97f4a7c15ull * (2 * threadIdx.x + 1);
    for (int k = 0; k < length; k++) {
        u64 h = (tokens[(size_t)blockIdx.x * length + k] + 1) * factor;
        least = min(least, (h ^ h >> 31) * 0xbf58476d1ce4e5b9ull);
    }
    signature[(size_t)blockIdx.x * blockDim.x + threadIdx.x] = least;
}

__global__ void bloom_insert(const unsigned* keys, unsigned* filter, int n, int words) {
    ITEM(i, n);
    for (unsigned k = 0, h = keys[i] + 256u * i; k < 3; k++) h = mix(h + k), atomicOr(filter + h / 32 % words, 1u << h % 32);
}

__global__ void distinct_sketch(const unsigned* keys, int* sketch, int n) {
    __shared__ int ranks[2048];
    for (int k = threadIdx.x; k < 2048; k += blockDim.x) ranks[k] = 0;
    __syncthreads();
    EACH(i, n) {
        unsigned h = mix(keys[i] + 256u * i);
        atomicMax(&ranks[h % 2048], __clz(h) + 1);
    }
    __syncthreads();
    for (int k = threadIdx.x; k < 2048; k += blockDim.x) atomicMax(sketch + k, ranks[k]);
}

__global__ void link_cells(const float2* points, int* head, int* next, int n, int side) {
    ITEM(i, n);
    next[i] = atomicExch(head + int(points[i].y * side) * side + int(points[i].x * side), i);
}

__global__ void modular_powers(const unsigned* base, unsigned* out, int n, unsigned modulus) {
    ITEM(i, n);
    u64 result = 1, b = base[i] + 2;
    for (unsigned e = mix(i) >> 8; e; e >>= 1, b = b * b % modulus)
        if (e & 1) result = result * b % modulus;
    out[i] = result;
}

template <int LIMBS> __global__ void multiply_long(const unsigned* a, const unsigned* b, unsigned* out, int n) {
    ITEM(i, n);
    unsigned x[LIMBS], product[2 * LIMBS] = {};
    for (int k = 0; k < LIMBS; k++) x[k] = a[k * n + i] * 0x9e3779b1u;
#pragma unroll
    for (int j = 0; j < LIMBS; j++) {
        u64 carry = 0, y = b[j * n + i] * 0x85ebca6bu;
        for (int k = 0; k < LIMBS; k++) product[j + k] = carry += x[k] * y + product[j + k], carry >>= 32;
        product[j + LIMBS] = carry;
    }
    for (int k = 0; k < 2 * LIMBS; k++) out[k * n + i] = product[k];
}

__constant__ char ALPHABET[65] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

__global__ void encode_base64(const u8* in, char* out, int n) {
    ITEM(i, n);
    unsigned group = in[3 * i] << 16 | in[3 * i + 1] << 8 | in[3 * i + 2];
    for (int k = 0; k < 4; k++) out[4 * i + k] = ALPHABET[group >> (18 - 6 * k) & 63];
}

__global__ void find_pattern(const u8* text, const u8* pattern, int* found, int n, int length) {
    EACH(i, n) {
        int k = 0;
        while (k < length && (text[i + k] & 3) == (pattern[k] & 3)) k++;
        if (k == length) atomicAdd(found, 1);
    }
}

__global__ void parse_fields(const u8* text, float* out, int n, int pitch) {
    ITEM(i, n);
    float value = 0, scale = 1;
    bool is_fraction = false;
    for (int k = 0; k < pitch; k++) {
        int c = text[(size_t)i * pitch + k];
        if (c < 16) break;
        if (c < 32) is_fraction = true;
        else if (c < 48) scale = -scale;
        else value = 10 * value + c % 10, scale *= is_fraction ? 0.1f : 1;
    }
    out[i] = value * scale;
}

__global__ void encode_runs(const u8* in, uchar2* out, int* lengths, int n, int chunk) {
    ITEM(i, n);
    size_t first = (size_t)i * chunk;
    int runs = 0;
    for (int k = 0; k < chunk;) {
        int start = k, level = in[first + k] > 40;
        while (k < chunk && (in[first + k] > 40) == level) k++;
        out[first + runs++] = make_uchar2(level, k - start);
    }
    lengths[i] = runs;
}

__global__ void erasure_parity(const u8* data, const u8* logs, const u8* powers, u8* parity, int n, int disks) {
    ITEM(i, n);
    int p = 0, q = 0;
    for (int d = 0; d < disks; d++) {
        int byte = data[(size_t)d * n + i];
        p ^= byte;
        if (byte) q ^= powers[logs[byte] + d];
    }
    parity[i] = p, parity[n + i] = q;
}

__global__ void sieve_segments(const int* offsets, int* counts, int primes) {
    __shared__ u8 struck[16384];
    for (int k = threadIdx.x; k < 16384; k += blockDim.x) struck[k] = 0;
    __syncthreads();
    for (int k = threadIdx.x; k < primes; k += blockDim.x)
        for (int p = 6 * k + 37, at = (offsets[k] + blockIdx.x * 16384u) % p; at < 16384; at += p) struck[at] = 1;
    __syncthreads();
    int left = 0;
    for (int k = threadIdx.x; k < 16384; k += blockDim.x) left += !struck[k];
    left = block_sum(left);
    if (threadIdx.x == 0) counts[blockIdx.x] = left;
}

__global__ void queens_search(int* solutions, int n, int side) {
    ITEM(i, n);
    unsigned columns[12], left[12], right[12], open[12], all = (1 << side) - 1;
    columns[0] = 1 << mix(i) % side, left[0] = columns[0] << 1, right[0] = columns[0] >> 1;
    open[0] = all & ~(columns[0] | left[0] | right[0]);
    int found = 0;
    for (int row = 0; row >= 0;) {
        if (!open[row]) { row--; continue; }
        unsigned bit = open[row] & -open[row];
        open[row] ^= bit;
        if ((columns[row] | bit) == all) { found++; continue; }
        columns[row + 1] = columns[row] | bit, left[row + 1] = (left[row] | bit) << 1, right[row + 1] = (right[row] | bit) >> 1;
        row++;
        open[row] = all & ~(columns[row] | left[row] | right[row]);
    }
    solutions[i] = found;
}

__global__ void knapsack_row(const int* before, int* after, int n, int weight) {
    ITEM(i, n);
    after[i] = i < weight ? before[i] : max(before[i], before[i - weight] + 17);
}

__global__ void inside_polygon(const float2* points, const float2* corners, u8* inside, int n, int count) {
    ITEM(i, n);
    float2 p = points[i];
    bool is_in = false;
    for (int k = 0, j = count - 1; k < count; j = k++)
        if ((corners[k].y > p.y) != (corners[j].y > p.y) && p.x < (corners[j].x - corners[k].x) * (p.y - corners[k].y) / (corners[j].y - corners[k].y) + corners[k].x)
            is_in = !is_in;
    inside[i] = is_in;
}

__global__ void interval_tree_hits(const float2* spans, const float* queries, int* hits, int n, int leaves) {
    ITEM(i, n);
    int stack[32], top = 1, count = 0;
    stack[0] = 1;
    while (top) {
        int node = stack[--top];
        if (node > 8 && fabsf(spans[node].x - queries[i]) > 0.7f * spans[node].y) continue;
        if (node >= leaves) count++;
        else stack[top++] = 2 * node, stack[top++] = 2 * node + 1;
    }
    hits[i] = count;
}

__global__ void tour_lengths(const unsigned short* tours, const float* distance, float* length, int n, int stops) {
    ITEM(i, n);
    float sum = 0;
    for (int k = 1; k < stops; k++) sum += distance[tours[(size_t)(k - 1) * n + i] * 256 + tours[(size_t)k * n + i]];
    length[i] = sum;
}

__global__ void run_programs(const u8* code, const float* x, float* out, int length) {
    float a = x[threadIdx.x], b = 1;
    for (int pc = 0; pc < length; pc++) switch (code[blockIdx.x * length + pc] % 6) {
        case 0: a += b; break;
        case 1: a *= 0.5f * b; break;
        case 2: b = sinf(a); break;
        case 3: a = a / (1 + b * b); break;
        case 4: b = x[threadIdx.x + pc]; break;
        default: a = sqrtf(fabsf(a));
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = a;
}
