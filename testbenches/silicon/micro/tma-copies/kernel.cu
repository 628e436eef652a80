// One thread makes 16 rounds of bulk or tensor copies of 1 MiB that is in L2, and waits after each.

#include <cuda.h>

#include <cstdint>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int kRounds = 16;
constexpr int kRoundBytes = 65536;
constexpr int kRoundRows = 256;

extern __shared__ __align__(1024) char tile[];
__shared__ std::uint64_t gate;

// Runs twice, first to warm the caches, and stores the cycles of a round of the second time.
template <class Round>
__device__ __forceinline__ void timed(unsigned* slot, Round round) {
  ptx::mbarrier_init(&gate, 1);
  ptx::fence_proxy_async(ptx::space_shared);
  unsigned elapsed = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    const unsigned start = clock();
#pragma unroll 1
    for (int i = 0; i < kRounds; ++i) round(i);
    elapsed = clock() - start;
  }
  atomicMax(slot, elapsed / kRounds);
}

template <class Copy>
__device__ __forceinline__ void load(unsigned* slot, int copies, int bytes, Copy copy) {
  timed(slot, [&](int round) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &gate,
                                   copies * bytes);
#pragma unroll 1
    for (int i = 0; i < copies; ++i) copy(round, i);
    while (!ptx::mbarrier_try_wait_parity(&gate, round & 1)) continue;
  });
}

template <class Copy>
__device__ __forceinline__ void store(unsigned* slot, int copies, int only_read, Copy copy) {
  timed(slot, [&](int round) {
#pragma unroll 1
    for (int i = 0; i < copies; ++i) copy(round, i);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>{});
    if (!only_read) ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
  });
}

// Neighbouring blocks are in different rounds, so that they share no reads.
__device__ int turn(int round) { return (round + blockIdx.x) % kRounds; }

extern "C" __global__ void bulk_load(char* data, int copies, int bytes, unsigned* slot) {
  load(slot, copies, bytes, [&](int round, int i) {
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile + i * bytes,
                       data + turn(round) * kRoundBytes + i * bytes, bytes, &gate);
  });
}

extern "C" __global__ void tensor_load(const __grid_constant__ CUtensorMap map, int copies,
                                       int bytes, int rows, unsigned* slot) {
  load(slot, copies, bytes, [&](int round, int i) {
    const int corner[] = {i * rows / kRoundRows * 128,
                          turn(round) * kRoundRows + i * rows % kRoundRows};
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile + i * bytes, &map, corner,
                              &gate);
  });
}

extern "C" __global__ void bulk_store(char* data, int copies, int bytes, int only_read,
                                      unsigned* slot) {
  store(slot, copies, only_read, [&](int round, int i) {
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared,
                       data + turn(round) * kRoundBytes + i * bytes, tile + i * bytes, bytes);
  });
}

extern "C" __global__ void tensor_store(const __grid_constant__ CUtensorMap map, int only_read,
                                        unsigned* slot) {
  store(slot, 1, only_read, [&](int round, int) {
    const int corner[] = {0, round * kRoundRows};
    ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, corner, tile);
  });
}

// The launch's first copy, of data that the thread has just read: what its map costs.
__device__ __forceinline__ void first(const CUtensorMap* map, const unsigned* data,
                                      unsigned* slot) {
  ptx::mbarrier_init(&gate, 1);
  ptx::fence_proxy_async(ptx::space_shared);
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &gate, 128);
  const int corner[] = {0, 0};
  if (__ldcg(data) + __ldcg(data + 16) == 12345) return;
  const unsigned start = clock();
  ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, map, corner, &gate);
  while (!ptx::mbarrier_try_wait_parity(&gate, 0)) continue;
  *slot = clock() - start;
}

extern "C" __global__ void first_by_value(const __grid_constant__ CUtensorMap map,
                                          const unsigned* data, unsigned* slot) {
  first(&map, data, slot);
}

extern "C" __global__ void first_by_address(const CUtensorMap* map, const unsigned* data,
                                            unsigned* slot) {
  const auto* const words = reinterpret_cast<const unsigned*>(map);
  if (__ldcg(words) + __ldcg(words + 16) == 12345) return;
  first(map, data, slot);
}
