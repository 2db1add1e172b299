// LeNet inference on cuDNN 7 and cuBLAS, with random weights. Every layer runs on the GPU and on
// the CPU, and their outputs are compared.
//
// The batch of one and the choice of algorithms keep the libraries to kernels that ship as PTX.
#include "common.h"

#include <cublas_v2.h>
#include <cudnn.h>

#include <algorithm>
#include <numeric>

namespace {

constexpr float one = 1, zero = 0;

// Square feature maps of one image, on the GPU and on the CPU.
struct Maps {
    int channels, side;
    std::vector<float> cpu;
    DeviceArray<float> gpu;
    cudnnTensorDescriptor_t shape;

    Maps(int channels, int side, const std::vector<float>& values)
        : channels(channels), side(side), cpu(values), gpu(values) {
        CHECK(cudnnCreateTensorDescriptor(&shape));
        CHECK(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, channels,
                                         side, side));
    }
    Maps(int channels, int side)
        : Maps(channels, side, std::vector<float>(channels * side * side)) {}
    ~Maps() { cudnnDestroyTensorDescriptor(shape); }

    float& at(int channel, int y, int x) { return cpu[(channel * side + y) * side + x]; }
    void compare(const char* layer) const { expect_equal(layer, gpu.to_host(), cpu, 1e-4); }
};

class Network {
public:
    Network() {
        CHECK(cudnnCreate(&cudnn_));
        CHECK(cublasCreate(&cublas_));
    }
    ~Network() {
        cublasDestroy(cublas_);
        cudnnDestroy(cudnn_);
    }

    void convolve(Maps& in, Maps& out, cudnnConvolutionFwdAlgo_t algorithm) {
        const int window = in.side - out.side + 1, fan_in = in.channels * window * window;
        const std::vector<float> weights = random_weights(out.channels * fan_in, fan_in);
        const DeviceArray<float> device_weights(weights);

        cudnnFilterDescriptor_t filter;
        CHECK(cudnnCreateFilterDescriptor(&filter));
        CHECK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, out.channels,
                                         in.channels, window, window));
        cudnnConvolutionDescriptor_t convolution;
        CHECK(cudnnCreateConvolutionDescriptor(&convolution));
        CHECK(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1,
                                              CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
        size_t bytes = 0;
        CHECK(cudnnGetConvolutionForwardWorkspaceSize(cudnn_, in.shape, filter, convolution,
                                                      out.shape, algorithm, &bytes));
        const DeviceArray<char> workspace(std::max<size_t>(bytes, 1));
        CHECK(cudnnConvolutionForward(cudnn_, &one, in.shape, in.gpu.data(), filter,
                                      device_weights.data(), convolution, algorithm,
                                      workspace.data(), bytes, &zero, out.shape, out.gpu.data()));
        CHECK(cudnnDestroyConvolutionDescriptor(convolution));
        CHECK(cudnnDestroyFilterDescriptor(filter));

        for (int channel = 0; channel < out.channels; ++channel)
            for (int y = 0; y < out.side; ++y)
                for (int x = 0; x < out.side; ++x)
                    for (int i = 0; i < fan_in; ++i)
                        out.at(channel, y, x) +=
                            weights[channel * fan_in + i] *
                            in.at(i / (window * window), y + i / window % window, x + i % window);
        add_bias(out);
    }

    // The largest of each 2 x 2 window.
    void pool(Maps& in, Maps& out) {
        cudnnPoolingDescriptor_t pooling;
        CHECK(cudnnCreatePoolingDescriptor(&pooling));
        CHECK(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, 2, 0,
                                          0, 2, 2));
        CHECK(cudnnPoolingForward(cudnn_, pooling, &one, in.shape, in.gpu.data(), &zero, out.shape,
                                  out.gpu.data()));
        CHECK(cudnnDestroyPoolingDescriptor(pooling));

        for (int c = 0; c < out.channels; ++c)
            for (int y = 0; y < in.side; y += 2)
                for (int x = 0; x < in.side; x += 2)
                    out.at(c, y / 2, x / 2) =
                        std::max({in.at(c, y, x), in.at(c, y, x + 1), in.at(c, y + 1, x),
                                  in.at(c, y + 1, x + 1)});
    }

    void connect_fully(Maps& in, Maps& out) {
        const int inputs = in.cpu.size(), outputs = out.cpu.size();
        const std::vector<float> weights = random_weights(outputs * inputs, inputs);
        const DeviceArray<float> device_weights(weights);
        // cuBLAS is column-major, so it sees these rows as columns.
        CHECK(cublasSgemv(cublas_, CUBLAS_OP_T, inputs, outputs, &one, device_weights.data(),
                          inputs, in.gpu.data(), 1, &zero, out.gpu.data(), 1));

        for (int i = 0; i < outputs; ++i)
            out.cpu[i] =
                std::inner_product(in.cpu.begin(), in.cpu.end(), &weights[i * inputs], 0.0);
        add_bias(out);
    }

    void rectify(Maps& maps) {
        cudnnActivationDescriptor_t relu;
        CHECK(cudnnCreateActivationDescriptor(&relu));
        CHECK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
        CHECK(cudnnActivationForward(cudnn_, relu, &one, maps.shape, maps.gpu.data(), &zero,
                                     maps.shape, maps.gpu.data()));
        CHECK(cudnnDestroyActivationDescriptor(relu));

        for (float& value : maps.cpu)
            value = std::max(value, zero);
    }

    void softmax(Maps& in, Maps& out) {
        CHECK(cudnnSoftmaxForward(cudnn_, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &one,
                                  in.shape, in.gpu.data(), &zero, out.shape, out.gpu.data()));

        float total = 0;
        for (float value : in.cpu)
            total += std::exp(value);
        for (int i = 0; i < in.channels; ++i)
            out.cpu[i] = std::exp(in.cpu[i]) / total;
    }

private:
    // Scaled so that a layer's outputs are about as large as its inputs.
    std::vector<float> random_weights(int count, int fan_in) {
        return random_floats(count, ++seed_, std::sqrt(3.0f / fan_in));
    }

    void add_bias(Maps& maps) {
        const Maps bias(maps.channels, 1, random_floats(maps.channels, ++seed_, 0.1f));
        CHECK(cudnnAddTensor(cudnn_, &one, bias.shape, bias.gpu.data(), &one, maps.shape,
                             maps.gpu.data()));

        for (size_t i = 0; i < maps.cpu.size(); ++i)
            maps.cpu[i] += bias.cpu[i / (maps.side * maps.side)];
    }

    cudnnHandle_t cudnn_;
    cublasHandle_t cublas_;
    unsigned seed_ = 0;
};

} // namespace

int main() {
    Network network;
    Maps image(1, 28, random_floats(28 * 28, 0));
    Maps conv1(20, 24), pool1(20, 12), conv2(50, 8), pool2(50, 4);
    Maps hidden(500, 1), scores(10, 1), probabilities(10, 1);

    network.convolve(image, conv1, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
    conv1.compare("convolution 1 (implicit GEMM)");
    network.pool(conv1, pool1);
    pool1.compare("pooling 1");
    network.convolve(pool1, conv2, CUDNN_CONVOLUTION_FWD_ALGO_FFT);
    conv2.compare("convolution 2 (FFT)");
    network.pool(conv2, pool2);
    pool2.compare("pooling 2");
    network.connect_fully(pool2, hidden);
    network.rectify(hidden);
    hidden.compare("fully connected 1");
    network.connect_fully(hidden, scores);
    scores.compare("fully connected 2");
    network.softmax(scores, probabilities);
    probabilities.compare("softmax");
    return exit_status;
}
