// Two ways for threads to combine their results: a histogram through atomics in shared memory, and
// a sum through warp shuffles.
#include "common.h"

constexpr int bins = 256;

__global__ void histogram(int n, const unsigned* values, unsigned* counts) {
    __shared__ unsigned block_counts[bins];
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x)
        block_counts[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&block_counts[values[i] % bins], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x)
        atomicAdd(&counts[bin], block_counts[bin]);
}

__global__ void sum(int n, const unsigned* values, unsigned long long* total) {
    unsigned long long partial = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        partial += values[i];
    for (int distance = 16; distance > 0; distance /= 2)
        partial += __shfl_down_sync(~0u, partial, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, partial);
}

int main() {
    constexpr int n = 1'000'000, blocks = 320, threads = 256;
    const std::vector<unsigned> values = random_words(n, 1);

    DeviceArray<unsigned> device_values(values), device_counts(bins);
    DeviceArray<unsigned long long> device_total(1);
    histogram<<<blocks, threads>>>(n, device_values.data(), device_counts.data());
    sum<<<blocks, threads>>>(n, device_values.data(), device_total.data());

    std::vector<unsigned> counts(bins);
    unsigned long long total = 0;
    for (unsigned value : values) {
        ++counts[value % bins];
        total += value;
    }
    expect_equal("histogram", device_counts.to_host(), counts);
    expect_equal("sum", device_total.to_host(), {total});
    return exit_status;
}
