// The kernels on which simulation speed is measured. Each launch is one full wave of an 80-SM GPU,
// 2,048 threads on every SM, and is checked against the CPU.
//
// usage: kernels compute|divergent|shared|dram ROUNDS
#include "../examples/common.h"

#include <chrono>
#include <map>

constexpr int block_size = 256, blocks = 80 * 8, threads = blocks * block_size;

// Four chains of multiply-adds, each feeding the next.
__host__ __device__ float iterate(float seed, int rounds) {
    float a = seed, b = seed + 1, c = seed + 2, d = seed + 3;
    for (int round = 0; round < rounds; ++round) {
        a = fmaf(a, 0.5f, b);
        b = fmaf(b, -0.25f, c);
        c = fmaf(c, 0.125f, d);
        d = fmaf(d, 0.75f, seed);
    }
    return a + b + c + d;
}

__global__ void compute(int rounds, const float* in, float* out) {
    const int i = blockIdx.x * block_size + threadIdx.x;
    out[i] = iterate(in[i], rounds);
}

// Each round takes one of two loops, whose lengths depend on the thread's own data.
__host__ __device__ unsigned wander(unsigned state, int rounds) {
    for (int round = 0; round < rounds; ++round) {
        if (state >> 31) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
            for (unsigned steps = state >> 8 & 3; steps > 0; --steps)
                state = state * 1664525 + 1013904223;
        } else {
            do
                state = (state ^ state >> 15) * 2246822519u + 1;
            while (state >> 30 == 0);
        }
        state = state * 747796405 + round;
    }
    return state;
}

__global__ void divergent(int rounds, const unsigned* in, unsigned* out) {
    const int i = blockIdx.x * block_size + threadIdx.x;
    out[i] = wander(in[i], rounds);
}

// The middle of a ring of cells, its two neighbours and a far cell, read with a bank conflict.
__host__ __device__ float blur(const float* ring, unsigned cell) {
    const float near = ring[(cell - 1) % block_size] + ring[(cell + 1) % block_size];
    return (near + ring[cell] + ring[cell * 2 % block_size]) * 0.25f;
}

__global__ void shared(int rounds, const float* in, float* out) {
    __shared__ float ring[block_size];
    const int i = blockIdx.x * block_size + threadIdx.x;
    float value = in[i];
    for (int round = 0; round < rounds; ++round) {
        ring[threadIdx.x] = value;
        __syncthreads();
        value = blur(ring, threadIdx.x);
        __syncthreads();
    }
    out[i] = value;
}

// STREAM's triad. From three rounds on, the arrays outgrow a TITAN V's L2.
__global__ void dram(int rounds, const float* a, const float* b, float* out) {
    for (int i = blockIdx.x * block_size + threadIdx.x; i < rounds * threads; i += threads)
        out[i] = fmaf(3, a[i], b[i]);
}

// Launches a kernel and prints the host time that it took, for simulators that do not report it.
template <typename Kernel, typename... Arguments>
void launch(Kernel kernel, Arguments... arguments) {
    CHECK(cudaDeviceSynchronize());
    const auto start = std::chrono::steady_clock::now();
    kernel<<<blocks, block_size>>>(arguments...);
    CHECK(cudaDeviceSynchronize());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("kernel seconds: %.6f\n", elapsed.count());
}

void run_compute(int rounds) {
    std::vector<float> values = random_floats(threads, 1);
    DeviceArray<float> in(values), out(threads);
    launch(compute, rounds, in.data(), out.data());
    for (float& value : values)
        value = iterate(value, rounds);
    // Not every simulator rounds a multiply-add only once.
    expect_equal("result", out.to_host(), values, 1e-4);
}

void run_divergent(int rounds) {
    std::vector<unsigned> values = random_words(threads, 1);
    DeviceArray<unsigned> in(values), out(threads);
    launch(divergent, rounds, in.data(), out.data());
    for (unsigned& value : values)
        value = wander(value, rounds);
    expect_equal("result", out.to_host(), values);
}

void run_shared(int rounds) {
    std::vector<float> values = random_floats(threads, 1), next(threads);
    DeviceArray<float> in(values), out(threads);
    launch(shared, rounds, in.data(), out.data());
    for (int round = 0; round < rounds; ++round) {
        for (int i = 0; i < threads; ++i)
            next[i] = blur(&values[i - i % block_size], i % block_size);
        values.swap(next);
    }
    expect_equal("result", out.to_host(), values, 1e-6);
}

void run_dram(int rounds) {
    const int n = rounds * threads;
    std::vector<float> a = random_floats(n, 1), b = random_floats(n, 2);
    DeviceArray<float> device_a(a), device_b(b), out(n);
    launch(dram, rounds, device_a.data(), device_b.data(), out.data());
    for (int i = 0; i < n; ++i)
        b[i] = std::fma(3.0f, a[i], b[i]);
    expect_equal("result", out.to_host(), b, 1e-6);
}

int main(int argc, char** argv) {
    const std::map<std::string, void (*)(int)> kernels = {{"compute", run_compute},
                                                          {"divergent", run_divergent},
                                                          {"shared", run_shared},
                                                          {"dram", run_dram}};
    if (argc != 3 || !kernels.count(argv[1]) || std::atoi(argv[2]) < 1) {
        std::fprintf(stderr, "usage: %s compute|divergent|shared|dram ROUNDS\n", argv[0]);
        return 2;
    }
    kernels.at(argv[1])(std::atoi(argv[2]));
    return exit_status;
}
