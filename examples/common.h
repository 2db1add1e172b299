// What the example, benchmark and test programs share: error checks, device arrays, repeatable
// inputs, and comparison with the CPU's answer.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

// Ends the program if a call fails. The runtime, cuDNN and cuBLAS all return 0 for success.
#define CHECK(call) check_status((call), #call, __FILE__, __LINE__)

template <typename Status>
void check_status(Status status, const char* call, const char* file, int line) {
    if (status != 0) {
        std::fprintf(stderr, "%s:%d: %s returned %d\n", file, line, call, int(status));
        std::exit(EXIT_FAILURE);
    }
}

// An array in device memory that frees itself.
template <typename T>
class DeviceArray {
public:
    // An array of zeros.
    explicit DeviceArray(size_t size) : size_(size) {
        CHECK(cudaMalloc(&data_, bytes()));
        CHECK(cudaMemset(data_, 0, bytes()));
    }
    explicit DeviceArray(const std::vector<T>& host) : size_(host.size()) {
        CHECK(cudaMalloc(&data_, bytes()));
        CHECK(cudaMemcpy(data_, host.data(), bytes(), cudaMemcpyHostToDevice));
    }
    DeviceArray(const DeviceArray&) = delete;
    DeviceArray& operator=(const DeviceArray&) = delete;
    ~DeviceArray() { cudaFree(data_); }

    T* data() const { return data_; }
    size_t size() const { return size_; }
    size_t bytes() const { return size_ * sizeof(T); }

    // The contents once earlier launches have finished. Ends the program if one of them failed.
    std::vector<T> to_host() const {
        CHECK(cudaGetLastError());
        std::vector<T> host(size_);
        CHECK(cudaMemcpy(host.data(), data_, bytes(), cudaMemcpyDeviceToHost));
        return host;
    }

private:
    T* data_ = nullptr;
    size_t size_;
};

// Random words, the same for a seed on every host.
inline std::vector<unsigned> random_words(size_t count, unsigned seed) {
    std::mt19937 engine(seed);
    std::vector<unsigned> words(count);
    for (unsigned& word : words)
        word = engine();
    return words;
}

// Random numbers from -limit to limit.
inline std::vector<float> random_floats(size_t count, unsigned seed, float limit = 1) {
    std::vector<float> numbers;
    for (unsigned word : random_words(count, seed))
        numbers.push_back((int(word) >> 8) * 0x1p-23f * limit);
    return numbers;
}

// The program's exit status: a failure once any comparison has failed.
inline int exit_status = EXIT_SUCCESS;

// Prints one line with the verdict on `name`.
inline void expect(const std::string& name, bool correct) {
    std::printf("%s: %s\n", name.c_str(), correct ? "correct" : "WRONG");
    if (!correct)
        exit_status = EXIT_FAILURE;
}

// Compares the GPU's answer with the CPU's: exactly, or within an absolute tolerance.
template <typename T>
void expect_equal(const std::string& name, const std::vector<T>& gpu, const std::vector<T>& cpu,
                  double tolerance = 0) {
    if (gpu.size() != cpu.size())
        return expect(name + " (length)", false);
    for (size_t i = 0; i < cpu.size(); ++i) {
        const long double got = gpu[i], wanted = cpu[i];
        if (!(std::abs(got - wanted) <= tolerance)) {
            std::printf("element %zu is %.20Lg on the GPU and %.20Lg on the CPU\n", i, got, wanted);
            return expect(name, false);
        }
    }
    expect(name, true);
}
