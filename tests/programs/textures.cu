// Texture objects over linear memory, pitched memory and arrays, with each addressing mode and
// filter.
#include "../../examples/common.h"

#include <algorithm>

constexpr int width = 16, height = 8, margin = 4;
// The kernels sample a margin round the texture too.
constexpr int columns = width + 2 * margin, rows = height + 2 * margin;

__global__ void fetch(cudaTextureObject_t texture, float* out) {
    out[threadIdx.x] = tex1Dfetch<float>(texture, int(threadIdx.x) - margin);
}

__global__ void fetch_bytes(cudaTextureObject_t texture, float* out) {
    reinterpret_cast<float4*>(out)[threadIdx.x] = tex1Dfetch<float4>(texture, threadIdx.x);
}

__global__ void sample(cudaTextureObject_t texture, float offset, float2 scale, float* out) {
    const float x = int(threadIdx.x) - margin + offset, y = int(threadIdx.y) - margin + offset;
    out[threadIdx.y * columns + threadIdx.x] = tex2D<float>(texture, x * scale.x, y * scale.y);
}

struct Texture {
    cudaTextureObject_t handle;
    Texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampling) {
        CHECK(cudaCreateTextureObject(&handle, &resource, &sampling, nullptr));
    }
    ~Texture() { CHECK(cudaDestroyTextureObject(handle)); }
};

template <typename Texel, typename T>
cudaResourceDesc linear_resource(const DeviceArray<T>& memory) {
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {memory.data(), cudaCreateChannelDesc<Texel>(), memory.bytes()};
    return resource;
}

static void linear_memory() {
    const std::vector<float> texels = random_floats(width, 1);
    DeviceArray<float> memory(texels), out(columns);
    const Texture texture(linear_resource<float>(memory), {});
    fetch<<<1, columns>>>(texture.handle, out.data());
    std::vector<float> wanted(columns);
    std::copy(texels.begin(), texels.end(), &wanted[margin]);
    expect_equal("linear memory", out.to_host(), wanted);
}

static void normalised_bytes() {
    std::vector<unsigned char> bytes;
    std::vector<float> wanted;
    for (int value = 0; value < 256; ++value) {
        bytes.push_back(value);
        wanted.push_back(value / 255.0f);
    }
    DeviceArray<unsigned char> memory(bytes);
    DeviceArray<float> out(256);
    cudaTextureDesc sampling = {};
    sampling.readMode = cudaReadModeNormalizedFloat;
    const Texture texture(linear_resource<uchar4>(memory), sampling);
    fetch_bytes<<<1, 64>>>(texture.handle, out.data());
    expect_equal("four normalised bytes", out.to_host(), wanted, 1e-6);
}

// The texel that a coordinate names, or -1 for the border.
static int resolve(int at, int size, cudaTextureAddressMode mode) {
    switch (mode) {
    case cudaAddressModeWrap:
        return (at + size) % size;
    case cudaAddressModeMirror:
        return at < 0 ? -1 - at : at >= size ? 2 * size - 1 - at : at;
    case cudaAddressModeClamp:
        return std::clamp(at, 0, size - 1);
    default:
        return at >= 0 && at < size ? at : -1;
    }
}

static void two_dimensions(const std::string& name, const cudaResourceDesc& resource,
                           const std::vector<float>& texels, cudaTextureAddressMode mode,
                           cudaTextureFilterMode filter) {
    cudaTextureDesc sampling = {};
    sampling.addressMode[0] = sampling.addressMode[1] = mode;
    sampling.filterMode = filter;
    sampling.normalizedCoords = mode == cudaAddressModeWrap || mode == cudaAddressModeMirror;
    const float2 scale =
        sampling.normalizedCoords ? float2{1.0f / width, 1.0f / height} : float2{1, 1};
    const Texture texture(resource, sampling);
    DeviceArray<float> out(rows * columns);
    // A quarter of the way from a texel's centre to the next one's.
    sample<<<1, dim3(columns, rows)>>>(texture.handle, 0.75f, scale, out.data());

    const auto texel = [&](int x, int y) {
        x = resolve(x, width, mode);
        y = resolve(y, height, mode);
        return x < 0 || y < 0 ? 0 : texels[y * width + x];
    };
    const auto along_row = [&](int x, int y) {
        return 0.75f * texel(x, y) + 0.25f * texel(x + 1, y);
    };
    std::vector<float> wanted;
    for (int y = -margin; y < height + margin; ++y)
        for (int x = -margin; x < width + margin; ++x)
            wanted.push_back(filter == cudaFilterModePoint
                                 ? texel(x, y)
                                 : 0.75f * along_row(x, y) + 0.25f * along_row(x, y + 1));
    expect_equal(name, out.to_host(), wanted, 1e-5);
}

static void every_mode(const std::string& name, const cudaResourceDesc& resource,
                       const std::vector<float>& texels) {
    const std::pair<const char*, cudaTextureAddressMode> modes[] = {
        {", clamp", cudaAddressModeClamp},
        {", border", cudaAddressModeBorder},
        {", wrap", cudaAddressModeWrap},
        {", mirror", cudaAddressModeMirror}};
    for (const auto& [label, mode] : modes) {
        two_dimensions(name + label + ", point", resource, texels, mode, cudaFilterModePoint);
        two_dimensions(name + label + ", linear", resource, texels, mode, cudaFilterModeLinear);
    }
}

int main() {
    linear_memory();
    normalised_bytes();

    const std::vector<float> texels = random_floats(width * height, 2);
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    constexpr size_t row = width * sizeof(float);

    void* pitched;
    size_t pitch;
    CHECK(cudaMallocPitch(&pitched, &pitch, row, height));
    CHECK(cudaMemcpy2D(pitched, pitch, texels.data(), row, row, height, cudaMemcpyHostToDevice));
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D = {pitched, format, width, height, pitch};
    every_mode("pitched memory", resource, texels);
    CHECK(cudaFree(pitched));

    cudaArray_t array;
    CHECK(cudaMallocArray(&array, &format, width, height));
    CHECK(
        cudaMemcpy2DToArray(array, 0, 0, texels.data(), row, row, height, cudaMemcpyHostToDevice));
    resource = {};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array;
    every_mode("array", resource, texels);
    CHECK(cudaFreeArray(array));
    return exit_status;
}
