#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "models/system/driver.h"
#include "testbenches/cudart/runtime/work.h"

namespace warpline::cudart {

class Runtime;

/// A larger cluster needs cudaFuncAttributeNonPortableClusterSizeAllowed.
constexpr int kPortableClusterBlocks = 8;

/// The device code of one source file, or of all the files that were linked with -rdc.
struct Module {
  /// In the program's memory; null once that has been unloaded.
  const void* wrapper = nullptr;
  /// The PTX's name in messages.
  std::string file;

  // These are filled in on first use.
  std::string ptx{};
  int ptx_sm = 0;
  int machine_code_sm = 0;
  std::map<std::string, int> registers{};
  /// By device.
  std::map<int, LoadedModule*> loaded{};

  /// The program's pointer to each __managed__ variable. All devices share those.
  std::map<std::string, void**> managed_variables{};
  bool has_managed_memory = false;
};

/// A kernel. The program knows it by the address of a function on the host.
struct Function {
  Module* module = nullptr;
  const void* handle = nullptr;
  std::string name;
  std::optional<int> most_dynamic_shared_bytes{};
  int carve_out = -1;
  bool allows_large_clusters = false;
  int cluster_policy = 0;
  Dim3 required_cluster{0, 0, 0};
};

/// The device code that the program has registered. A module is loaded on a device, and a kernel is
/// lowered, when it is first needed.
class Modules {
 public:
  explicit Modules(Runtime& runtime) : runtime_(runtime) {}

  Module& add(const void* wrapper);
  void add_function(Module& module, const void* handle, const std::string& name);
  void add_variable(Module& module, const void* handle, const std::string& name);
  void remove(Module& module);
  void reset(int device);

  LoadedModule& load(Module& module, int device);
  Function& function(const void* handle);
  const isa::Program& program(Function& function, int device);
  DeviceVariable variable(const void* symbol, int device);

  FunctionAttributes attributes(Function& function, int device);
  int blocks_per_sm(Function& function, int device, int threads, std::size_t dynamic_shared_bytes);

  /// Checks a launch, and takes a copy of its arguments.
  KernelWork prepare(const void* handle, const LaunchConfiguration& configuration, void** arguments,
                     int device);
  /// Ends the call with the error that CUDA gives such a launch, if it gives one.
  void check(const KernelWork& work);
  Launch launch_of(const KernelWork& work);

 private:
  struct Variable {
    Module* module = nullptr;
    std::string name;
  };

  void unpack(Module& module) const;
  std::optional<int> known_registers(const Function& function, int threads) const;
  int most_dynamic_shared_bytes(const Function& function, const isa::Program& program) const;

  Runtime& runtime_;
  std::deque<Module> modules_;
  std::deque<Function> all_functions_;
  std::map<const void*, Function*> functions_;
  std::map<const void*, Variable> variables_;
};

inline constexpr std::size_t kMostWindowBytes = 128 << 20;
/// Ends the call if CUDA would refuse it.
void check_window(const PolicyWindow& window);

/// Takes the value of one of a launch's attributes.
void set_attribute(KernelWork& work, const LaunchAttribute& attribute);

}  // namespace warpline::cudart
