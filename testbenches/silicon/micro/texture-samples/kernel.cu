// Samples of textures that hold zeros and fit the cache: dependent ones, and independent ones.

constexpr int kSteps = 128;

// Runs twice, first to warm the caches, and stores the cycles that the block took the second time.
template <class Step>
__device__ __forceinline__ void timed(unsigned* slot, Step step) {
  unsigned elapsed = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    __syncthreads();
    const unsigned start = clock();
#pragma unroll 8
    for (int i = 0; i < kSteps; ++i) step(i);
    __syncthreads();
    elapsed = clock() - start;
  }
  if (threadIdx.x == 0) *slot = elapsed;
}

__device__ float total(float value) { return value; }
__device__ float total(float2 value) { return value.x + value.y; }
__device__ float total(float4 value) { return (value.x + value.y) + (value.z + value.w); }

// A warp's lanes lie along a row, `across` texels apart, or down a column, `down` apart.
template <class Sample>
__device__ __forceinline__ void stream(unsigned* slot, float across, float down, Sample sample) {
  const float x = 0.75F + threadIdx.x % 32 * across, y = 0.75F + threadIdx.x % 32 * down;
  float sum = 0, z = 0.75F;
  timed(slot, [&](int) { sum += total(sample(x, y + (z += 0x1p-10F), z)); });
  if (sum != 0) *slot = 0;
}

#define STREAM(name, call)                                                                 \
  extern "C" __global__ void name(cudaTextureObject_t image, unsigned* slot, float across, \
                                  float down) {                                            \
    stream(slot, across, down, [&](float x, float y, float z) { return call; });           \
  }

STREAM(stream_2d, tex2D<float>(image, x, y))
STREAM(stream_2d_x2, tex2D<float2>(image, x, y))
STREAM(stream_2d_x4, tex2D<float4>(image, x, y))
STREAM(stream_3d, tex3D<float>(image, x, y, z))
STREAM(stream_gather, tex2Dgather<float4>(image, x, y))
STREAM(stream_fetch, tex1Dfetch<float>(image, threadIdx.x % 32 + (__float_as_int(z) >> 14 & 96)))

#define CHASE(name, call)                                                     \
  extern "C" __global__ void name(unsigned long long image, unsigned* slot) { \
    float x = 0;                                                              \
    timed(slot, [&](int) { x = total(call); });                               \
    if (x != 0) *slot = 0;                                                    \
  }

CHASE(chase_fetch, tex1Dfetch<float>(image, __float_as_int(x)))
CHASE(chase_2d, tex2D<float>(image, x, x))
CHASE(chase_2d_x4, tex2D<float4>(image, x, x))
CHASE(chase_3d, tex3D<float>(image, x, x, x))
CHASE(chase_surface, surf2Dread<float>(image, __float_as_int(x), __float_as_int(x)))
