// Casts a ray for each pixel through a volume of densities, with trilinear samples.

extern "C" __global__ void cast(cudaTextureObject_t volume, float* out, float pixel, int steps,
                                float step) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float light = 0, clear = 1;
  for (int i = 0; i < steps; ++i) {
    const float z = __fmul_rn(i, step);
    const float density = tex3D<float>(volume, fmaf(x, pixel, __fmul_rn(z, 0.2F)),
                                       fmaf(y, pixel, __fmul_rn(z, -0.1F)), z);
    light = fmaf(clear, density, light);
    clear = __fmul_rn(clear, fmaf(density, -0.05F, 1));
  }
  out[y * gridDim.x * blockDim.x + x] = light;
}
