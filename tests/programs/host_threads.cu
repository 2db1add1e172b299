// Four host threads that each start the runtime, allocate, launch and copy at the same time.
#include "threads.h"

#include <thread>

constexpr unsigned workers = 4, launches = 10;

__global__ void advance(unsigned* values, unsigned salt) {
    values[thread_index()] = scramble(values[thread_index()] + salt);
}

static std::vector<unsigned> work(unsigned worker) {
    DeviceArray<unsigned> values(random_words(threads, worker));
    cudaStream_t stream = nullptr;
    if (worker % 2)
        CHECK(cudaStreamCreate(&stream));
    for (unsigned launch = 0; launch < launches; ++launch)
        advance<<<blocks, block_size, 0, stream>>>(values.data(), worker + launch);
    CHECK(cudaStreamSynchronize(stream));
    return values.to_host();
}

int main() {
    std::vector<unsigned> results[workers];
    std::vector<std::thread> running;
    for (unsigned worker = 0; worker < workers; ++worker)
        running.emplace_back([&results, worker] { results[worker] = work(worker); });
    for (unsigned worker = 0; worker < workers; ++worker) {
        running[worker].join();
        std::vector<unsigned> wanted = random_words(threads, worker);
        for (unsigned& value : wanted)
            for (unsigned launch = 0; launch < launches; ++launch)
                value = scramble(value + worker + launch);
        expect_equal("host thread " + std::to_string(worker), results[worker], wanted);
    }
    return exit_status;
}
