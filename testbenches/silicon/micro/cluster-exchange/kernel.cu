// What the blocks of a cluster pay to meet, and to use each other's shared memory.

#include <cooperative_groups.h>

#include <cstdint>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int kSteps = 64;

__shared__ __align__(128) uint4 words[2048];
__shared__ std::uint64_t gate;

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

__device__ __forceinline__ unsigned in_next_block(const void* pointer) {
  unsigned address = __cvta_generic_to_shared(pointer);
  const unsigned next = (ptx::get_sreg_cluster_ctarank() + 1) % ptx::get_sreg_cluster_nctarank();
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(next));
  return address;
}

__device__ __forceinline__ void wait(int step) {
  while (!ptx::mbarrier_try_wait_parity(&gate, step & 1)) continue;
}

// Runs twice, first to warm the caches, and stores the cycles of 64 steps of the second time.
template <int kUnrolled = 8, class Step>
__device__ __forceinline__ void timed(unsigned* slot, Step step) {
  for (int i = threadIdx.x; i < 2048; i += blockDim.x) words[i] = {};
  if (threadIdx.x == 0) ptx::mbarrier_init(&gate, 1);
  ptx::fence_proxy_async(ptx::space_shared);
  unsigned elapsed = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    sync_cluster();
    const unsigned start = clock();
#pragma unroll kUnrolled
    for (int i = 0; i < kSteps; ++i) step(i);
    __syncthreads();
    elapsed = clock() - start;
  }
  sync_cluster();
  if (threadIdx.x == 0) atomicMax(slot, elapsed);
}

extern "C" __global__ void barrier(unsigned* slot) {
  timed(slot, [](int) { sync_cluster(); });
}

extern "C" __global__ void relaxed_barrier(unsigned* slot) {
  timed(slot, [](int) {
    asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                     : "memory");
  });
}

extern "C" __global__ void chase_loads(unsigned* slot) {
  unsigned address = in_next_block(words), zero;
  timed(slot, [&](int) {
    asm volatile("ld.volatile.shared::cluster.u32 %0, [%1];" : "=r"(zero) : "r"(address));
    address += zero;
  });
}

extern "C" __global__ void chase_atomics(unsigned* slot) {
  unsigned address = in_next_block(words), zero = 0;
  timed(slot, [&](int) {
    asm volatile("atom.shared::cluster.add.u32 %0, [%1], %0;" : "+r"(zero) : "r"(address));
  });
}

// Each step is an arrival at the next block's mbarrier, and a wait for the arrival at its own.
extern "C" __global__ void pass_arrivals(unsigned* slot) {
  const unsigned next = in_next_block(&gate);
  timed<1>(slot, [&](int i) {
    if (blockIdx.x != 0) wait(i);
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(next) : "memory");
    if (blockIdx.x == 0) wait(i);
  });
}

extern "C" __global__ void stream_loads(unsigned* slot) {
  const unsigned address = in_next_block(words + threadIdx.x);
  unsigned sum = 0;
  timed(slot, [&](int) {
    uint4 got;
    asm volatile("ld.volatile.shared::cluster.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                 : "r"(address));
    sum += got.x ^ got.y ^ got.z ^ got.w;
  });
  if (sum != 0) *slot = 0;
}

extern "C" __global__ void stream_stores(unsigned* slot) {
  const unsigned address = in_next_block(words + threadIdx.x);
  timed(slot, [&](int i) {
    asm volatile("st.volatile.shared::cluster.v4.u32 [%0], {%1, %1, %1, %1};" ::"r"(address),
                 "r"(i));
  });
}

// The same ring as pass_arrivals, with a bulk copy in place of the arrival.
extern "C" __global__ void pass_copies(unsigned* slot, int bytes) {
  const unsigned next = in_next_block(&gate), to = in_next_block(words + 1024);
  const unsigned from = __cvta_generic_to_shared(words);
  timed<1>(slot, [&](int i) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &gate,
                                   bytes);
    if (blockIdx.x != 0) wait(i);
    asm volatile(
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes "
        "[%0], [%1], %2, [%3];" ::"r"(to),
        "r"(from), "r"(bytes), "r"(next)
        : "memory");
    if (blockIdx.x == 0) wait(i);
  });
}

// After a relaxed barrier, each block loads its part of the bytes for all.
extern "C" __global__ void multicast(unsigned* slot, int bytes, const char* data) {
  const int blocks = ptx::get_sreg_cluster_nctarank(), part = bytes / blocks;
  const int own = ptx::get_sreg_cluster_ctarank() * part;
  timed<1>(slot, [&](int i) {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &gate,
                                   bytes);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, reinterpret_cast<char*>(words) + own,
                       data + i % 16 * sizeof words + own, part, &gate,
                       static_cast<std::uint16_t>((1 << blocks) - 1));
    wait(i);
  });
}
