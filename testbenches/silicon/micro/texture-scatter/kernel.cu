// Every thread samples one random texel over and over, within a square or cube of so many a side.

constexpr int kSteps = 32;

__device__ float place(unsigned index, unsigned side) {
  unsigned bits = (index + 1) * 0x9E3779B9U;
  bits = (bits ^ bits >> 15) * 0x85EBCA6BU;
  return (bits ^ bits >> 13) % side + 0.75F;
}

// Runs twice, first to warm the caches, and stores the cycles that the block took the second time.
template <class Sample>
__device__ __forceinline__ void timed(unsigned* slot, unsigned side, Sample sample) {
  const float y = place(3 * threadIdx.x + 1, side), z = place(3 * threadIdx.x + 2, side);
  float x = place(3 * threadIdx.x, side), sum = 0;
  unsigned elapsed = 0;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    __syncthreads();
    const unsigned start = clock();
#pragma unroll 8
    for (int i = 0; i < kSteps; ++i) sum += sample(x += 0x1p-10F, y, z);
    __syncthreads_or(sum != 0);
    elapsed = clock() - start;
  }
  if (threadIdx.x == 0 && sum == 0) *slot = elapsed;
}

__device__ float total(float4 value) { return (value.x + value.y) + (value.z + value.w); }

#define SCATTER(name, call)                                                                   \
  extern "C" __global__ void name(cudaTextureObject_t image, unsigned* slot, unsigned side) { \
    timed(slot, side, [&](float x, float y, float z) { return call; });                       \
  }

SCATTER(in_line, tex1D<float>(image, x))
SCATTER(in_image, tex2D<float>(image, x, y))
SCATTER(in_image_x4, total(tex2D<float4>(image, x, y)))
SCATTER(in_volume, tex3D<float>(image, x, y, z))
