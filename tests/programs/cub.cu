// CUB's radix sort and scan, whose blocks wait on each other's partial results.
#include "../../examples/common.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include <algorithm>
#include <numeric>

// CUB's algorithms are called twice: to ask for the size of their workspace, and to run.
template <typename Algorithm>
void with_workspace(Algorithm algorithm) {
    size_t bytes = 0;
    CHECK(algorithm(nullptr, bytes));
    DeviceArray<char> workspace(bytes);
    CHECK(algorithm(workspace.data(), bytes));
    CHECK(cudaDeviceSynchronize());
}

static void sort(int n) {
    std::vector<unsigned> keys = random_words(n, 1), order(n);
    std::iota(order.begin(), order.end(), 0);
    DeviceArray<unsigned> keys_in(keys), keys_out(n), order_in(order), order_out(n);
    with_workspace([&](void* workspace, size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys_in.data(), keys_out.data(),
                                               order_in.data(), order_out.data(), n);
    });
    std::stable_sort(order.begin(), order.end(),
                     [&](unsigned a, unsigned b) { return keys[a] < keys[b]; });
    std::sort(keys.begin(), keys.end());
    expect_equal(std::to_string(n) + " sorted keys", keys_out.to_host(), keys);
    expect_equal(std::to_string(n) + " sorted values", order_out.to_host(), order);
}

static void scan(int n) {
    std::vector<unsigned> values = random_words(n, 2), sums(n);
    DeviceArray<unsigned> in(values), out(n);
    with_workspace([&](void* workspace, size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, in.data(), out.data(), n);
    });
    std::exclusive_scan(values.begin(), values.end(), sums.begin(), 0u);
    expect_equal(std::to_string(n) + " prefix sums", out.to_host(), sums);
}

int main() {
    // A sort that fits in one block has a kernel of its own.
    sort(1'000);
    sort(100'003);
    scan(1'000'003);
    return exit_status;
}
