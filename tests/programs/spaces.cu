// Loads and stores in every state space: global, shared, local, constant, parameter and generic.
#include "threads.h"

__constant__ unsigned primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__constant__ unsigned uploaded[threads];
__device__ unsigned squares[4] = {0, 1, 4, 9};
__device__ unsigned* last_square = &squares[3];
__device__ unsigned downloaded[threads];

__global__ void constants(unsigned* out) {
    const unsigned i = thread_index();
    out[i] = primes[i % 8] * uploaded[i] + primes[7];
}

__global__ void variables(unsigned* out) {
    const unsigned i = thread_index();
    out[i] = squares[i % 4] + *last_square;
    downloaded[i] = scramble(i);
}

__global__ void shared(unsigned* out) {
    __shared__ unsigned char fixed[block_size];
    extern __shared__ unsigned dynamic[];
    fixed[threadIdx.x] = thread_index();
    dynamic[threadIdx.x] = scramble(thread_index());
    __syncthreads();
    out[thread_index()] = fixed[threadIdx.x ^ 127] + dynamic[threadIdx.x ^ 33];
}

// Indices that depend on data keep the array out of registers.
__host__ __device__ unsigned walk_local_array(unsigned index) {
    unsigned cells[37];
    for (unsigned i = 0; i < 37; ++i)
        cells[i] = scramble(index + i);
    unsigned value = index;
    for (int step = 0; step < 20; ++step)
        value = cells[value % 37] += value >> 3;
    return value;
}

__global__ void local(unsigned* out) {
    out[thread_index()] = walk_local_array(thread_index());
}

struct Mixed {
    signed char tiny;
    double wide;
    short table[5];
    long long big;
};

__host__ __device__ unsigned sum_fields(const Mixed& mixed, unsigned index) {
    return mixed.tiny + int(mixed.wide) + mixed.table[index % 5] + (mixed.big >> 32);
}

__global__ void parameters(unsigned* out, char before, Mixed mixed, short after) {
    out[thread_index()] = before + sum_fields(mixed, thread_index()) + after;
}

__device__ __noinline__ unsigned increment(unsigned* anywhere) {
    return ++*anywhere;
}

// Neighbouring lanes of one load and one store reach three different spaces.
__global__ void generic(unsigned* out) {
    __shared__ unsigned in_shared[block_size];
    const unsigned i = thread_index();
    unsigned in_local = 1000 + i;
    in_shared[threadIdx.x] = 2000 + i;
    out[i] = 3000 + i;
    unsigned* const choices[] = {&in_local, &in_shared[threadIdx.x], &out[i]};
    unsigned* const chosen = choices[i % 3];
    const unsigned returned = increment(chosen);
    out[i] = returned + *chosen + __isShared(chosen) + 2 * __isGlobal(chosen);
}

__host__ __device__ unsigned read_widths(const unsigned* words, unsigned i) {
    const auto* bytes = reinterpret_cast<const signed char*>(words);
    short half_word;
    memcpy(&half_word, static_cast<const short*>(static_cast<const void*>(words)) + i, 2);
    return bytes[i * 3] + half_word + (unsigned char)bytes[i + 1];
}

__global__ void widths(unsigned* out, const unsigned* __restrict__ words) {
    const unsigned i = thread_index();
    const uint4 four = reinterpret_cast<const uint4*>(words)[i];
    const uint2 two = __ldcg(reinterpret_cast<const uint2*>(words) + i);
    out[i] = read_widths(words, i) + (four.x ^ four.y) + (four.z - four.w) + two.x * two.y;
}

__global__ void fill(unsigned* out) {
    out[thread_index()] += scramble(thread_index());
}

static void host_memory(const char* name, unsigned* on_host, unsigned* on_device) {
    std::vector<unsigned> wanted(threads);
    for (unsigned i = 0; i < threads; ++i) {
        on_host[i] = i;
        wanted[i] = i + scramble(i);
    }
    fill<<<blocks, block_size>>>(on_device);
    CHECK(cudaDeviceSynchronize());
    expect_equal(name, {on_host, on_host + threads}, wanted);
}

int main() {
    const std::vector<unsigned> words = random_words(4 * threads, 1);
    CHECK(cudaMemcpyToSymbol(uploaded, words.data(), sizeof uploaded));
    compare_threads("constant memory", constants, [&](unsigned i) {
        const unsigned primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
        return primes[i % 8] * words[i] + 19;
    });

    compare_threads("initialised variables", variables,
                    [](unsigned i) { return i % 4 * (i % 4) + 9; });
    unsigned last = 0;
    CHECK(cudaMemcpyFromSymbol(&last, downloaded, sizeof last, sizeof downloaded - sizeof last));
    expect("copy from a symbol", last == scramble(threads - 1));

    compare_threads("shared memory", shared,
                    [](unsigned i) { return (i ^ 127) % 256 + scramble(i ^ 33); });
    compare_threads("local memory", local, walk_local_array);

    const Mixed mixed = {-5, 1234.5, {10, -20, 30, -40, 50}, 77ll << 32};
    compare_threads(
        "parameters", parameters, [&](unsigned i) { return 9 + sum_fields(mixed, i) - 300; },
        char(9), mixed, short(-300));
    compare_threads("generic addresses", generic,
                    [](unsigned i) { return 2 * (1000 * (i % 3 + 1) + i + 1) + i % 3; });

    DeviceArray<unsigned> device_words(words);
    const auto on_cpu = [&](unsigned i) {
        const unsigned *four = &words[4 * i], *two = &words[2 * i];
        return read_widths(words.data(), i) + (four[0] ^ four[1]) + (four[2] - four[3]) +
               two[0] * two[1];
    };
    compare_threads("access widths", widths, on_cpu, device_words.data());

    unsigned *pinned, *mapped;
    CHECK(cudaHostAlloc(&pinned, threads * sizeof(unsigned), cudaHostAllocMapped));
    CHECK(cudaHostGetDevicePointer(&mapped, pinned, 0));
    host_memory("mapped host memory", pinned, mapped);
    CHECK(cudaFreeHost(pinned));
    return exit_status;
}
