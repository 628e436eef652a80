// What nvcc's own code calls, launches, and what can be asked and set of a kernel.

#include <algorithm>

#include "models/chip/floorplan.h"
#include "testbenches/cudart/api/api.h"

namespace warpline::cudart {
namespace {

/// Of the <<< >>> launches whose arguments are being worked out, which may launch in turn.
struct PendingConfigurations {
  std::array<LaunchConfiguration, 16> stack{};
  std::size_t depth = 0;
};
thread_local PendingConfigurations pending;

/// nvcc's code treats the handle as opaque.
Module& module_of(void** handle) { return *reinterpret_cast<Module*>(handle); }

template <class Body>
Error for_compiler(const Body& body) {
  return call(body, Needs::kNothing);
}

/// Runs `body(runtime, function, device)` as a call.
template <class Body>
Error with_function(const void* handle, const Body& body) {
  return call([&](Runtime& runtime) {
    body(runtime, runtime.modules.function(handle), this_thread().device);
  });
}

int largest_cluster(const ChipConfig& chip, const Function& function) {
  int blocks = chip.launch.cluster_blocks;
  if (!function.allows_large_clusters) blocks = std::min(blocks, kPortableClusterBlocks);
  const Floorplan floorplan(chip);
  while (blocks > 0 && floorplan.resident_clusters(blocks, 1) == 0) --blocks;
  return blocks;
}

void set_attribute(Runtime& runtime, Function& function, int device, int attribute, int value) {
  enum : int {
    kDynamicShared = 8,
    kCarveOut,
    kClusterX = 11,
    kClusterY,
    kClusterZ,
    kLargeClusters,
    kClusterPolicy
  };
  const std::int64_t room = std::int64_t{runtime.gpu().sm.shared.bytes_per_block} -
                            runtime.modules.program(function, device).static_shared_bytes;
  require(value >= (attribute == kCarveOut ? -1 : 0));
  switch (attribute) {
    case kDynamicShared: require(value <= room), function.most_dynamic_shared_bytes = value; break;
    case kCarveOut: require(value <= 100), function.carve_out = value; break;
    case kClusterX: function.required_cluster.x = value; break;
    case kClusterY: function.required_cluster.y = value; break;
    case kClusterZ: function.required_cluster.z = value; break;
    case kLargeClusters: function.allows_large_clusters = value != 0; break;
    case kClusterPolicy: function.cluster_policy = value; break;
    default: fail(Error::kInvalidValue);
  }
}

/// For the occupancy calls, which refuse only a size that is not portable and not allowed.
std::uint64_t cluster_size_of(Runtime& runtime, Function& function, int device,
                              const LaunchConfiguration& configuration) {
  KernelWork work;
  work.cluster = runtime.modules.attributes(function, device).required_cluster;
  for (unsigned i = 0; i < configuration.attribute_count; ++i) {
    set_attribute(work, (&given(configuration.attributes))[i]);
  }
  const ChipConfig& chip = runtime.gpu().chip;
  const std::uint64_t size = std::max<std::uint64_t>(work.cluster ? work.cluster->count() : 0, 1);
  const int largest = largest_cluster(chip, function);
  const bool allows_all = largest > 0 && largest == chip.launch.cluster_blocks;
  require(allows_all || std::cmp_less_equal(size, largest), Error::kInvalidClusterSize);
  return size;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(const void* wrapper) {
  Module* module = nullptr;
  for_compiler([&](Runtime& runtime) { module = &runtime.modules.add(wrapper); });
  return reinterpret_cast<void**>(module);
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

void __cudaUnregisterFatBinary(void** handle) {
  for_compiler([&](Runtime& runtime) { runtime.modules.remove(module_of(handle)); });
}

// These three get further arguments, which tell nothing that the PTX does not.

void __cudaRegisterFunction(void** handle, const void* function, char* /*name*/, const char* name) {
  for_compiler(
      [&](Runtime& runtime) { runtime.modules.add_function(module_of(handle), function, name); });
}

void __cudaRegisterVar(void** handle, const void* variable, char* /*name*/, const char* name) {
  for_compiler(
      [&](Runtime& runtime) { runtime.modules.add_variable(module_of(handle), variable, name); });
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char* /*name*/, const char* name) {
  for_compiler([&](Runtime&) { module_of(handle).managed_variables[name] = pointer; });
}

/// Called before the host first uses a __managed__ variable.
char __cudaInitModule(void** handle) {
  if (module_of(handle).has_managed_memory) return 1;
  const Error error = for_compiler(
      [&](Runtime& runtime) { runtime.modules.load(module_of(handle), this_thread().device); });
  return error == Error::kSuccess ? 1 : 0;
}

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t shared_bytes,
                                     StreamState* stream) {
  if (pending.depth == pending.stack.size()) {
    this_thread().last_error = Error::kInvalidConfiguration;
    return 1;
  }
  pending.stack[pending.depth++] = {grid, block, shared_bytes, stream};
  return 0;
}

Error __cudaPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* shared_bytes,
                                 StreamState** stream) {
  if (pending.depth == 0) return this_thread().last_error = Error::kMissingConfiguration;
  const LaunchConfiguration& top = pending.stack[--pending.depth];
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return Error::kSuccess;
}

// The address of a kernel's host function serves as every kind of handle for it.

Error __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return Error::kSuccess;
}

Error cudaGetKernel(const void** kernel, const void* handle) {
  return with_function(handle, [&](Runtime&, Function&, int) { given(kernel) = handle; });
}

Error cudaLaunchKernelExC(const LaunchConfiguration* configuration, const void* function,
                          void** arguments) {
  return call([&](Runtime& runtime) {
    runtime.wait_for_room();
    StreamState& stream = runtime.streams.find(given(configuration).stream);
    require(stream.queue.device == this_thread().device, Error::kInvalidResourceHandle);
    runtime.streams.submit(
        stream, runtime.modules.prepare(function, *configuration, arguments, stream.queue.device));
  });
}

Error cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                       std::size_t shared_bytes, StreamState* stream) {
  const LaunchConfiguration configuration{grid, block, shared_bytes, stream};
  return cudaLaunchKernelExC(&configuration, function, arguments);
}

Error cudaLaunchCooperativeKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                  std::size_t shared_bytes, StreamState* stream) {
  const LaunchAttribute cooperative{LaunchAttribute::kCooperative, {1}};
  const LaunchConfiguration configuration{grid, block, shared_bytes, stream, &cooperative, 1};
  return cudaLaunchKernelExC(&configuration, function, arguments);
}

Error cudaFuncGetAttributes(FunctionAttributes* attributes, const void* handle) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    given(attributes) = runtime.modules.attributes(function, device);
  });
}

Error cudaFuncSetAttribute(const void* handle, int attribute, int value) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    set_attribute(runtime, function, device, attribute, value);
  });
}

Error cudaKernelSetAttributeForDevice(const void* handle, int attribute, int value, int device) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int) {
    set_attribute(runtime, function, runtime.checked_device(device), attribute, value);
  });
}

// These two are only preferences.
Error cudaFuncSetCacheConfig(const void* handle, int preference) {
  return with_function(
      handle, [&](Runtime&, Function&, int) { require(preference >= 0 && preference <= 3); });
}

Error cudaFuncSetSharedMemConfig(const void* handle, int banks) {
  return with_function(handle,
                       [&](Runtime&, Function&, int) { require(banks >= 0 && banks <= 2); });
}

Error cudaFuncGetName(const char** name, const void* handle) {
  return with_function(
      handle, [&](Runtime&, Function& function, int) { given(name) = function.name.c_str(); });
}

Error cudaFuncGetParamInfo(const void* handle, std::size_t index, std::size_t* offset,
                           std::size_t* bytes) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    const auto& parameters = runtime.modules.program(function, device).parameters;
    require(index < parameters.size());
    given(offset) = parameters[index].offset;
    set_if_given(bytes, parameters[index].bytes);
  });
}

Error cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* handle, int threads,
                                                    std::size_t shared_bytes) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    given(blocks) = runtime.modules.blocks_per_sm(function, device, threads, shared_bytes);
  });
}

// The one flag is about a cache setting that never costs us occupancy.
Error cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* handle,
                                                             int threads, std::size_t shared_bytes,
                                                             unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, handle, threads, shared_bytes);
}

Error cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* shared_bytes, const void* handle,
                                                int blocks, int threads) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    const auto fits = [&](std::size_t bytes) {
      return runtime.modules.blocks_per_sm(function, device, threads, bytes) >= blocks;
    };
    require(blocks > 0 && fits(0));
    std::size_t most = 0;
    for (std::size_t step = 1 << 24; step > 0; step /= 2) {
      if (fits(most + step)) most += step;
    }
    given(shared_bytes) = most;
  });
}

Error cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* handle,
                                           const LaunchConfiguration* configuration) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    cluster_size_of(runtime, function, device, given(configuration));
    given(blocks) = largest_cluster(runtime.gpu().chip, function);
  });
}

Error cudaOccupancyMaxActiveClusters(int* clusters, const void* handle,
                                     const LaunchConfiguration* configuration) {
  return with_function(handle, [&](Runtime& runtime, Function& function, int device) {
    const ChipConfig& chip = runtime.gpu().chip;
    const std::uint64_t size = cluster_size_of(runtime, function, device, given(configuration));
    const int blocks = runtime.modules.blocks_per_sm(function, device,
                                                     static_cast<int>(configuration->block.count()),
                                                     configuration->shared_bytes);
    given(clusters) = std::cmp_greater(size, chip.launch.cluster_blocks)
                          ? 0
                          : static_cast<int>(Floorplan(chip).resident_clusters(size, blocks));
  });
}

}  // extern "C"

WARPLINE_EXPORT(cudaGetFuncBySymbol, cudaGetKernel, 2)
WARPLINE_EXPORT(__cudaLaunchKernel, cudaLaunchKernel, 6)
WARPLINE_TWIN(__cudaLaunchKernel, _ptsz, 6)
WARPLINE_TWIN(cudaLaunchKernel, _ptsz, 6)
WARPLINE_TWIN(cudaLaunchKernelExC, _ptsz, 3)
WARPLINE_TWIN(cudaLaunchCooperativeKernel, _ptsz, 6)

}  // namespace warpline::cudart
