// y = a x + y over a million elements: two loads and a store for each multiply-add, so memory sets
// the pace.
#include "common.h"

__global__ void saxpy(int n, float a, const float* x, float* y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = fmaf(a, x[i], y[i]);
}

int main() {
    constexpr int n = 1 << 20, threads = 256;
    constexpr float a = 2.5f;
    std::vector<float> x = random_floats(n, 1), y = random_floats(n, 2);

    DeviceArray<float> device_x(x), device_y(y);
    saxpy<<<(n + threads - 1) / threads, threads>>>(n, a, device_x.data(), device_y.data());

    for (int i = 0; i < n; ++i)
        y[i] = std::fma(a, x[i], y[i]);
    expect_equal("saxpy", device_y.to_host(), y);
    return exit_status;
}
