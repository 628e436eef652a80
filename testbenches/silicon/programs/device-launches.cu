// Microseconds from the start of a kernel to the end of all that it launches: the median of 3.
#include "../../examples/features/quicksort.cu"
#include "recorded.cuh"

enum Queue { kAlone, kTail, kBlock };

__device__ cudaStream_t stream_of(Queue queue) {
  return queue == kAlone  ? cudaStreamFireAndForget
         : queue == kTail ? cudaStreamTailLaunch
                          : nullptr;
}

__global__ void chain(Queue queue, int depth) {
  if (depth > 0) chain<<<1, 1, 0, stream_of(queue)>>>(queue, depth - 1);
}

__global__ void fan(Queue queue, int children) {
  for (int i = 0; i < children; ++i) chain<<<1, 1, 0, stream_of(queue)>>>(queue, 0);
}

// It also lasts until the host has queued the events and the kernel between them.
__global__ void shuffle(unsigned* keys, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) keys[i] = noise(i) % 10000;
  for (int i = 0; i < 50; ++i) __nanosleep(1000);
}

int main(int argc, char** argv) {
  constexpr int kMostKeys = 32768;
  unsigned *keys = zeros<unsigned>(kMostKeys), *spare = zeros<unsigned>(kMostKeys);
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  const auto measure = [&](const std::string& name, const auto& launch) {
    if (!is_wanted(name, argc, argv)) return;
    float ms[3];
    for (float& each : ms) {
      shuffle<<<1, 256>>>(keys, kMostKeys);
      CHECK(cudaEventRecord(start));
      launch();
      CHECK(cudaEventRecord(stop));
      CHECK(cudaEventSynchronize(stop));
      CHECK(cudaEventElapsedTime(&each, start, stop));
    }
    std::sort(ms, ms + 3);
    std::printf("%s %.1f\n", name.c_str(), 1000 * ms[1]);
  };
  for (const Queue queue : {kAlone, kTail, kBlock}) {
    const std::string kind = queue == kAlone ? "forgotten" : queue == kTail ? "tail" : "in-order";
    measure("chain-of-16-" + kind, [&] { chain<<<1, 1>>>(queue, 16); });
    measure("32-from-a-thread-" + kind, [&] { fan<<<1, 1>>>(queue, 32); });
    measure("256-from-a-warp-" + kind, [&] { fan<<<1, 32>>>(queue, 8); });
  }
  for (const int count : {4096, kMostKeys}) {
    measure("quicksort-" + std::to_string(count),
            [&] { quicksort<<<1, kThreads>>>(keys, spare, 0, count); });
  }
}
