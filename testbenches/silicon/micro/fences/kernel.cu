// Fences and ordered accesses, 32 in a row, on a word for each thread that is in L2.

// Runs twice, first to warm the caches, and stores the cycles that the block took the second time.
#define TIMED(name, instructions)                                        \
  extern "C" __global__ void name(unsigned* slot, unsigned* words) {     \
    unsigned* const own = words + blockIdx.x * blockDim.x + threadIdx.x; \
    unsigned elapsed = 0, value = 0;                                     \
    _Pragma("unroll 1") for (int pass = 0; pass < 2; ++pass) {           \
      __syncthreads();                                                   \
      const unsigned start = clock();                                    \
      _Pragma("unroll 1") for (int i = 0; i < 32; ++i) {                 \
        asm volatile(instructions : "+r"(value) : "l"(own) : "memory");  \
      }                                                                  \
      __syncthreads();                                                   \
      elapsed = clock() - start + value;                                 \
    }                                                                    \
    if (threadIdx.x == 0) atomicMax(slot, elapsed);                      \
  }

TIMED(block, "fence.acq_rel.cta;")
TIMED(gpu, "fence.acq_rel.gpu;")
TIMED(sequential, "membar.gl;")
TIMED(whole_system, "fence.acq_rel.sys;")
TIMED(proxy, "fence.proxy.async.shared::cta;")
TIMED(store_then_block, "st.global.u32 [%1], %0; fence.acq_rel.cta;")
TIMED(store_then_gpu, "st.global.u32 [%1], %0; membar.gl;")
TIMED(release, "st.release.gpu.global.u32 [%1], %0;")
TIMED(acquire, "ld.acquire.gpu.global.u32 %0, [%1];")
TIMED(release_and_acquire, "atom.acq_rel.gpu.global.add.u32 %0, [%1], %0;")
