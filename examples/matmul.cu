// One matrix product computed twice: straight from global memory, and through tiles in shared
// memory. Compare the two launches' cycles, stalls and L1 traffic.
#include "common.h"

constexpr int tile = 16;

__global__ void matmul_naive(int n, const float* a, const float* b, float* c) {
    const int row = blockIdx.y * tile + threadIdx.y, column = blockIdx.x * tile + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; ++k)
        sum = fmaf(a[row * n + k], b[k * n + column], sum);
    c[row * n + column] = sum;
}

__global__ void matmul_tiled(int n, const float* a, const float* b, float* c) {
    __shared__ float a_tile[tile][tile], b_tile[tile][tile];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
    float sum = 0;
    for (int first = 0; first < n; first += tile) {
        a_tile[y][x] = a[row * n + first + x];
        b_tile[y][x] = b[(first + y) * n + column];
        __syncthreads();
        for (int k = 0; k < tile; ++k)
            sum = fmaf(a_tile[y][k], b_tile[k][x], sum);
        __syncthreads();
    }
    c[row * n + column] = sum;
}

int main() {
    constexpr int n = 256;
    static_assert(n % tile == 0);
    const std::vector<float> a = random_floats(n * n, 1), b = random_floats(n * n, 2);

    DeviceArray<float> device_a(a), device_b(b), naive(n * n), tiled(n * n);
    const dim3 grid(n / tile, n / tile), block(tile, tile);
    matmul_naive<<<grid, block>>>(n, device_a.data(), device_b.data(), naive.data());
    matmul_tiled<<<grid, block>>>(n, device_a.data(), device_b.data(), tiled.data());

    // The same operations in the same order give the same bits.
    std::vector<float> c(n * n);
    for (int row = 0; row < n; ++row)
        for (int k = 0; k < n; ++k)
            for (int column = 0; column < n; ++column) {
                float& sum = c[row * n + column];
                sum = std::fma(a[row * n + k], b[k * n + column], sum);
            }
    expect_equal("naive matrix product", naive.to_host(), c);
    expect_equal("tiled matrix product", tiled.to_host(), c);
    return exit_status;
}
