// A half-precision matrix product on the tensor cores: each warp accumulates one 16 x 16 tile in
// single precision.
#include "common.h"

#include <mma.h>

namespace wmma = nvcuda::wmma;

constexpr int tile = 16, warps = 4;

__global__ void tensor_gemm(int n, const half* a, const half* b, float* c) {
    const int row = (blockIdx.y * warps + threadIdx.y) * tile, column = blockIdx.x * tile;
    wmma::fragment<wmma::matrix_a, tile, tile, tile, half, wmma::row_major> a_tile;
    wmma::fragment<wmma::matrix_b, tile, tile, tile, half, wmma::row_major> b_tile;
    wmma::fragment<wmma::accumulator, tile, tile, tile, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (int k = 0; k < n; k += tile) {
        wmma::load_matrix_sync(a_tile, a + row * n + k, n);
        wmma::load_matrix_sync(b_tile, b + k * n + column, n);
        wmma::mma_sync(sum, a_tile, b_tile, sum);
    }
    wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

static std::vector<half> random_halves(size_t count, unsigned seed) {
    const std::vector<float> numbers = random_floats(count, seed);
    return {numbers.begin(), numbers.end()};
}

int main() {
    constexpr int n = 256;
    static_assert(n % (tile * warps) == 0);
    const std::vector<half> a = random_halves(n * n, 1), b = random_halves(n * n, 2);

    DeviceArray<half> device_a(a), device_b(b);
    DeviceArray<float> device_c(n * n);
    const dim3 grid(n / tile, n / tile / warps), block(32, warps);
    tensor_gemm<<<grid, block>>>(n, device_a.data(), device_b.data(), device_c.data());

    const std::vector<float> wide_a(a.begin(), a.end()), wide_b(b.begin(), b.end());
    std::vector<float> c(n * n);
    for (int row = 0; row < n; ++row)
        for (int k = 0; k < n; ++k)
            for (int column = 0; column < n; ++column)
                c[row * n + column] += wide_a[row * n + k] * wide_b[k * n + column];
    // Tensor cores leave the order and rounding of the additions unspecified.
    expect_equal("tensor-core matrix product", device_c.to_host(), c, 1e-3);
    return exit_status;
}
