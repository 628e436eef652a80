// Each program measures the cases that its arguments name, or else all, and prints a line for each.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#define CHECK(call)                                                                        \
  do {                                                                                     \
    if (const cudaError_t error = (call); error != cudaSuccess) {                          \
      std::fprintf(stderr, "line %d: %s: %s\n", __LINE__, #call, cudaGetErrorName(error)); \
      std::exit(1);                                                                        \
    }                                                                                      \
  } while (false)

inline bool is_wanted(const std::string& name, int argc, char** argv) {
  return argc == 1 || std::find(argv + 1, argv + argc, name) != argv + argc;
}

template <class T>
T* zeros(size_t count) {
  T* array = nullptr;
  CHECK(cudaMalloc(&array, count * sizeof(T)));
  CHECK(cudaMemset(array, 0, count * sizeof(T)));
  return array;
}

__device__ inline unsigned noise(unsigned index) {
  unsigned bits = (index + 1) * 0x9E3779B9U;
  bits = (bits ^ bits >> 15) * 0x85EBCA6BU;
  return bits ^ bits >> 13;
}
