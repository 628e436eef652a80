// Maps each value through a curve, which a small texture interpolates.

extern "C" __global__ void look_up(cudaTextureObject_t values, cudaTextureObject_t curve,
                                   float2* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = tex1D<float2>(curve, tex1Dfetch<float>(values, i));
}
