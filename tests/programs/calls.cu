// Control flow that stays in the PTX: plain, recursive, indirect and virtual calls, a switch, and
// printf.
#include "threads.h"

#define BOTH __host__ __device__ __noinline__

struct Triple {
    char tag;
    double weight;
    unsigned words[3];
};

BOTH Triple rotate(Triple in, unsigned* calls) {
    ++*calls;
    return {char(in.tag + 1), in.weight * 2, {in.words[1], in.words[2], in.words[0] + 1}};
}

BOTH unsigned pass_structures(unsigned i) {
    unsigned calls = 0;
    Triple triple = {1, double(i), {i, scramble(i), 7}};
    for (unsigned turn = 0; turn < i % 4; ++turn)
        triple = rotate(triple, &calls);
    return triple.tag + unsigned(triple.weight) + triple.words[0] + 100 * calls;
}

BOTH unsigned fibonacci(unsigned n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

BOTH unsigned recurse(unsigned i) {
    return fibonacci(i % 11);
}

// Each level keeps an array in its own frame, and reads its caller's.
BOTH unsigned descend(const unsigned* above, unsigned depth) {
    unsigned frame[4];
    for (int k = 0; k < 4; ++k)
        frame[k] = above[(k + depth) % 4] * 3 + depth;
    return depth == 0 ? frame[0] : descend(frame, depth - 1) ^ frame[depth % 4];
}

BOTH unsigned recurse_with_frames(unsigned i) {
    const unsigned top[] = {i, i + 1, scramble(i), 5};
    return descend(top, i % 6);
}

BOTH unsigned twice(unsigned x) {
    return 2 * x;
}

using Function = unsigned (*)(unsigned);
__device__ Function table[] = {twice, recurse, pass_structures};

__global__ void call_through_table(unsigned* out) {
    out[thread_index()] = table[thread_index() % 3](thread_index());
}

struct Shape {
    unsigned size;
    BOTH virtual unsigned area() const { return size * size; }
};

struct Triangle : Shape {
    BOTH unsigned area() const override { return size * (size + 1) / 2; }
};

BOTH unsigned area_of(const Shape& shape) {
    return shape.area();
}

BOTH unsigned call_virtually(unsigned i) {
    Shape square;
    Triangle triangle;
    square.size = triangle.size = i;
    return area_of(scramble(i) & 1 ? square : triangle);
}

BOTH unsigned interpret(unsigned i) {
    unsigned value = i;
    for (unsigned program = scramble(i); program != 0; program >>= 3) {
        switch (program & 7) {
        case 0:
            value += 11;
            break;
        case 1:
            value *= 3;
            break;
        case 2:
            value ^= value >> 3;
            break;
        case 3:
            value = twice(value);
            break;
        case 4:
            value /= program;
            break;
        case 5:
            continue;
        case 6:
            return ~value;
        default:
            value -= i;
        }
        ++value;
    }
    return value;
}

template <Function function>
__global__ void call(unsigned* out) {
    out[thread_index()] = function(thread_index());
}

__global__ void print() {
    if (threadIdx.x == 5)
        printf("thread %d says %s %.2f %llx\n", threadIdx.x, "hello", 1.5, 1ull << 40);
}

int main() {
    compare_threads("structures by value", call<pass_structures>, pass_structures);
    compare_threads("recursion", call<recurse>, recurse);
    compare_threads("recursion with frames", call<recurse_with_frames>, recurse_with_frames);
    compare_threads("function pointers", call_through_table, [](unsigned i) {
        return i % 3 == 0 ? twice(i) : i % 3 == 1 ? recurse(i) : pass_structures(i);
    });
    compare_threads("virtual calls", call<call_virtually>, call_virtually);
    compare_threads("switch", call<interpret>, interpret);
    print<<<1, 32>>>();
    CHECK(cudaDeviceSynchronize());
    return exit_status;
}
