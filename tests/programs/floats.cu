// Half, single and double arithmetic, rounding modes, conversions and the maths library.
#include "elementwise.h"

#include <cuda_fp16.h>

#include <cfenv>

using u16 = unsigned short;
using i64 = long long;
using u64 = unsigned long long;

// a * b + c under a rounding mode. The volatiles pin the operation between the two switches.
template <typename T>
T fma_rounded(int mode, T a, T b, T c) {
    const volatile T operand = a;
    std::fesetround(mode);
    const volatile T result = std::fma(operand, b, c);
    std::fesetround(FE_TONEAREST);
    return result;
}

// A GPU's conversion to an integer saturates.
template <typename Integer>
Integer saturated(long double value) {
    using Limits = std::numeric_limits<Integer>;
    return value <= Limits::min()   ? Limits::min()
           : value >= Limits::max() ? Limits::max()
                                    : Integer(value);
}

// Replaces NaN, for operations whose result on it differs between GPUs or is unspecified in C++.
template <typename T>
__host__ __device__ T number(T value) {
    return value == value ? value : T(3);
}

// Brings an operand into the range where the approximate instructions have their stated accuracy.
__host__ __device__ float small(float value) {
    return fabsf(value) < 64 && fabsf(value) > 1e-3f ? value / 32 : 1;
}

__host__ __device__ half as_half(u16 bits) {
    return __half_raw{bits};
}

__host__ __device__ float wide(u16 bits) {
    return __half2float(as_half(bits));
}

float to_nearest_half(double value) {
    return __half2float(__double2half(value));
}

__device__ half2 pair(u16 low, u16 high) {
    return __halves2half2(as_half(low), as_half(high));
}

void singles() {
    SAME(float, a + b);
    SAME(float, a - b);
    SAME(float, a* b);
    SAME(float, a / b);
    SAME(float, 1 / a);
    SAME(float, fmaf(a, b, c));
    SAME(float, sqrtf(a));
    SAME(float, -fabsf(a));
    SAME(float, copysignf(a, number(b)));
    SAME(float, fminf(a + 0.0f, b + 0.0f));
    SAME(float, fmaxf(a + 0.0f, b + 0.0f));
    SAME(float, floorf(a));
    SAME(float, ceilf(a));
    SAME(float, truncf(a));
    SAME(float, rintf(a));
    SAME(float, (a < b) + 2 * !(a >= c) + 4 * (b == c) + 8 * (a != b));
    EQUAL(float, __saturatef(a), a > 0 ? std::fmin(a, 1.0f) : 0.0f);
    EQUAL(float, __fmaf_rz(a, b, c), fma_rounded(FE_TOWARDZERO, a, b, c));
    EQUAL(float, __fadd_rd(a, b), fma_rounded(FE_DOWNWARD, a, 1.0f, b));
    EQUAL(float, __fmul_ru(a, b), fma_rounded(FE_UPWARD, a, b, -0.0f));
}

void doubles() {
    SAME(double, a + b);
    SAME(double, a* b);
    SAME(double, a / b);
    SAME(double, fma(a, b, c));
    SAME(double, sqrt(a));
    SAME(double, floor(a));
    SAME(double, a <= b ? -a : fabs(c));
    EQUAL(double, __fma_rd(a, b, c), fma_rounded(FE_DOWNWARD, a, b, c));
    EQUAL(double, __dadd_ru(a, b), fma_rounded(FE_UPWARD, a, 1.0, b));
}

void halves() {
    EQUAL(u16, float(__hadd(as_half(a), as_half(b))), to_nearest_half(double(wide(a)) + wide(b)));
    EQUAL(u16, float(__hmul(as_half(a), as_half(b))), to_nearest_half(double(wide(a)) * wide(b)));
    EQUAL(u16, float(__hfma(as_half(a), as_half(b), as_half(c))),
          to_nearest_half(double(wide(a)) * wide(b) + wide(c)));
    EQUAL(u16, int(__hlt(as_half(a), as_half(b))), int(wide(a) < wide(b)));
    EQUAL(u16, __low2float(__hsub2(pair(a, b), pair(c, a))),
          to_nearest_half(double(wide(a)) - wide(c)));
    EQUAL(u16, __high2float(__hfma2(pair(a, b), pair(b, c), pair(c, a))),
          to_nearest_half(double(wide(b)) * wide(c) + wide(a)));
}

void conversions() {
    SAME(u16, wide(a));
    SAME(float, __half2float(__float2half_rn(a)));
    SAME(float, __half2float(__float2half_rz(a)));
    SAME(float, double(a));
    SAME(double, float(a));
    SAME(int, float(a));
    SAME(unsigned, float(a));
    SAME(i64, float(a));
    SAME(u64, double(a));
    EQUAL(float, __float2int_rz(number(a)), saturated<int>(std::trunc(number(a))));
    EQUAL(float, __float2int_rn(number(a)), saturated<int>(std::rint(number(a))));
    EQUAL(float, __float2uint_ru(number(a)), saturated<unsigned>(std::ceil(number(a))));
    EQUAL(double, __double2ll_rd(number(a)), saturated<i64>(std::floor(number(a))));
}

void functions() {
    CLOSE(float, __sinf(small(a)), std::sin(small(a)), 2e-6);
    CLOSE(float, __cosf(small(a)), std::cos(small(a)), 2e-6);
    CLOSE(float, __expf(small(a)), std::exp(small(a)), 2e-6);
    CLOSE(float, __log2f(small(a)), std::log2(small(a)), 2e-6);
    CLOSE(float, __fdividef(small(a), small(b)), small(a) / small(b), 2e-6);
    CLOSE(float, rsqrtf(a), 1 / std::sqrt(a), 2e-6);
    CLOSE(float, expf(a), std::exp(a), 2e-6);
    CLOSE(float, logf(a), std::log(a), 2e-6);
    CLOSE(float, sinf(a), std::sin(a), 2e-6);
    CLOSE(float, tanhf(a), std::tanh(a), 2e-6);
    CLOSE(float, powf(number(a), number(b)), std::pow(number(a), number(b)), 2e-6);
    CLOSE(double, exp(a), std::exp(a), 1e-14);
    CLOSE(double, log(a), std::log(a), 1e-14);
    CLOSE(double, cos(a), std::cos(a), 1e-14);
    CLOSE(double, rsqrt(a), 1 / std::sqrt(a), 1e-14);
}

int main() {
    singles();
    doubles();
    halves();
    conversions();
    functions();
    return exit_status;
}
