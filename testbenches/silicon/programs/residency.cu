// In each round, weights are read in a window, and then a stream of twice the L2. The figure of a
// case is the MiB that the weights then take from DRAM, `again`, so it prints only the name.
#include "recorded.cuh"

constexpr size_t kMib = 1 << 20;
constexpr size_t kStreamMib = 100;
constexpr int kThreads = 256;

__device__ void touch(const uint4* data) {
  if (data[blockIdx.x * blockDim.x + threadIdx.x].x != 0) __trap();
}
extern "C" __global__ void earlier(const uint4* data) { touch(data); }
extern "C" __global__ void again(const uint4* data) { touch(data); }

int main(int argc, char** argv) {
  constexpr size_t kBlocksInMib = kMib / sizeof(uint4) / kThreads;
  const uint4* const stream = zeros<uint4>(kStreamMib * kMib / sizeof(uint4));
  struct Case {
    size_t weights_mib, set_aside_mib;
    int percent = 100, rounds = 4;
  };
  for (const auto [weights_mib, set_aside_mib, percent, rounds] : {Case{12, 0},
                                                                   {2, 6},
                                                                   {4, 6},
                                                                   {8, 6},
                                                                   {16, 6},
                                                                   {8, 15},
                                                                   {12, 15},
                                                                   {16, 15},
                                                                   {24, 15},
                                                                   {16, 31},
                                                                   {24, 31},
                                                                   {30, 31},
                                                                   {8, 15, 50},
                                                                   {32, 15, 25},
                                                                   {8, 15, 100, 1},
                                                                   {8, 15, 100, 2},
                                                                   {8, 15, 100, 16}}) {
    const std::string name = std::to_string(percent) + "%-of-" + std::to_string(weights_mib) +
                             "-in-" + std::to_string(set_aside_mib) + "-after-" +
                             std::to_string(rounds);
    if (!is_wanted(name, argc, argv)) continue;
    uint4* const weights = zeros<uint4>(weights_mib * kMib / sizeof(uint4));
    CHECK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, set_aside_mib * kMib));
    cudaStream_t own;
    CHECK(cudaStreamCreate(&own));
    cudaStreamAttrValue value{};
    value.accessPolicyWindow = {weights, weights_mib * kMib, percent / 100.0F,
                                cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
    CHECK(cudaStreamSetAttribute(own, cudaStreamAttributeAccessPolicyWindow, &value));
    for (int round = 0; round < rounds; ++round) {
      earlier<<<weights_mib * kBlocksInMib, kThreads, 0, own>>>(weights);
      earlier<<<kStreamMib * kBlocksInMib, kThreads, 0, own>>>(stream);
    }
    again<<<weights_mib * kBlocksInMib, kThreads, 0, own>>>(weights);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaCtxResetPersistingL2Cache());
    std::puts(name.c_str());
  }
}
