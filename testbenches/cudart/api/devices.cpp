// Errors, devices, their properties and limits, and peer access.

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "testbenches/cudart/api/api.h"
#include "testbenches/cudart/runtime/properties.h"

namespace warpline::cudart {
namespace {

constexpr unsigned kMapsHostMemory = 0x08;
constexpr unsigned kAllDeviceFlags = 0xff;
constexpr const char* kUnknownError = "unrecognized error code";

DeviceState& current_state(Runtime& runtime) { return runtime.state_of(this_thread().device); }

std::size_t default_limit(const GpuConfig& gpu, int limit) {
  constexpr std::size_t kKib = 1024;
  const std::array<std::size_t, 7> defaults = {
      static_cast<std::size_t>(gpu.chip.lowering.stack_bytes),
      64 * kKib * gpu.chip.sms(),
      gpu.chip.lowering.heap_kib * kKib,
      /*depth of synchronisation*/ 0,
      /*pending launches*/ 2048,
      static_cast<std::size_t>(gpu.memory.l2.fill_bytes),
      gpu.memory.l2.initial_persisting_bytes()};
  require(limit >= 0 && limit < std::ssize(defaults), Error::kUnsupportedLimit);
  return defaults[limit];
}

Error last_error(bool clears) {
  ThreadState& thread = this_thread();
  const Error own = thread.last_error;
  inquiry([](Runtime&) {});
  thread.last_error = clears ? Error::kSuccess : own;
  return own;
}

}  // namespace

Error get_device_properties(void* properties, int device) {
  return inquiry([&](Runtime& runtime) {
    require(properties != nullptr);
    write_properties(runtime.system(), runtime.checked_device(device), properties);
  });
}

extern "C" {

Error cudaGetLastError() { return last_error(/*clears=*/true); }
Error cudaPeekAtLastError() { return last_error(/*clears=*/false); }

const char* cudaGetErrorName(Error error) {
  switch (error) {
    case Error::kSuccess: return "cudaSuccess";
#define WARPLINE_CASE(name, number, text) \
  case Error::k##name: return "cudaError" #name;
      WARPLINE_CUDA_ERRORS(WARPLINE_CASE)
#undef WARPLINE_CASE
  }
  return kUnknownError;
}

const char* cudaGetErrorString(Error error) {
  switch (error) {
    case Error::kSuccess: return "no error";
#define WARPLINE_CASE(name, number, text) \
  case Error::k##name: return text;
      WARPLINE_CUDA_ERRORS(WARPLINE_CASE)
#undef WARPLINE_CASE
  }
  return kUnknownError;
}

Error cudaRuntimeGetVersion(int* version) {
  return inquiry([&](Runtime&) { given(version) = kRuntimeVersion; });
}

Error cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

Error cudaGetDeviceCount(int* count) {
  return inquiry([&](Runtime& runtime) { given(count) = runtime.system().gpus; });
}

Error cudaGetDevice(int* device) {
  return inquiry([&](Runtime&) { given(device) = this_thread().device; });
}

Error cudaSetDevice(int device) {
  return inquiry([&](Runtime& runtime) { this_thread().device = runtime.checked_device(device); });
}

// Every GPU is always free, so the first of the list is the one to use.
Error cudaSetValidDevices(const int* devices, int count) {
  return inquiry([&](Runtime& runtime) {
    require(count == 0 || (count > 0 && devices != nullptr));
    for (const int device : std::span(devices, count)) runtime.checked_device(device);
    if (count > 0) this_thread().device = devices[0];
  });
}

Error cudaInitDevice(int device, unsigned device_flags, unsigned has_flags) {
  return call([&](Runtime& runtime) {
    DeviceState& state = runtime.state_of(device);
    require(device_flags <= kAllDeviceFlags);
    if (has_flags != 0) state.flags = device_flags;
  });
}

// The GPUs of a system are all alike.
Error cudaChooseDevice(int* device, const void* wanted) {
  return inquiry([&](Runtime&) { require(wanted != nullptr), given(device) = 0; });
}

Error cudaDeviceGetAttribute(int* value, int attribute, int device) {
  return inquiry([&](Runtime& runtime) {
    const auto found =
        device_attribute(runtime.system(), runtime.checked_device(device), attribute);
    require(found.has_value());
    given(value) = *found;
  });
}

Error cudaDeviceGetPCIBusId(char* text, int bytes, int device) {
  return inquiry([&](Runtime& runtime) {
    require(bytes > 0);
    std::snprintf(&given(text), bytes, "0000:%02X:00.0",
                  pci_bus_of(runtime.checked_device(device)));
  });
}

Error cudaDeviceGetByPCIBusId(int* device, const char* text) {
  return inquiry([&](Runtime& runtime) {
    std::array<unsigned, 3> numbers{};
    const int count = std::sscanf(&given(text), "%x:%x:%x", &numbers[0], &numbers[1], &numbers[2]);
    require(count >= 2);
    given(device) = runtime.checked_device(static_cast<int>(numbers[count - 2] - pci_bus_of(0)));
  });
}

// The flags say how the host's threads wait, which has no bearing on simulated time.
Error cudaSetDeviceFlags(unsigned flags) {
  return inquiry([&](Runtime& runtime) {
    require(flags <= kAllDeviceFlags);
    current_state(runtime).flags = flags;
  });
}

Error cudaGetDeviceFlags(unsigned* flags) {
  return inquiry(
      [&](Runtime& runtime) { given(flags) = current_state(runtime).flags | kMapsHostMemory; });
}

Error cudaDeviceSynchronize() {
  return call([](Runtime& runtime) { runtime.streams.wait_for_device(this_thread().device); });
}

Error cudaDeviceReset() {
  return inquiry([](Runtime& runtime) { runtime.reset_device(this_thread().device); });
}

Error cudaDeviceGetLimit(std::size_t* value, int limit) {
  return call([&](Runtime& runtime) {
    const auto& limits = current_state(runtime).limits;
    given(value) = limits.contains(limit) ? limits.at(limit) : default_limit(runtime.gpu(), limit);
  });
}

// What kernels print is never lost, so any size of buffer is honoured.
Error cudaDeviceSetLimit(int limit, std::size_t value) {
  constexpr std::size_t kMostStackBytes = 512 << 10;
  constexpr std::size_t kStackAlignment = 16;
  enum : int { kPendingLaunches = 4, kFetchBytes, kPersistingBytes };
  return call([&](Runtime& runtime) {
    const int device = this_thread().device;
    const std::size_t standard = default_limit(runtime.gpu(), limit);
    if (limit == DeviceState::kStackBytes) {
      require(value <= kMostStackBytes);
      value = (value + kStackAlignment - 1) / kStackAlignment * kStackAlignment;
    } else if (limit == DeviceState::kHeapBytes) {
      require(value <= runtime.driver().free_bytes(device), Error::kMemoryAllocation);
      runtime.streams.wait_for_device(device);
      require(runtime.driver().resize_heap(device, value));
    } else if (limit == kFetchBytes) {
      value = standard;  // CUDA may ignore this one.
    } else if (limit == kPersistingBytes) {
      const L2Config& l2 = runtime.gpu().memory.l2;
      if (l2.persisting_ways == 0 && value > 0) {
        say_once(runtime.gpu().name + " has no L2 residency control (l2.persisting_ways)");
        fail(Error::kUnsupportedLimit);
      }
      require(value <= l2.most_persisting_bytes());
      value = runtime.driver().set_aside(device, value);
    } else if (limit == kPendingLaunches) {
      require(value <= static_cast<std::size_t>(runtime.gpu().chip.launch.nested_launches),
              Error::kMemoryAllocation);
    } else if (limit != DeviceState::kPrintfBytes && value != standard) {
      not_supported(fmt::format("cudaDeviceSetLimit of limit {}", limit));
    }
    current_state(runtime).limits[limit] = value;
  });
}

// These two are preferences. An SM takes the smallest shared memory that holds its blocks.
Error cudaDeviceSetCacheConfig(int preference) {
  return call([&](Runtime& runtime) {
    require(preference >= 0 && preference <= 3);
    current_state(runtime).cache_preference = preference;
  });
}

Error cudaDeviceGetCacheConfig(int* preference) {
  return call(
      [&](Runtime& runtime) { given(preference) = current_state(runtime).cache_preference; });
}

// As on a GPU whose banks have a fixed size.
Error cudaDeviceSetSharedMemConfig(int banks) {
  return call([&](Runtime&) { require(banks >= 0 && banks <= 2); });
}

Error cudaDeviceGetSharedMemConfig(int* banks) {
  return call(
      [&](Runtime& runtime) { given(banks) = runtime.gpu().sm.shared.bank_bytes == 8 ? 2 : 1; });
}

Error cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call([&](Runtime&) {
    set_if_given(least, 0);
    set_if_given(greatest, kGreatestPriority);
  });
}

Error cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return inquiry([&](Runtime& runtime) { given(can) = runtime.memory.can_reach(device, peer); });
}

Error cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call([&](Runtime& runtime) {
    require(flags == 0);
    runtime.memory.set_peer_access(this_thread().device, peer, true);
  });
}

Error cudaDeviceDisablePeerAccess(int peer) {
  return call(
      [&](Runtime& runtime) { runtime.memory.set_peer_access(this_thread().device, peer, false); });
}

Error cudaDeviceGetP2PAttribute(int* value, int attribute, int device, int peer) {
  enum : int { kRank = 1, kAccess, kAtomics, kArrays, kPartialAtomics };
  return inquiry([&](Runtime& runtime) {
    const Memory& memory = runtime.memory;
    const bool can_reach = memory.can_reach(device, peer);
    require(device != peer, Error::kInvalidDevice);
    require(attribute >= kRank && attribute <= kPartialAtomics);
    std::set<int> wider_routes;
    for (int other = 0; other < runtime.system().gpus; ++other) {
      const int links = other == device ? 0 : memory.links(device, other);
      if (links > memory.links(device, peer)) wider_routes.insert(links);
    }
    given(value) = attribute == kRank      ? static_cast<int>(wider_routes.size())
                   : attribute == kAccess  ? can_reach
                   : attribute == kAtomics ? memory.links(device, peer) > 0
                                           : 0;
  });
}

// With no profiler attached, CUDA's do nothing either.
Error cudaProfilerStart() {
  return call([](Runtime&) {});
}
Error cudaProfilerStop() {
  return call([](Runtime&) {});
}

Error cudaCtxResetPersistingL2Cache() {
  return call([](Runtime& runtime) { runtime.driver().reset_persisting(this_thread().device); });
}

}  // extern "C"
}  // namespace warpline::cudart
