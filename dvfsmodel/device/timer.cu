// Each SM has a cycle counter of its own, so each gets its own slot.
extern "C" __global__ void dvfsmodel_stamp(longlong2 *stamps, int slots) {
    unsigned sm;
    long long nanoseconds;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    if (threadIdx.x == 0 && sm < slots) stamps[sm] = make_longlong2(clock64(), nanoseconds);
}

// Reads, since writing would leave dirty lines for the timed kernel to write back.
extern "C" __global__ void dvfsmodel_flush(int4 *zeros) {
    int4 value = zeros[blockIdx.x * blockDim.x + threadIdx.x];
    if (value.x | value.y | value.z | value.w) zeros[0].x = 0;
}

// A load that wakes the card and draws next to no power.
extern "C" __global__ void dvfsmodel_spin() {
    for (long long end = clock64() + 200000; clock64() < end;) {}
}
