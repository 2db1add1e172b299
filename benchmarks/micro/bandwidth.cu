// Measures the sustained bandwidth of L2 and DRAM, in bytes per SM cycle, with one block of 1,024
// threads on each SM. Prints a name and a value on each line.
#include "../../examples/common.h"

#include <algorithm>

constexpr int block_size = 1024;

__device__ void add_past_l1(uint4& sum, const uint4* address) {
    const uint4 loaded = __ldcg(address);
    sum = {sum.x + loaded.x, sum.y + loaded.y, sum.z + loaded.z, sum.w + loaded.w};
}

// Leaves in `cycles` how long the block took to run `work`.
template <typename Work>
__device__ void time_block(unsigned* cycles, Work work) {
    __syncthreads();
    const unsigned start = clock();
    work(blockIdx.x * block_size + threadIdx.x, gridDim.x * block_size);
    __syncthreads();
    if (threadIdx.x == 0)
        cycles[blockIdx.x] = unsigned(clock()) - start;
}

// Reads an array that fits in L2 over and over. Its length is a power of two.
__global__ void reread(const uint4* data, unsigned length, int reads, unsigned* sums,
                       unsigned* cycles) {
    time_block(cycles, [&](unsigned thread, unsigned threads) {
        uint4 sum = {};
#pragma unroll 4
        for (int read = 0; read < reads; ++read)
            add_past_l1(sum, &data[(thread + read * threads) & (length - 1)]);
        sums[thread] = sum.x + sum.y + sum.z + sum.w;
    });
}

// Adds five arrays into a sixth, so that DRAM also pays for turning its bus round.
constexpr int inputs = 5;

__global__ void stream(const uint4* in, unsigned length, uint4* out, unsigned* cycles) {
    time_block(cycles, [&](unsigned thread, unsigned threads) {
        for (unsigned i = thread; i < length; i += threads) {
            uint4 sum = {};
#pragma unroll
            for (int input = 0; input < inputs; ++input)
                add_past_l1(sum, &in[input * length + i]);
            out[i] = sum;
        }
    });
}

static int attribute(cudaDeviceAttr which) {
    int value = 0;
    CHECK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

static void report(const char* name, size_t bytes, const DeviceArray<unsigned>& block_cycles,
                   bool correct) {
    const std::vector<unsigned> cycles = block_cycles.to_host();
    std::printf("%s %.1f\n", name, double(bytes) / *std::max_element(cycles.begin(), cycles.end()));
    if (!correct)
        expect(name, false);
}

static uint4* as_vectors(const DeviceArray<unsigned>& words) {
    return reinterpret_cast<uint4*>(words.data());
}

static void measure_l2(int blocks) {
    constexpr unsigned length = (2 << 20) / sizeof(uint4), reads = 32;
    const unsigned threads = blocks * block_size;
    DeviceArray<unsigned> ones(std::vector<unsigned>(length * 4, 1)), sums(threads), cycles(blocks);
    // The first launch brings the array into L2.
    for (unsigned count : {length / threads + 1, reads})
        reread<<<blocks, block_size>>>(as_vectors(ones), length, count, sums.data(), cycles.data());
    report("l2_bandwidth", sizeof(uint4) * reads * threads, cycles,
           sums.to_host() == std::vector<unsigned>(threads, 4 * reads));
}

static void measure_dram(int blocks) {
    // Each array is about twice as large as L2, and gives every thread the same work.
    const unsigned threads = blocks * block_size;
    const unsigned length =
        (2 * attribute(cudaDevAttrL2CacheSize) / sizeof(uint4) / threads + 1) * threads;
    DeviceArray<unsigned> ones(std::vector<unsigned>(inputs * length * 4, 1)), out(length * 4),
        cycles(blocks);
    stream<<<blocks, block_size>>>(as_vectors(ones), length, as_vectors(out), cycles.data());
    report("dram_bandwidth", ones.bytes() + out.bytes(), cycles,
           out.to_host() == std::vector<unsigned>(out.size(), inputs));
}

int main() {
    const int blocks = attribute(cudaDevAttrMultiProcessorCount);
    measure_l2(blocks);
    measure_dram(blocks);
    return exit_status;
}
