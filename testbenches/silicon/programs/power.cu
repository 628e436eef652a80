// Steady loads on every SM, with random operands. On a card each runs for 2 seconds, and prints the
// watts of the last 1.2 by NVML's energy counter. In the model it is two short launches.
#include <dlfcn.h>

#include <chrono>
#include <utility>

#include "recorded.cuh"

constexpr int kBlocks = 528;
constexpr int kThreads = 256;
constexpr int kChains = 8;

template <class Step>
__device__ __forceinline__ void repeat(int trips, Step step) {
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
#pragma unroll
    for (int i = 0; i < 8 * kChains; ++i) step(i % kChains);
  }
}

template <class T>
__device__ __forceinline__ void keep(const T (&chains)[kChains], uint4* data) {
  T sum = 0;
  for (const T chain : chains) sum += chain;
  if (sum == 77) data->x = 1;
}

__global__ void fill(uint4* data) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = {noise(4 * i), noise(4 * i + 1), noise(4 * i + 2), noise(4 * i + 3)};
}

__global__ void doze(uint4*, int trips) {
  for (int trip = 0; trip < trips; ++trip) __nanosleep(1000);
}

// The values wander for ever between -2 and 2.
template <class T>
__global__ void square(uint4* data, int trips) {
  T x[kChains];
  for (int i = 0; i < kChains; ++i) x[i] = noise(threadIdx.x * kChains + i) * T(2e-10);
  const T c = T(-1.9) + threadIdx.x * T(1e-4);
  repeat(trips, [&](int i) { x[i] = x[i] * x[i] + c; });
  keep(x, data);
}

__global__ void multiply_integers(uint4* data, int trips) {
  unsigned x[kChains];
  for (int i = 0; i < kChains; ++i) x[i] = noise(threadIdx.x * kChains + i);
  const unsigned factor = noise(threadIdx.x) | 1;
  repeat(trips, [&](int i) { x[i] = x[i] * factor + x[(i + 3) % kChains]; });
  keep(x, data);
}

__global__ void multiply_matrices(uint4* data, int trips) {
  unsigned halves[16];
  for (int i = 0; i < 16; ++i) halves[i] = noise(threadIdx.x * 16 + i) & 0xb7ffb7ff | 0x30003000;
  float c[4][kChains] = {};
  repeat(trips, [&](int i) {
    const unsigned *a = halves + i / 4 * 4, *b = halves + 8 + i % 4 * 2;
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(c[0][i]), "+f"(c[1][i]), "+f"(c[2][i]), "+f"(c[3][i])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  });
  for (const auto& chains : c) keep(chains, data);
}

__global__ void read_shared(uint4* data, int trips) {
  __shared__ uint4 tile[kChains][kThreads];
  for (int i = 0; i < kChains; ++i) tile[i][threadIdx.x] = data[i * kThreads + threadIdx.x];
  __syncthreads();
  unsigned x[kChains] = {};
  repeat(trips, [&](int i) {
    uint4 got;
    asm volatile("ld.volatile.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(&tile[i][threadIdx.x]))));
    x[i] ^= got.x ^ got.y ^ got.z ^ got.w;
  });
  keep(x, data);
}

template <unsigned kVectors>
__global__ void read_global(uint4* data, int trips) {
  unsigned sum = 0, at = blockIdx.x * kThreads + threadIdx.x;
#pragma unroll 4
  for (int trip = 0; trip < trips; ++trip, at += kBlocks * kThreads) {
    const uint4 got = __ldcg(data + at % kVectors);
    sum ^= got.x ^ got.y ^ got.z ^ got.w;
  }
  if (sum == 77) data->x = 1;
}

double seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Work>
double watts(void* nvml, const Work& work) {
  void* card = nullptr;
  reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlInit_v2"))();
  reinterpret_cast<int (*)(int, void**)>(dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2"))(0, &card);
  const auto millijoules = [&] {
    unsigned long long total = 0;
    reinterpret_cast<int (*)(void*, void*)>(dlsym(nvml, "nvmlDeviceGetTotalEnergyConsumption"))(
        card, &total);
    return total;
  };
  // The counter moves in steps, so each reading is taken at one.
  const auto reading_after = [&](double wait) {
    const double start = seconds();
    while (seconds() < start + wait) work();
    for (const auto before = millijoules();
         millijoules() == before && seconds() < start + wait + 1;)
      work();
    return std::pair(millijoules(), seconds());
  };
  const auto first = reading_after(0.8), last = reading_after(1.2);
  return (last.first - first.first) / (last.second - first.second) / 1000;
}

int main(int argc, char** argv) {
  // In the model, `warpline exec` sets this.
  void* const nvml =
      std::getenv("WARPLINE_SESSION") ? nullptr : dlopen("libnvidia-ml.so.1", RTLD_NOW);
  constexpr unsigned kVectors = 1 << 23;
  uint4* const data = zeros<uint4>(kVectors);
  struct Load {
    const char* name;
    void (*kernel)(uint4*, int);
    int trips;
  };
  for (const Load load : {Load{"sleep", doze, 20},
                          {"fp32", square<float>, 64},
                          {"fp64", square<double>, 32},
                          {"int32", multiply_integers, 32},
                          {"tensor", multiply_matrices, 8},
                          {"shared", read_shared, 4},
                          {"l2", read_global<kVectors / 8>, 96},
                          {"dram", read_global<kVectors>, 48}}) {
    if (!is_wanted(load.name, argc, argv)) continue;
    const auto run = [&] {
      load.kernel<<<kBlocks, kThreads>>>(data, load.trips * (nvml ? 400 : 1));
      CHECK(cudaDeviceSynchronize());
    };
    if (nvml) {
      fill<<<kVectors / kThreads, kThreads>>>(data);
      std::printf("%s %.0f\n", load.name, watts(nvml, run));
    } else {
      run();
      run();
      std::puts(load.name);
    }
  }
}
