// Turns an image about its centre, into a surface.

extern "C" __global__ void rotate(cudaTextureObject_t image, cudaSurfaceObject_t out, float cosine,
                                  float sine, float step) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const float u = fmaf(x, step, -0.5F), v = fmaf(y, step, -0.5F);
  const float value = tex2D<float>(image, fmaf(u, cosine, fmaf(-v, sine, 0.5F)),
                                   fmaf(v, cosine, fmaf(u, sine, 0.5F)));
  surf2Dwrite(value, out, x * sizeof value, y);
}
