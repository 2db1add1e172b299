// Measures the latency, in SM cycles, of each execution unit and memory level: one warp runs a
// chain of operations that each need the last one's result. Prints a name and a value on each line.
//
// The chains are unrolled inline PTX with nothing between their links, so that they measure the
// same thing whether ptxas has optimised them or not.
#include "../../examples/common.h"

#include <mma.h>

namespace wmma = nvcuda::wmma;

using Address = unsigned long long;

constexpr int links = 256;

// Times `links` calls of `step`. Passes before the last one warm the caches.
template <typename Step>
__device__ void time_chain(int passes, unsigned* cycles, Step step) {
#pragma unroll 1
    for (int pass = 0; pass < passes; ++pass) {
        unsigned start, stop;
        asm volatile("mov.u32 %0, %%clock;" : "=r"(start)::"memory");
#pragma unroll
        for (int link = 0; link < links; ++link)
            step(link);
        asm volatile("mov.u32 %0, %%clock;" : "=r"(stop)::"memory");
        *cycles = stop - start;
    }
}

// Every kernel reads its first operand from `value` and leaves its last result there, which keeps
// the compiler from folding the chain.

__global__ void fp32(int passes, unsigned* cycles, float* value) {
    float x = *value;
    time_chain(passes, cycles, [&](int) { asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(x)); });
    *value = x;
}

__global__ void int32(int passes, unsigned* cycles, unsigned* value) {
    unsigned x = *value;
    time_chain(passes, cycles, [&](int) { asm volatile("mad.lo.u32 %0, %0, %0, %0;" : "+r"(x)); });
    *value = x;
}

__global__ void fp16(int passes, unsigned* cycles, unsigned* value) {
    unsigned x = *value;
    time_chain(passes, cycles, [&](int) {
        asm volatile("fma.rn.f16x2 %0, %0, %0, %0;" : "+r"(x));
    });
    *value = x;
}

__global__ void fp64(int passes, unsigned* cycles, double* value) {
    double x = *value;
    time_chain(passes, cycles, [&](int) { asm volatile("fma.rn.f64 %0, %0, %0, %0;" : "+d"(x)); });
    *value = x;
}

__global__ void special_function(int passes, unsigned* cycles, float* value) {
    float x = *value;
    time_chain(passes, cycles, [&](int) {
        asm volatile("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    });
    *value = x;
}

__global__ void tensor(int passes, unsigned* cycles, float* value) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(a, *value);
    wmma::fill_fragment(b, *value);
    wmma::fill_fragment(sum, *value);
    time_chain(passes, cycles, [&](int) { wmma::mma_sync(sum, a, b, sum); });
    *value = sum.x[0];
}

__global__ void shared_memory(int passes, unsigned* cycles, unsigned* value) {
    __shared__ unsigned ring[links];
    for (int i = 0; i < links; ++i)
        ring[i] = __cvta_generic_to_shared(&ring[(i + 1) % links]);
    unsigned next = ring[*value];
    time_chain(passes, cycles, [&](int) {
        asm volatile("ld.shared.u32 %0, [%0];" : "+r"(next)::"memory");
    });
    *value = next;
}

__global__ void load_through_l1(int passes, unsigned* cycles, Address* value) {
    Address next = *value;
    time_chain(passes, cycles, [&](int) {
        asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(next)::"memory");
    });
    *value = next;
}

__global__ void load_past_l1(int passes, unsigned* cycles, Address* value) {
    Address next = *value;
    time_chain(passes, cycles, [&](int) {
        asm volatile("ld.global.cg.u64 %0, [%0];" : "+l"(next)::"memory");
    });
    *value = next;
}

__global__ void atomic(int passes, unsigned* cycles, Address* value) {
    Address next = *value;
    time_chain(passes, cycles, [&](int) {
        asm volatile("atom.global.add.u64 %0, [%0], 0;" : "+l"(next)::"memory");
    });
    *value = next;
}

// Reads a word of every sector. The data is zero, but the compiler cannot know.
__global__ void read_all(uint4* data) {
    uint4& sector = data[2 * (blockIdx.x * blockDim.x + threadIdx.x)];
    if (sector.x != 0)
        sector.y = 1;
}

static void evict_l2() {
    int l2_bytes = 0;
    CHECK(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, 0));
    const int blocks = 3 * l2_bytes / (256 * 32);
    DeviceArray<uint4> data(blocks * 256 * 2);
    read_all<<<blocks, 256>>>(data.data());
    CHECK(cudaDeviceSynchronize());
}

// Runs a chain from `first`, prints the cycles per link and returns the last result.
template <typename T>
T measure(const char* name, void (*kernel)(int, unsigned*, T*), T first, int threads,
          int passes = 2) {
    DeviceArray<unsigned> cycles(1);
    DeviceArray<T> value(std::vector<T>{first});
    kernel<<<1, threads>>>(passes, cycles.data(), value.data());
    std::printf("%s %.1f\n", name, double(cycles.to_host()[0]) / links);
    return value.to_host()[0];
}

// Chases pointers round a ring whose links are `stride` bytes apart.
static void chase(const char* name, void (*kernel)(int, unsigned*, Address*), size_t stride,
                  bool cold = false) {
    const size_t step = stride / sizeof(Address);
    DeviceArray<Address> ring(links * step);
    std::vector<Address> pointers(ring.size());
    for (int i = 0; i < links; ++i)
        pointers[i * step] = Address(ring.data() + (i + 1) % links * step);
    CHECK(cudaMemcpy(ring.data(), pointers.data(), ring.bytes(), cudaMemcpyHostToDevice));
    if (cold)
        evict_l2();
    const Address first = Address(ring.data());
    if (measure(name, kernel, first, 1, cold ? 1 : 2) != first)
        expect(name, false);
}

int main() {
    measure("fp32_latency", fp32, -0.5f, 32);
    measure("int32_latency", int32, 3u, 32);
    measure("fp16_latency", fp16, 0xb800b800, 32);
    measure("fp64_latency", fp64, -0.5, 32);
    measure("special_function_latency", special_function, 2.0f, 32);
    measure("wmma_latency", tensor, 1.0f, 32);
    measure("shared_latency", shared_memory, 0u, 1);
    chase("l1_latency", load_through_l1, 128);
    chase("l2_latency", load_past_l1, 128);
    // A prime number of lines apart, to visit every channel and many rows.
    chase("dram_latency", load_past_l1, 37 * 128, true);
    chase("atomic_latency", atomic, 128);
    return exit_status;
}
