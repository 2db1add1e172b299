// Tensor-core products in each shape, layout and accumulator type. The inputs are small integers,
// so every sum is exact.
#include "../../examples/common.h"

#include <mma.h>

#include <type_traits>

using namespace nvcuda::wmma;

// Wider than any tile, so that a mistaken stride shows.
constexpr int stride = 48, cells = stride * stride;

// d = 2 (a b + c), with b staged in shared memory.
template <int M, int N, typename LayoutA, typename LayoutB, typename Sum>
__global__ void multiply(const half* a, const half* b, const Sum* c, Sum* d, layout_t layout) {
    __shared__ __align__(32) half staged[cells];
    for (int i = threadIdx.x; i < cells; i += 32)
        staged[i] = b[i];
    __syncwarp();
    fragment<matrix_a, M, N, 16, half, LayoutA> a_tile;
    fragment<matrix_b, M, N, 16, half, LayoutB> b_tile;
    fragment<accumulator, M, N, 16, Sum> sum;
    load_matrix_sync(a_tile, a, stride);
    load_matrix_sync(b_tile, staged, stride);
    load_matrix_sync(sum, c, stride, layout);
    mma_sync(sum, a_tile, b_tile, sum);
    for (int i = 0; i < sum.num_elements; ++i)
        sum.x[i] += sum.x[i];
    store_matrix_sync(d, sum, stride, layout);
}

template <typename T>
std::vector<T> small_integers(unsigned seed) {
    std::vector<T> values;
    for (unsigned word : random_words(cells, seed))
        values.push_back(float(word % 9) - 4);
    return values;
}

static int at(bool by_rows, int row, int column) {
    return by_rows ? row * stride + column : column * stride + row;
}

template <int M, int N, typename LayoutA, typename LayoutB, typename Sum>
void run(const char* name, layout_t layout) {
    const std::vector<half> a = small_integers<half>(1), b = small_integers<half>(2);
    const std::vector<Sum> c = small_integers<Sum>(3);
    DeviceArray<half> device_a(a), device_b(b);
    DeviceArray<Sum> device_c(c), device_d(cells);
    multiply<M, N, LayoutA, LayoutB>
        <<<1, 32>>>(device_a.data(), device_b.data(), device_c.data(), device_d.data(), layout);

    std::vector<float> wanted(cells);
    for (int row = 0; row < M; ++row)
        for (int column = 0; column < N; ++column) {
            const int cell = at(layout == mem_row_major, row, column);
            float sum = c[cell];
            for (int k = 0; k < 16; ++k)
                sum += float(a[at(std::is_same_v<LayoutA, row_major>, row, k)]) *
                       float(b[at(std::is_same_v<LayoutB, row_major>, k, column)]);
            wanted[cell] = 2 * sum;
        }
    const std::vector<Sum> d = device_d.to_host();
    expect_equal(name, {d.begin(), d.end()}, wanted);
}

int main() {
    run<16, 16, row_major, col_major, float>("16x16, row by column, single", mem_row_major);
    run<16, 16, col_major, row_major, float>("16x16, column by row, single", mem_col_major);
    run<16, 16, row_major, row_major, half>("16x16, row by row, half", mem_row_major);
    run<32, 8, col_major, col_major, float>("32x8, column by column, single", mem_row_major);
    run<32, 8, row_major, col_major, half>("32x8, row by column, half", mem_col_major);
    run<8, 32, row_major, row_major, float>("8x32, row by row, single", mem_col_major);
    run<8, 32, col_major, row_major, half>("8x32, column by row, half", mem_row_major);
    return exit_status;
}
