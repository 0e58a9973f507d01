// Text, bits and games.
#include "../common.cuh"

__global__ void reverse_complement(const u8* reads, u8* out, int n, int length) {
    WARP_ITEM(i, n);
    for (int k = lane; k < length; k += 32) out[(size_t)i * length + k] = "TGCA"[reads[(size_t)(i + 1) * length - 1 - k] >> 1 & 3];
}

__global__ void canonical_kmers(const u8* bases, u64* out, int n, int k) {
    ITEM(i, n);
    u64 forward = 0, backward = 0;
    for (int j = 0; j < k; j++) forward = forward << 2 | bases[i + j] & 3, backward |= u64(~bases[i + j] & 3) << 2 * j;
    out[i] = min(forward, backward);
}

__global__ void count_characters(const uint4* text, int* count, int n) {
    int sum = 0;
    EACH(i, n) {
        uint4 v = text[i];
        unsigned words[4] = {v.x, v.y, v.z, v.w};
        for (unsigned w : words) sum += 4 - __popc(w & ~(w << 1) & 0x80808080);
    }
    sum = __reduce_add_sync(FULL, sum);
    if (threadIdx.x % 32 == 0) atomicAdd(count, sum);
}

__global__ void decode_prefix_codes(const u8* stream, const uchar2* table, u8* out, int n, int symbols) {
    __shared__ uchar2 codes[256];
    for (int k = threadIdx.x; k < 256; k += blockDim.x) codes[k] = table[k];
    __syncthreads();
    ITEM(i, n);
    const u8* mine = stream + (size_t)i * symbols;
    for (int k = 0, bit = 0; k < symbols; k++) {
        uchar2 code = codes[(mine[bit / 8] << 8 | mine[bit / 8 + 1]) >> (8 - bit % 8) & 255];
        out[(size_t)k * n + i] = code.x, bit += 1 + code.y % 8;
    }
}

__global__ void bit_planes(const unsigned* in, unsigned* out, int n) {
    WARP_ITEM(i, n);
    unsigned word = in[i * 32 + lane], mine = 0;
    for (int b = 0; b < 32; b++)
        if (unsigned plane = __ballot_sync(FULL, word >> b & 1); lane == b) mine = plane;
    out[(size_t)lane * n + i] = mine;
}

__global__ void format_integers(const int* values, char* text, int n) {
    ITEM(i, n);
    unsigned v = mix(i) >> values[i] % 32;
    char* end = text + 12 * (size_t)i + 11;
    *end = ',';
    do *--end = '0' + v % 10;
    while (v /= 10);
}

__global__ void sudoku_candidates(const u8* boards, unsigned short* open) {
    __shared__ unsigned used[27];
    int t = threadIdx.x, r = t / 9, c = t % 9, box = r / 3 * 3 + c / 3, digit = boards[blockIdx.x * 81 + t] % 24;
    if (t < 27) used[t] = 0;
    __syncthreads();
    if (digit < 9) atomicOr(used + r, 1 << digit), atomicOr(used + 9 + c, 1 << digit), atomicOr(used + 18 + box, 1 << digit);
    __syncthreads();
    open[blockIdx.x * 81 + t] = ~(used[r] | used[9 + c] | used[18 + box]) & 511;
}

__global__ void deal_hands(int* flushes, int n, int deals) {
    ITEM(i, n);
    unsigned state = mix(i);
    int found = 0;
    for (int d = 0; d < deals; d++) {
        u64 hand = 0;
        while (__popcll(hand) < 7) hand |= 1ull << int(52 * uniform(state));
        for (int suit = 0; suit < 4; suit++) found += __popcll(hand >> 13 * suit & 8191) >= 5;
    }
    flushes[i] = found;
}

__global__ void legal_flips(const u64* boards, u64* moves, int n) {
    ITEM(i, n);
    u64 mine = (boards[2 * i] + i) * 0x9e3779b97f4a7c15ull, theirs = boards[2 * i + 1] * 0xbf58476d1ce4e5b9ull & ~mine, found = 0;
    const int shifts[4] = {1, 7, 8, 9};
    for (int s : shifts) {
        u64 inner = s == 8 ? theirs : theirs & 0x7e7e7e7e7e7e7e7eull, up = inner & mine << s, down = inner & mine >> s;
        for (int k = 0; k < 5; k++) up |= inner & up << s, down |= inner & down >> s;
        found |= up << s | down >> s;
    }
    moves[i] = found & ~(mine | theirs);
}

__global__ void residue_products(const u64* a, const u64* b, const u64* moduli, u64* out, int width, int height) {
    INSIDE(x, y, 0);
    size_t i = (size_t)y * width + x;
    u64 q = 2 * moduli[y] + 0x1fffffffffe00001ull, low = a[i] * b[i], high = __umul64hi(a[i], b[i]), back = __umul64hi(low * (2 - q), q);
    out[i] = high < back ? high - back + q : high - back;
}

__global__ void longest_matches(const u8* text, uchar2* out, int window) {
    extern __shared__ u8 near[];
    for (int k = threadIdx.x; k < 2 * blockDim.x; k += blockDim.x) near[k] = text[(size_t)blockIdx.x * blockDim.x + k] & 3;
    __syncthreads();
    int at = window + threadIdx.x, longest = 0, back = 0;
    for (int d = 1; d <= window; d++) {
        int k = 0;
        while (k < 16 && near[at - d + k] == near[at + k]) k++;
        if (k > longest) longest = k, back = d;
    }
    out[(size_t)blockIdx.x * blockDim.x + threadIdx.x] = make_uchar2(longest, back);
}

__global__ void breed_genomes(const float* fitness, const unsigned* parents, unsigned* children, int n, int words) {
    WARP_ITEM(i, n);
    int chosen[2];
    for (int p = 0; p < 2; p++) {
        int a = mix(4 * i + 2 * p) % n, b = mix(4 * i + 2 * p + 1) % n;
        chosen[p] = fitness[a] > fitness[b] ? a : b;
    }
    for (int k = lane; k < words; k += 32) children[(size_t)i * words + k] = parents[(size_t)chosen[k < mix(i) % words] * words + k] ^ (mix(i + k) < 1u << 24);
}

__global__ void match_rules(const uint4* packets, const uint4* rules, int* verdict, int n, int count) {
    ITEM(i, n);
    uint4 p = packets[i];
    int k = 0;
    while (k < count && !((p.x ^ rules[k].x) < 64 && (p.y ^ rules[k].y) < 64 && p.z >= rules[k].z)) k++;
    verdict[i] = k;
}

__global__ void traffic_step(const int* gap, const u8* speed, int* next_gap, u8* next_speed, int n) {
    EACH(i, n) {
        auto chosen = [&](int car) { return max(min(min(speed[car] % 6 + 1, 5), gap[car] / 16) - (mix(car) < 1u << 30), 0); };
        next_speed[i] = chosen(i), next_gap[i] = gap[i] + chosen((i + 1) % n) - chosen(i);
    }
}
