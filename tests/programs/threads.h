// Compares what each thread of a launch computes with a function of its index on the CPU.
#pragma once

#include "../../examples/common.h"

__device__ inline unsigned thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// A well-mixed number for each index, the same on both sides.
__host__ __device__ inline unsigned scramble(unsigned index) {
    const unsigned product = (index + 1) * 2654435761u;
    return product ^ product >> 13;
}

constexpr unsigned blocks = 3, block_size = 128, threads = blocks * block_size;

// Launches a kernel that writes one word for each thread to its first parameter.
template <typename Kernel, typename OnCpu, typename... Arguments>
void compare_threads(const char* name, Kernel kernel, OnCpu on_cpu, Arguments... arguments) {
    DeviceArray<unsigned> out(threads);
    // One word of dynamic shared memory for each thread.
    kernel<<<blocks, block_size, block_size * sizeof(unsigned)>>>(out.data(), arguments...);
    std::vector<unsigned> wanted(threads);
    for (unsigned i = 0; i < threads; ++i)
        wanted[i] = on_cpu(i);
    expect_equal(name, out.to_host(), wanted);
}
