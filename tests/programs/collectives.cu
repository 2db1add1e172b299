// What threads do together: shuffles, votes, matches and barriers, converged and diverged.
#include "threads.h"

constexpr unsigned everyone = ~0u;

// The mask of the lanes in thread i's warp whose index meets a condition.
template <typename Condition>
unsigned lanes_where(unsigned i, Condition condition) {
    unsigned mask = 0;
    for (unsigned lane = 0; lane < 32; ++lane)
        mask |= unsigned(condition(i / 32 * 32 + lane)) << lane;
    return mask;
}

template <typename Function>
__global__ void evaluate(unsigned* out, Function function) {
    out[thread_index()] = function(thread_index());
}

// Both expressions use the thread's index i. Needs nvcc's --extended-lambda.
#define EQUAL(gpu, cpu)                                                                            \
    do {                                                                                           \
        auto on_gpu = [] __device__(unsigned i) -> unsigned { return gpu; };                       \
        compare_threads(#gpu, evaluate<decltype(on_gpu)>, [](unsigned i) { return cpu; }, on_gpu); \
    } while (false)

// The two halves of a warp meet in one shuffle from different branches.
__device__ unsigned shuffle_across_branches(unsigned i) {
    if (i & 16)
        return __shfl_xor_sync(everyone, scramble(i), 16) / (i | 1);
    return __shfl_xor_sync(everyone, i, 16) % (i + 7);
}

__device__ unsigned shuffle_among_odd_lanes(unsigned i) {
    const unsigned odd = __ballot_sync(everyone, i % 2);
    return i % 2 ? __shfl_xor_sync(odd, scramble(i), 2) : 0;
}

// Lanes leave a loop at different times, and then exchange results through shared memory.
__device__ unsigned exchange_after_loop(unsigned i) {
    __shared__ unsigned cells[block_size];
    unsigned value = i;
    while (value % 5 != 0)
        value = scramble(value);
    cells[threadIdx.x] = value;
    __syncwarp();
    return cells[threadIdx.x ^ 1];
}

unsigned first_multiple_of_five(unsigned value) {
    return value % 5 == 0 ? value : first_multiple_of_five(scramble(value));
}

__device__ unsigned block_prefix_sum(unsigned i) {
    __shared__ unsigned sums[block_size];
    sums[threadIdx.x] = i;
    for (unsigned distance = 1; distance < block_size; distance *= 2) {
        __syncthreads();
        const unsigned before = threadIdx.x >= distance ? sums[threadIdx.x - distance] : 0;
        __syncthreads();
        sums[threadIdx.x] += before;
    }
    return sums[threadIdx.x];
}

// Warp 0 hands values to warp 1 through a named barrier that the other warps never reach.
__device__ unsigned hand_over(unsigned i) {
    __shared__ unsigned cells[32];
    if (threadIdx.x < 32) {
        cells[threadIdx.x] = scramble(i);
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        return cells[threadIdx.x - 32];
    }
    return 0;
}

// A barrier does not wait for threads that have exited.
__global__ void barrier_after_exits(unsigned* out) {
    __shared__ unsigned cells[block_size];
    if (threadIdx.x >= 40)
        return;
    cells[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[thread_index()] = cells[39 - threadIdx.x];
}

void shuffles() {
    EQUAL(__shfl_sync(everyone, scramble(i), i * 7), scramble(i / 32 * 32 + i * 7 % 32));
    EQUAL(__shfl_sync(everyone, scramble(i), 3, 8), scramble(i / 8 * 8 + 3));
    EQUAL(__shfl_up_sync(everyone, scramble(i), 5), scramble(i % 32 < 5 ? i : i - 5));
    EQUAL(__shfl_down_sync(everyone, scramble(i), 3, 16), scramble(i % 16 < 13 ? i + 3 : i));
    EQUAL(__shfl_xor_sync(everyone, scramble(i), 21), scramble(i ^ 21));
    EQUAL(shuffle_among_odd_lanes(i), i % 2 ? scramble(i ^ 2) : 0);
    EQUAL(shuffle_across_branches(i), i & 16 ? (i ^ 16) / (i | 1) : scramble(i ^ 16) % (i + 7));
}

void votes() {
    EQUAL(__ballot_sync(everyone, scramble(i) & 1),
          lanes_where(i, [](unsigned j) { return scramble(j) & 1; }));
    EQUAL(__any_sync(everyone, i == 70), i / 32 == 2);
    EQUAL(__all_sync(everyone, i != 70), i / 32 != 2);
    EQUAL(__uni_sync(everyone, i < 70), i / 32 != 2);
    EQUAL(__match_any_sync(everyone, i % 5),
          lanes_where(i, [&](unsigned j) { return j % 5 == i % 5; }));
}

void barriers() {
    EQUAL(exchange_after_loop(i), first_multiple_of_five(i ^ 1));
    EQUAL(block_prefix_sum(i), (i % block_size + 1) * (2 * i - i % block_size) / 2);
    EQUAL(__syncthreads_count(i < 150), i < 128 ? 128 : i < 256 ? 22 : 0);
    EQUAL(!!__syncthreads_and(i != 150), i / block_size != 1);
    EQUAL(!!__syncthreads_or(i == 150), i / block_size == 1);
    EQUAL(hand_over(i), i % block_size / 32 == 1 ? scramble(i - 32) : 0);
    compare_threads("barrier after exits", barrier_after_exits,
                    [](unsigned i) { return i % block_size < 40 ? 39 - i % block_size : 0; });
}

int main() {
    shuffles();
    votes();
    barriers();
    return exit_status;
}
