// Compares an expression on the GPU with one on the CPU, over edge cases and random operands.
#pragma once

#include "../../examples/common.h"

#include <cstring>
#include <limits>
#include <type_traits>

template <typename To, typename From>
__host__ __device__ To bits_as(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <typename T>
struct Operands {
    T a, b, c;
};

template <typename T>
std::vector<T> edge_cases() {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>)
        return {0, 1, 2, 7, 31, 32, 33, 64, T(-1), T(-7), Limits::min(), Limits::max()};
    else
        return {0,
                T(-0.0),
                1,
                -1,
                0.5,
                1.5,
                -2.5,
                Limits::denorm_min(),
                Limits::min(),
                Limits::max(),
                Limits::infinity(),
                -Limits::infinity(),
                Limits::quiet_NaN()};
}

// Every triple of edge cases, then random bits, then (for floats) numbers of like magnitude.
template <typename T>
std::vector<Operands<T>> operands() {
    std::vector<Operands<T>> all;
    const std::vector<T> edges = edge_cases<T>();
    for (T a : edges)
        for (T b : edges)
            for (T c : edges)
                all.push_back({a, b, c});
    std::mt19937_64 engine(1);
    const auto any = [&] {
        const auto bits = engine();
        T value;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    };
    const auto moderate = [&] { return T((long long)engine() * 0x1p-57); };
    for (int i = 0; i < 1000; ++i) {
        all.push_back({any(), any(), any()});
        if constexpr (std::is_floating_point_v<T>)
            all.push_back({moderate(), moderate(), moderate()});
    }
    return all;
}

template <typename T, typename Result, typename Function>
__global__ void apply(int n, const Operands<T>* in, Result* out, Function function) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = function(in[i].a, in[i].b, in[i].c);
}

// Equal bits; or any two NaNs; or, given a tolerance, that close in absolute or relative terms.
template <typename Result>
bool agree(Result gpu, Result cpu, double tolerance) {
    if constexpr (std::is_floating_point_v<Result>) {
        if (std::isnan(cpu))
            return std::isnan(gpu);
        if (tolerance > 0 && std::isfinite(cpu))
            return std::abs(gpu - cpu) <= tolerance * std::max<double>(1, std::abs(cpu));
    }
    return std::memcmp(&gpu, &cpu, sizeof cpu) == 0;
}

template <typename T, typename OnGpu, typename OnCpu>
void compare(const char* name, double tolerance, OnGpu on_gpu, OnCpu on_cpu) {
    using Result = decltype(on_cpu(T(), T(), T()));
    const std::vector<Operands<T>> all = operands<T>();
    const int n = all.size();
    DeviceArray<Operands<T>> in(all);
    DeviceArray<Result> out(n);
    apply<<<(n + 127) / 128, 128>>>(n, in.data(), out.data(), on_gpu);
    const std::vector<Result> results = out.to_host();
    for (int i = 0; i < n; ++i) {
        const auto [a, b, c] = all[i];
        const Result wanted = on_cpu(a, b, c);
        if (!agree(results[i], wanted, tolerance)) {
            using Wide = long double;
            std::printf(
                "a = %.20Lg, b = %.20Lg, c = %.20Lg: %.20Lg on the GPU, %.20Lg on the CPU\n",
                Wide(a), Wide(b), Wide(c), Wide(results[i]), Wide(wanted));
            return expect(name, false);
        }
    }
    expect(name, true);
}

// The expressions use the operands a, b and c of type T. Needs nvcc's --extended-lambda.
#define CLOSE(T, gpu, cpu, tolerance)                                                              \
    compare<T>(                                                                                    \
        #T " " #gpu, tolerance, [] __device__(T a, T b, T c) { return gpu; },                      \
        [](T a, T b, T c) { return cpu; })
#define EQUAL(T, gpu, cpu) CLOSE(T, gpu, cpu, 0)
#define SAME(T, expression) EQUAL(T, expression, expression)
