// Writes a buffer of words of which one in `period` is random and the rest are zero, and reads it.

extern "C" __global__ void fill(uint4* data, unsigned period) {
  const unsigned vector = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned words[4];
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned index = 4 * vector + i;
    unsigned noise = (index + 1) * 0x9E3779B9U;
    noise = (noise ^ noise >> 15) * 0x85EBCA6BU;
    words[i] = period != 0 && (index & (period - 1)) == 0 ? noise ^ noise >> 13 : 0;
  }
  data[vector] = {words[0], words[1], words[2], words[3]};
}

extern "C" __global__ void sum(const uint4* data, unsigned vectors, unsigned* total) {
  unsigned own = 0;
#pragma unroll 4
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < vectors;
       i += gridDim.x * blockDim.x) {
    const uint4 words = data[i];
    own += words.x + words.y + words.z + words.w;
  }
  own = __reduce_add_sync(~0U, own);
  if (threadIdx.x % 32 == 0) atomicAdd(total + blockIdx.x % 1024, own);
}
