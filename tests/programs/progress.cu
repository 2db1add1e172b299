// Kernels that finish only if waiting threads let the others run, as they do from Volta on.
#include "threads.h"

#include <cooperative_groups.h>

// Every lane of every warp takes the same lock.
__device__ void count_under_lock(unsigned* lock, volatile unsigned* count) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
}

__global__ void global_lock(unsigned* lock, unsigned* count) {
    count_under_lock(lock, count);
}

__global__ void shared_lock(unsigned* out) {
    __shared__ unsigned lock, count;
    if (threadIdx.x == 0)
        lock = count = 0;
    __syncthreads();
    count_under_lock(&lock, &count);
    __syncthreads();
    out[thread_index()] = count;
}

// Each thread waits for the next one, so a warp's lanes finish from last to first.
__global__ void relay_within_block(unsigned* out) {
    __shared__ volatile unsigned baton;
    if (threadIdx.x == 0)
        baton = block_size - 1;
    __syncthreads();
    while (baton != threadIdx.x) {
    }
    out[thread_index()] = baton;
    baton = threadIdx.x - 1;
}

// Each block waits for the one that started before it, like a single-pass scan.
__global__ void relay_between_blocks(unsigned* started, volatile unsigned* sums) {
    if (threadIdx.x != 0)
        return;
    const unsigned rank = atomicAdd(started, 1);
    unsigned before = 0;
    while (rank > 0 && (before = sums[rank - 1]) == 0) {
    }
    sums[rank] = before + rank + 1;
}

// All blocks meet, and then each thread reads what a thread of a later block wrote.
__global__ void grid_barrier(unsigned* out, unsigned* arrived, volatile unsigned* cells) {
    cells[thread_index()] = scramble(thread_index());
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (*static_cast<volatile unsigned*>(arrived) < gridDim.x) {
        }
        __threadfence();
    }
    __syncthreads();
    out[thread_index()] = cells[(thread_index() + block_size) % threads];
}

// Moves the cells one block along in each turn, with the barrier that CUDA provides.
__global__ void rotate_cells(unsigned* cells, int turns) {
    const auto grid = cooperative_groups::this_grid();
    for (int turn = 0; turn < turns; ++turn) {
        const unsigned next = cells[(thread_index() + block_size) % threads];
        grid.sync();
        cells[thread_index()] = next;
        grid.sync();
    }
}

static void check_cooperative_groups() {
    std::vector<unsigned> before(threads), after(threads);
    int turns = 1;
    for (unsigned i = 0; i < threads; ++i) {
        before[i] = scramble(i);
        after[i] = scramble((i + 3 * block_size) % threads);
    }
    DeviceArray<unsigned> cells(before);
    unsigned* data = cells.data();
    void* arguments[] = {&data, &turns};
    for (; turns <= 2; ++turns)
        CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(rotate_cells),
                                          threads / block_size, block_size, arguments));
    expect_equal("cooperative grid", cells.to_host(), after);
}

int main() {
    DeviceArray<unsigned> lock(1), count(1);
    global_lock<<<2, 64>>>(lock.data(), count.data());
    expect_equal("lock in global memory", count.to_host(), {2 * 64});
    compare_threads("lock in shared memory", shared_lock, [](unsigned) { return block_size; });
    compare_threads("relay within a block", relay_within_block,
                    [](unsigned i) { return i % block_size; });

    // More blocks than a TITAN V holds at once.
    constexpr unsigned runners = 200;
    DeviceArray<unsigned> started(1), sums(runners);
    relay_between_blocks<<<runners, 1024>>>(started.data(), sums.data());
    expect("relay between blocks", sums.to_host().back() == runners * (runners + 1) / 2);

    DeviceArray<unsigned> arrived(1), cells(threads);
    compare_threads(
        "grid-wide barrier", grid_barrier,
        [](unsigned i) { return scramble((i + block_size) % threads); }, arrived.data(),
        cells.data());
    check_cooperative_groups();
    return exit_status;
}
