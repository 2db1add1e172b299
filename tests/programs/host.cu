// Runs one sound kernel, and then does as its arguments say. After a CUDA error it prints the
// error's name and exits with status 3, which shows that the process outlived it.
//
// usage: host wild-pointer | crash | open LIBRARY
#include "../../examples/common.h"

#include <dlfcn.h>

#include <csignal>

__global__ void first_kernel(unsigned* word) {
    *word = 0x0000000f;
}

__global__ void wild_store(unsigned* word) {
    *word = 1;
}

static cudaError_t open_and_run(const char* path, const DeviceArray<unsigned>& word) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        std::fprintf(stderr, "%s\n", dlerror());
        std::exit(EXIT_FAILURE);
    }
    const auto run = reinterpret_cast<cudaError_t (*)(unsigned*)>(dlsym(library, "run_plugin"));
    const cudaError_t status = run(word.data());
    if (status == cudaSuccess)
        expect_equal("the library's kernel", word.to_host(), {0xf0000000});
    dlclose(library);
    return status;
}

int main(int argc, char** argv) {
    DeviceArray<unsigned> word(1);
    first_kernel<<<1, 1>>>(word.data());
    expect_equal("first kernel", word.to_host(), {0x0000000f});
    std::fflush(stdout);

    const std::string action = argc > 1 ? argv[1] : "";
    cudaError_t status = cudaSuccess;
    if (action == "wild-pointer") {
        wild_store<<<1, 1>>>(reinterpret_cast<unsigned*>(0xdeadbee0));
        status = cudaDeviceSynchronize();
    } else if (action == "crash") {
        std::raise(SIGSEGV);
    } else if (action == "open" && argc == 3) {
        status = open_and_run(argv[2], word);
    } else {
        std::fprintf(stderr, "usage: %s wild-pointer | crash | open LIBRARY\n", argv[0]);
        return 2;
    }
    if (status != cudaSuccess) {
        std::printf("survived %s\n", cudaGetErrorName(status));
        return 3;
    }
    return exit_status;
}
