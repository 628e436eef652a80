// A client of MPS. It prints its SMs, and the microseconds of a sum of so many MiB: the median
// of 9. With the argument `flood`, it reads 1 GiB over and over for 3 seconds instead.
#include <chrono>

#include "../../examples/features/memory.cu"
#include "recorded.cuh"

constexpr unsigned kVectorsInMib = (1 << 20) / sizeof(uint4);

int main(int argc, char** argv) {
  uint4* const data = zeros<uint4>(1024 * kVectorsInMib);
  unsigned* const total = zeros<unsigned>(1);
  if (argc > 1 && is_wanted("flood", argc, argv)) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    while (std::chrono::steady_clock::now() < end) {
      for (int i = 0; i < 50; ++i) sum<<<1024, 256>>>(data, 1024 * kVectorsInMib, total);
      CHECK(cudaDeviceSynchronize());
    }
    return 0;
  }
  int sms = 0;
  CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  std::printf("sms %d\n", sms);
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  for (const unsigned mib : {16, 64}) {
    float ms[9];
    for (unsigned run = 0; run < 9; ++run) {
      // This empties the L2, and lasts until the host has queued the rest.
      sum<<<128, 256>>>(data + 768 * kVectorsInMib, 256 * kVectorsInMib, total);
      CHECK(cudaEventRecord(start));
      sum<<<128, 256>>>(data, mib * kVectorsInMib, total);
      CHECK(cudaEventRecord(stop));
      CHECK(cudaEventSynchronize(stop));
      CHECK(cudaEventElapsedTime(&ms[run], start, stop));
    }
    std::sort(ms, ms + 9);
    std::printf("%u-mib %.1f\n", mib, 1000 * ms[4]);
  }
}
