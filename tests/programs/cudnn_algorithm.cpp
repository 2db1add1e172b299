// Asks cuDNN for one forward convolution, and prints the status that it returns.
//
// usage: cudnn_algorithm NUMBER
#include <cstdio>
#include <cstdlib>

#include <cuda_runtime.h>
#include <cudnn.h>

constexpr size_t room = 1 << 20;

static void* buffer() {
    void* pointer = nullptr;
    cudaMalloc(&pointer, room);
    return pointer;
}

int main(int argc, char** argv) {
    cudnnHandle_t cudnn;
    if (argc != 2 || cudnnCreate(&cudnn) != CUDNN_STATUS_SUCCESS)
        return 2;
    cudnnTensorDescriptor_t image;
    cudnnCreateTensorDescriptor(&image);
    cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 4, 8, 8);
    cudnnFilterDescriptor_t filter;
    cudnnCreateFilterDescriptor(&filter);
    cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, 4, 3, 3);
    cudnnConvolutionDescriptor_t padded;
    cudnnCreateConvolutionDescriptor(&padded);
    cudnnSetConvolution2dDescriptor(padded, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                    CUDNN_DATA_FLOAT);

    const float one = 1, zero = 0;
    const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(std::atoi(argv[1]));
    const cudnnStatus_t status =
        cudnnConvolutionForward(cudnn, &one, image, buffer(), filter, buffer(), padded, algorithm,
                                buffer(), room, &zero, image, buffer());
    std::puts(cudnnGetErrorString(status));
}
