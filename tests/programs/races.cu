// Prints digests of results that depend on the order in which threads run. A real GPU gives others
// on every run; the simulator must not.
#include "threads.h"

constexpr unsigned racers = 200 * block_size, cells = 61;

__global__ void race(unsigned* counter, unsigned* tickets, float* sum, volatile unsigned* board) {
    const unsigned i = thread_index();
    for (unsigned round = 0; round <= scramble(blockIdx.x) % 4; ++round) {
        const unsigned ticket = atomicAdd(counter, 1);
        atomicAdd(sum, 1.0f / (1 + scramble(ticket + i) % 1000));
        // An unprotected read and write, whose address depends on the race before it.
        board[ticket % cells] = board[i % cells] * 3 + i;
        tickets[i] = tickets[i] * 31 + ticket + clock();
    }
}

static unsigned digest(const std::vector<unsigned>& words) {
    unsigned state = 0;
    for (unsigned word : words)
        state = scramble(state ^ word);
    return state;
}

int main() {
    DeviceArray<unsigned> counter(1), tickets(racers), board(cells);
    DeviceArray<float> sum(1);
    // Two launches that may overlap.
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) {
        CHECK(cudaStreamCreate(&stream));
        race<<<racers / block_size, block_size, 0, stream>>>(counter.data(), tickets.data(),
                                                             sum.data(), board.data());
    }
    std::printf("tickets %08x, board %08x, sum %a\n", digest(tickets.to_host()),
                digest(board.to_host()), sum.to_host()[0]);

    unsigned drawn = 0;
    for (unsigned i = 0; i < racers; ++i)
        drawn += 2 * (1 + scramble(i / block_size) % 4);
    expect_equal("tickets drawn", counter.to_host(), {drawn});
    return exit_status;
}
