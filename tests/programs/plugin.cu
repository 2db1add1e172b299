// A shared library with one kernel, for host.cu to open. The tests also damage copies of it.
#include <cuda_runtime.h>

__global__ void reverse_bits(unsigned* word) {
    asm volatile("brev.b32 %0, %0;" : "+r"(*word));
}

extern "C" cudaError_t run_plugin(unsigned* word) {
    reverse_bits<<<1, 1>>>(word);
    const cudaError_t launched = cudaGetLastError();
    return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}
