// Streams and events: order within a stream, order across streams, and simulated time.
#include "threads.h"

// Takes about `cycles`, and then applies a step that does not commute with the others.
__global__ void step(unsigned* values, unsigned digit, long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
    values[thread_index()] = values[thread_index()] * 10 + digit;
}

static void fork_and_join() {
    constexpr size_t bytes = threads * sizeof(unsigned);
    cudaStream_t first, second;
    cudaEvent_t forked, joined;
    CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&forked, cudaEventDisableTiming));
    CHECK(cudaEventCreateWithFlags(&joined, cudaEventDisableTiming));
    unsigned *host, *device;
    CHECK(cudaMallocHost(&host, bytes));
    CHECK(cudaMalloc(&device, bytes));
    std::vector<unsigned> wanted(threads);
    for (unsigned i = 0; i < threads; ++i) {
        host[i] = i;
        wanted[i] = i * 1000 + 123;
    }

    // Earlier steps take longer, so a step that did not wait would overtake them.
    CHECK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, first));
    step<<<blocks, block_size, 0, first>>>(device, 1, 40'000);
    CHECK(cudaEventRecord(forked, first));
    CHECK(cudaStreamWaitEvent(second, forked));
    step<<<blocks, block_size, 0, second>>>(device, 2, 20'000);
    CHECK(cudaEventRecord(joined, second));
    CHECK(cudaStreamWaitEvent(first, joined));
    step<<<blocks, block_size, 0, first>>>(device, 3, 0);
    CHECK(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, first));

    // Asking must let time pass, or this would never end.
    cudaError_t status;
    while ((status = cudaStreamQuery(first)) == cudaErrorNotReady) {
    }
    CHECK(status);
    expect_equal("fork and join", {host, host + threads}, wanted);
    expect("an earlier event is complete", cudaEventQuery(joined) == cudaSuccess);

    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(host));
    CHECK(cudaEventDestroy(forked));
    CHECK(cudaEventDestroy(joined));
    CHECK(cudaStreamDestroy(first));
    CHECK(cudaStreamDestroy(second));
}

// Prints the time between two events on the default stream, with a long kernel in each of two other
// streams between them.
static void time_two_kernels(const char* name, cudaStream_t first, cudaStream_t second) {
    DeviceArray<unsigned> a(threads), b(threads);
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    CHECK(cudaEventRecord(start));
    step<<<blocks, block_size, 0, first>>>(a.data(), 7, 120'000);
    step<<<blocks, block_size, 0, second>>>(b.data(), 7, 120'000);
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float milliseconds = 0;
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    std::printf("%s_microseconds %.1f\n", name, milliseconds * 1000);
    expect(name, a.to_host().back() == 7 && b.to_host().back() == 7);
}

int main() {
    fork_and_join();
    cudaStream_t first, second;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    time_two_kernels("one_stream", first, first);
    time_two_kernels("two_streams", first, second);
    return exit_status;
}
