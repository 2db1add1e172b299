// Every atomic operation, contended, in global and in shared memory. Each outcome is one that does
// not depend on the order of the threads.
#include "threads.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <numeric>

struct Cells {
    unsigned long long wide_sum, wide_max;
    double double_sum;
    float float_sum;
    unsigned sum, difference, largest, all, any, parity, up, down, product, swapped, swapped_out,
        tickets;
    int smallest;
    half2 half_sums;
};

__host__ __device__ Cells initial_cells() {
    Cells cells = {};
    cells.all = ~0u;
    cells.product = 1;
    return cells;
}

__device__ unsigned update(Cells& cells, unsigned i) {
    const unsigned value = scramble(i);
    atomicAdd(&cells.wide_sum, value * 0x10001ull);
    atomicMax(&cells.wide_max, value * 0x10001ull);
    atomicAdd(&cells.double_sum, double(value));
    atomicAdd(&cells.float_sum, float(value % 64));
    atomicAdd(&cells.half_sums, __floats2half2_rn(1, i % 2));
    atomicAdd(&cells.sum, value);
    atomicSub(&cells.difference, value);
    atomicMax(&cells.largest, value);
    atomicMin(&cells.smallest, int(value));
    atomicAnd(&cells.all, ~(1u << value % 20));
    atomicOr(&cells.any, 1u << value % 20);
    atomicXor(&cells.parity, value);
    atomicInc(&cells.up, 99);
    atomicDec(&cells.down, 99);
    atomicAdd(&cells.swapped_out, atomicExch(&cells.swapped, value));
    for (unsigned guess = 1, seen;
         (seen = atomicCAS(&cells.product, guess, guess * (value | 1))) != guess;)
        guess = seen;
    return atomicAdd(&cells.tickets, 1);
}

__global__ void in_global(Cells* cells, unsigned* tickets) {
    tickets[thread_index()] = update(*cells, thread_index());
}

__global__ void in_shared(Cells* result, unsigned* tickets) {
    __shared__ Cells cells;
    if (threadIdx.x == 0)
        cells = initial_cells();
    __syncthreads();
    tickets[threadIdx.x] = update(cells, threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 0)
        *result = cells;
}

static void run(const std::string& space, void (*kernel)(Cells*, unsigned*), unsigned grid) {
    const unsigned n = grid * block_size;
    DeviceArray<Cells> cells(std::vector<Cells>{initial_cells()});
    DeviceArray<unsigned> device_tickets(n);
    kernel<<<grid, block_size>>>(cells.data(), device_tickets.data());
    const Cells gpu = cells.to_host()[0];

    Cells cpu = initial_cells();
    for (unsigned i = 0; i < n; ++i) {
        const unsigned value = scramble(i);
        cpu.wide_sum += value * 0x10001ull;
        cpu.double_sum += value;
        cpu.float_sum += value % 64;
        cpu.sum += value;
        cpu.largest = std::max(cpu.largest, value);
        cpu.smallest = std::min(cpu.smallest, int(value));
        cpu.any |= 1u << value % 20;
        cpu.parity ^= value;
        cpu.product *= value | 1;
    }
    expect(space + " add", gpu.sum == cpu.sum && gpu.difference == -cpu.sum);
    expect(space + " 64-bit add", gpu.wide_sum == cpu.wide_sum);
    expect(space + " float add", gpu.float_sum == cpu.float_sum);
    expect(space + " double add", gpu.double_sum == cpu.double_sum);
    expect(space + " half add", float(gpu.half_sums.x) == n && float(gpu.half_sums.y) == n / 2);
    expect(space + " min and max", gpu.largest == cpu.largest && gpu.smallest == cpu.smallest);
    expect(space + " 64-bit max", gpu.wide_max == cpu.largest * 0x10001ull);
    expect(space + " logic", gpu.any == cpu.any && gpu.all == ~cpu.any && gpu.parity == cpu.parity);
    expect(space + " inc and dec", gpu.up == n % 100 && gpu.down == 100 - n % 100);
    expect(space + " exchange", gpu.swapped + gpu.swapped_out == cpu.sum);
    expect(space + " compare and swap", gpu.product == cpu.product);

    std::vector<unsigned> tickets = device_tickets.to_host(), each_once(n);
    std::sort(tickets.begin(), tickets.end());
    std::iota(each_once.begin(), each_once.end(), 0);
    expect_equal(space + " returned values", tickets, each_once);
}

int main() {
    run("global", in_global, blocks);
    run("shared", in_shared, 1);
    return exit_status;
}
