// Integer arithmetic, logic and bit manipulation at every width.
#include "elementwise.h"

#include <algorithm>

using i8 = signed char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

// A divisor for which C++ defines the quotient.
template <typename T>
__host__ __device__ T divisor(T value) {
    return value == 0 || value == T(-1) ? 3 : value;
}

template <typename T>
T reversed(T value) {
    T result = 0;
    for (size_t bit = 0; bit < 8 * sizeof(T); ++bit)
        result = result << 1 | (value >> bit & 1);
    return result;
}

u32 permuted(u32 low, u32 high, u32 selector) {
    u32 result = 0;
    for (int byte = 0; byte < 4; ++byte)
        result |= ((u64(high) << 32 | low) >> 8 * (selector >> 4 * byte & 7) & 0xff) << 8 * byte;
    return result;
}

u32 dot_of_bytes(u32 a, u32 b, u32 sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += (a >> shift & 0xff) * (b >> shift & 0xff);
    return sum;
}

// The high word of a + (b << 32) + c + (a << 32), through the carry flag.
__device__ u32 add_with_carry(u32 a, u32 b, u32 c) {
    u32 high;
    asm("{ .reg .u32 low; add.cc.u32 low, %1, %3; addc.u32 %0, %2, %1; }"
        : "=r"(high)
        : "r"(a), "r"(b), "r"(c));
    return high;
}

void words() {
    SAME(u32, a + b - c);
    SAME(u32, a * b + c);
    SAME(u32, a / divisor(b));
    SAME(u32, a % divisor(b));
    SAME(i32, a / divisor(b));
    SAME(i32, a % divisor(b));
    SAME(i32, a / 7);
    SAME(i32, i64(a) * b + c);
    SAME(u32, u64(a) * b);
    SAME(u32, (a & b) | (~a ^ c));
    SAME(u32, a << (b & 31));
    SAME(u32, a >> (b & 31));
    SAME(i32, a >> (b & 31));
    SAME(u32, a >> 5 & 0x7ff);
    SAME(i32, a < b && b != c ? a : c);
    SAME(u32, a >= b || b == c ? b : c);
    EQUAL(i32, min(a, max(b, c)), std::min(a, std::max(b, c)));
    EQUAL(u32, min(a, max(b, c)), std::min(a, std::max(b, c)));
    EQUAL(i32, abs(a | 1), std::abs(a | 1));
    EQUAL(i32, __mulhi(a, b), i32(i64(a) * b >> 32));
    EQUAL(u32, __umulhi(a, b), u32(u64(a) * b >> 32));
    EQUAL(u32, __umul24(a, b), (a & 0xffffff) * (b & 0xffffff));
    EQUAL(u32, __usad(a, b, c), std::max(a, b) - std::min(a, b) + c);
    EQUAL(u32, __dp4a(a, b, c), dot_of_bytes(a, b, c));
    EQUAL(u32, add_with_carry(a, b, c), u32(b + a + ((u64(a) + c) >> 32)));
}

void bits() {
    EQUAL(u32, __popc(a), __builtin_popcount(a));
    EQUAL(u32, __clz(a), a ? __builtin_clz(a) : 32);
    EQUAL(u32, __ffs(a), __builtin_ffs(a));
    EQUAL(u32, __brev(a), reversed(a));
    EQUAL(u32, __byte_perm(a, b, c & 0x7777), permuted(a, b, c));
    EQUAL(u32, __funnelshift_l(a, b, c), u32((u64(b) << 32 | a) << (c & 31) >> 32));
    EQUAL(u32, __funnelshift_rc(a, b, c), u32((u64(b) << 32 | a) >> std::min(c, 32u)));
    EQUAL(u64, __popcll(a), __builtin_popcountll(a));
    EQUAL(u64, __clzll(a), a ? __builtin_clzll(a) : 64);
    EQUAL(u64, __brevll(a), reversed(a));
}

void other_widths() {
    SAME(u64, a * b + c);
    SAME(u64, a - b);
    SAME(u64, a / divisor(b));
    SAME(i64, a / divisor(b));
    SAME(i64, a % divisor(b));
    SAME(u64, a << (b & 63) ^ c >> (b & 63));
    SAME(i64, a >> (b & 63));
    SAME(i64, a < b ? i64(i32(c)) : i64(i8(c)));
    EQUAL(i64, __mul64hi(a, b), i64(__int128(a) * b >> 64));
    EQUAL(u64, __umul64hi(a, b), u64((unsigned __int128)a * b >> 64));
    SAME(i16, i16(a * b + c));
    SAME(i16, i16(a >> (b & 15)));
    SAME(i16, a < b ? a : c);
    SAME(u16, u16(a / divisor(b)));
    SAME(i8, a * b - c);
    SAME(i8, i8(a + b));
}

int main() {
    words();
    bits();
    other_widths();
    return exit_status;
}
