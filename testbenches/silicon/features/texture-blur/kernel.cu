// A 5 x 5 binomial blur of an RGBA image, in nine bilinear samples a pixel.

extern "C" __global__ void blur(cudaTextureObject_t image, uchar4* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float4 sum{};
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      const float weight = (dx == 0 ? 6 : 5) * (dy == 0 ? 6 : 5) * (255.0F / 256);
      const float4 texel = tex2D<float4>(image, x + 0.5F + 1.2F * dx, y + 0.5F + 1.2F * dy);
      sum = {fmaf(weight, texel.x, sum.x), fmaf(weight, texel.y, sum.y),
             fmaf(weight, texel.z, sum.z), fmaf(weight, texel.w, sum.w)};
    }
  }
  out[y * gridDim.x * blockDim.x + x] = make_uchar4(sum.x, sum.y, sum.z, sum.w);
}
