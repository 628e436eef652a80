#include "testbenches/cudart/runtime/runtime.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sysc/utils/sc_report.h>
#include <sysc/utils/sc_report_handler.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <thread>
#include <utility>

#include "testbenches/cudart/runtime/job_writer.h"
#include "testbenches/cudart/runtime/views.h"

namespace warpline::cudart {
namespace {

using namespace std::chrono_literals;

/// A host that leaves work waiting for this long may be waiting for it in vain.
constexpr auto kLongSilence = 2s;
constexpr auto kWatchInterval = 200ms;
/// How long another host thread gets to end a kernel's wait, before that counts as a livelock.
constexpr auto kPatienceWithThreads = 10s;
constexpr auto kTotalsInterval = 100ms;
constexpr std::uint64_t kMostQueuedLaunches = 1024;
constexpr std::size_t kMostBufferedOutput = 1 << 20;

std::atomic<Runtime*> the_runtime = nullptr;
/// The model's threads are not in a child process, so its copy of the model is of no use.
bool is_forked_copy = false;

/// Results must not depend on the program's rounding mode, or on whether it flushes denormals.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&programs_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&programs_); }

 private:
  std::fenv_t programs_{};
};

std::string session_folder() {
  if (const char* const folder = std::getenv(kSessionVariable)) return folder;
  give_up("this CUDA runtime works only under 'warpline exec'", kExitBadInput);
}

Session load_session(const std::string& folder) {
  try {
    return read_session(folder);
  } catch (const InputError& error) {
    give_up(error.what(), kExitBadInput);
  }
}

/// SystemC's own handler prints to standard output, which is the program's.
void report_to_stderr(const sc_core::sc_report& report, const sc_core::sc_actions& actions) {
  if ((actions & sc_core::SC_DISPLAY) != 0) std::fprintf(stderr, "%s\n", report.what());
  sc_core::sc_report_handler::default_handler(report, actions & ~sc_core::SC_DISPLAY);
}

Error error_of(const isa::Fault& fault) {
  using Kind = isa::Fault::Kind;
  switch (fault.kind) {
    case Kind::kBadAddress:
    case Kind::kStackOverflow: return Error::kIllegalAddress;
    case Kind::kMisaligned: return Error::kMisalignedAddress;
    case Kind::kAssertion: return Error::kAssert;
    case Kind::kIllegalOperation: return Error::kIllegalInstruction;
    case Kind::kDeadlock:
    case Kind::kLivelock:
    case Kind::kCycleLimit: return Error::kLaunchTimeout;
    case Kind::kUncorrectableMemory: return Error::kECCUncorrectable;
    case Kind::kTrap:
    case Kind::kHardware: break;
  }
  return Error::kLaunchFailure;
}

/// Ours have names that the program's do not.
bool has_other_threads() {
  int threads = 0;
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    std::array<char, 16> name{};
    if (std::FILE* const file = std::fopen((task.path() / "comm").c_str(), "r")) {
      if (std::fgets(name.data(), name.size(), file) != nullptr) {
        threads += std::string_view(name.data()).starts_with(kThreadName) ? 0 : 1;
      }
      std::fclose(file);
    }
  }
  return threads > 1;
}

}  // namespace

/// Threads get it in the order in which they ask.
class Runtime::TurnLock {
 public:
  void lock() {
    std::unique_lock guard(mutex_);
    const std::uint64_t ticket = tickets_++;
    turn_changed_.wait(guard, [&] { return turn_ == ticket; });
  }
  void unlock() {
    const std::scoped_lock guard(mutex_);
    ++turn_;
    turn_changed_.notify_all();
  }
  bool is_held() const { return tickets_ > turn_; }
  bool is_wanted() const { return tickets_ > turn_ + 1; }

 private:
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  std::atomic<std::uint64_t> tickets_ = 0;
  std::atomic<std::uint64_t> turn_ = 0;
};

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

void say_once(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::scoped_lock guard(mutex);
  if (said.insert(message).second) std::fprintf(stderr, "warpline: %s\n", message.c_str());
}

void give_up(const std::string& message, ExitStatus status) {
  std::fflush(nullptr);
  say_once(message);
  _exit(status);
}

void not_supported(const std::string& what) {
  say_once(what + " is not supported");
  fail(Error::kNotSupported);
}

Runtime::Runtime()
    : folder_(session_folder()),
      session_(load_session(folder_)),
      options_(session_.options),
      lock_(std::make_unique<TurnLock>()),
      views_(std::make_unique<Views>(session_, options_)),
      devices_(session_.system.gpus),
      timed_launches_(session_.timed_launches),
      saved_launches_(session_.saved_launches) {
  options_.managed_memory = true;
  options_.host_at_work = [this] { return is_host_at_work(); };
  options_.copy_ended = [this](const CopyRecord& copy) { journal_->add(copy); };
  options_.launch_ended = [this](const LaunchRecord& launch) {
    if (launch.depth == 0) --unfinished_launches_;
    journal_->add(launch);
    views_->launch_ended();
  };
  options_.print = [this](std::string_view text) {
    output_ += text;
    if (output_.size() > kMostBufferedOutput) flush_output();
  };
}

Runtime& Runtime::instance() {
  static Runtime* const runtime = the_runtime = new Runtime();
  return *runtime;
}

Driver& Runtime::driver() {
  if (driver_) return *driver_;
  try {
    sc_core::sc_report_handler::set_handler(report_to_stderr);
    const OurThreads ours;
    driver_ = std::make_unique<Driver>(system(), options_);
    journal_ = std::make_unique<Journal>(folder_);
    views_->write_to(*journal_);
    pthread_atfork(nullptr, nullptr, [] { is_forked_copy = true; });
    std::thread([this] { watch_host(); }).detach();
  } catch (const InputError& error) {
    give_up(error.what(), kExitBadInput);
  }
  for (int device = 0; device < system().gpus; ++device) {
    for (int peer = 0; peer < system().gpus; ++peer) driver_->set_peer_access(device, peer, false);
    driver_->set_aside(device, gpu().memory.l2.initial_persisting_bytes());
  }
  return *driver_;
}

int Runtime::checked_device(int device) const {
  require(device >= 0 && device < system().gpus, Error::kInvalidDevice);
  return device;
}

Error Runtime::call(Needs needs, void (*invoke)(const void*, Runtime&), const void* body) {
  ThreadState& thread = this_thread();
  if (is_forked_copy) return thread.last_error = Error::kInitializationError;
  if (thread.runs_callbacks) return thread.last_error = Error::kNotPermitted;
  const DefaultFloatingPoint floating_point;
  Runtime& runtime = instance();
  const std::scoped_lock turn(*runtime.lock_);
  Error error = Error::kSuccess;
  try {
    runtime.begin_call(needs);
    invoke(body, runtime);
  } catch (const Failure& failure) {
    error = failure.error;
  } catch (const InputError& refusal) {
    say_once(refusal.what());
    error = Error::kInvalidValue;
  } catch (const std::bad_alloc&) {
    give_up("this needs more memory than the host has", kExitBadInput);
  } catch (const std::exception& failure) {
    give_up(fmt::format("the model failed: {}", failure.what()), kExitFault);
  }
  runtime.last_call_ = Clock::now();
  if (error != Error::kSuccess && error != Error::kNotReady) thread.last_error = error;
  return error;
}

void Runtime::begin_call(Needs needs) {
  require(!has_finished_, Error::kCudartUnloading);
  if (this_thread().number == 0) this_thread().number = ++threads_;
  if (needs == Needs::kNothing) return;
  time_in_calls_ns_ += gpu().runtime.call_ns;
  if (driver_ && has_clock()) advance([this] { driver_->run_for(gpu().runtime.call_ns); });
  if (needs == Needs::kHealthyDevice && sticky_error_ != Error::kSuccess) fail(sticky_error_);
}

void Runtime::launch(Launch launch, const Function& function) {
  launch.number = launches_++;
  launch.timed = timed_launches_.empty() || timed_launches_.selects_next(function.name);
  const auto queue = [&] {
    driver().launch(launch);
    ++unfinished_launches_;
  };
  if (!saved_launches_.selects_next(function.name)) return queue();

  if (!textures.objects.empty())
    say_once("warning: a saved job has none of the program's texture or surface objects");
  // Nothing else may touch the memory between the two looks at it.
  wait_for_everything();
  const std::string process =
      journal_->number() == 0 ? "" : fmt::format("process-{}-", journal_->number());
  const std::string folder =
      fmt::format("{}/{}launch-{}", session_.job_folder, process, launch.number);
  try {
    JobWriter job(*this, launch, function, folder);
    job.write_inputs();
    queue();
    waiting_since_ = Clock::now();
    const bool faulted = driver().wait().has_value();
    waiting_since_.reset();
    if (!faulted) job.write_expectations();
  } catch (const InputError& error) {
    give_up(error.what(), kExitBadInput);
  }
  say_once(fmt::format("saved {} in {}", source_name(function.name), folder));
}

std::function<bool()> Runtime::step_for(const HostWork& work) {
  return [this, step = callbacks_.step_for(work)] {
    flush_output();
    return step();
  };
}

// Work that cannot start, for lack of local memory say, takes all that is queued with it.
void Runtime::advance(const std::function<void()>& run) {
  try {
    run();
  } catch (const InputError& error) {
    say_once(error.what());
    sticky_error_ = Error::kLaunchOutOfResources;
    callbacks_.cancel(sticky_error_);
  }
}

void Runtime::run_until(const std::function<bool()>& done) {
  const Clock::time_point start = Clock::now();
  const auto is_over = [&] { return has_finished_ || driver().fault() || done(); };
  while (!is_over()) {
    // Each turn takes at least one step, or two threads that wait would only pass the lock.
    bool has_stepped = false;
    bool gives_way = false;
    waiting_since_ = start;
    advance([&] {
      driver().run_until([&] {
        gives_way = std::exchange(has_stepped, true) && lock_->is_wanted();
        return gives_way || done();
      });
    });
    waiting_since_.reset();
    if (is_over() || sticky_error_ != Error::kSuccess) break;
    ++waiting_threads_;
    lock_->unlock();
    if (!gives_way) std::this_thread::sleep_for(1ms);  // All that is left waits for a callback.
    lock_->lock();
    --waiting_threads_;
  }
}

void Runtime::wait_until(const std::function<bool()>& done) {
  run_until(done);
  require(!has_finished_, Error::kCudartUnloading);
  look_at_device();
}

void Runtime::wait_for_everything() {
  wait_until([this] { return driver().idle(); });
}

void Runtime::wait_for_room() {
  const auto has_room = [this] { return unfinished_launches_ < kMostQueuedLaunches; };
  if (!has_room()) wait_until(has_room);
}

void Runtime::poll(const std::function<bool()>& done) {
  if (!done()) {
    time_in_calls_ns_ += gpu().runtime.query_ns;
    advance([this] { driver().run_for(gpu().runtime.query_ns); });
  }
  look_at_device();
  require(done(), Error::kNotReady);
}

// As on a real GPU, the host learns of a fault and of output only when it looks.
void Runtime::look_at_device() {
  flush_output();
  if (Clock::now() >= next_totals_) write_totals();
  if (const auto& fault = driver().fault(); fault && sticky_error_ == Error::kSuccess) {
    sticky_error_ = error_of(*fault);
    views_->save();
    std::fflush(stdout);
    std::fprintf(stderr, "%s%s", fault->report.c_str(), fault->report.ends_with('\n') ? "" : "\n");
    callbacks_.cancel(sticky_error_);
  }
  if (sticky_error_ != Error::kSuccess) fail(sticky_error_);
}

void Runtime::flush_output() {
  if (output_.empty()) return;
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  std::fflush(stdout);
  output_.clear();
}

void Runtime::write_totals() {
  journal_->add(driver().record());
  next_totals_ = Clock::now() + kTotalsInterval;
}

bool Runtime::is_host_at_work() const {
  if (!waiting_since_ || callbacks_.is_running()) return true;
  return !has_finished_ && Clock::now() - *waiting_since_ < kPatienceWithThreads &&
         has_other_threads();
}

void Runtime::watch_host() {
  for (;; std::this_thread::sleep_for(kWatchInterval)) {
    if (lock_->is_held()) continue;
    const std::scoped_lock turn(*lock_);
    if (has_finished_) return;
    if (!driver_ || waiting_threads_ > 0 || Clock::now() - last_call_ < kLongSilence) continue;
    if (callbacks_.is_waiting()) {
      say_once(
          "warning: the program seems to wait for a callback with no call of the runtime, so "
          "simulated time passes until that has run; such a run may not repeat exactly");
      try {
        wait_until([this] { return !callbacks_.is_waiting(); });
      } catch (const Failure&) {
        // The program's next call gets the error.
      } catch (const std::exception& failure) {
        give_up(fmt::format("the model failed: {}", failure.what()), kExitFault);
      }
    } else if (unfinished_launches_ > 0 && !driver_->idle() && memory.is_any_shared_with_host()) {
      say_once(
          "warning: a kernel is unfinished, and the host has made no call of the runtime for "
          "2 s. Simulated time passes only inside such calls: a loop that polls mapped or "
          "managed memory has to call cudaStreamQuery, or it will wait for ever");
    }
  }
}

// After a fault the call succeeds, and a real GPU is still lost to the process.
void Runtime::reset_device(int device) {
  try {
    if (driver_) wait_for_everything();
  } catch (const Failure&) {
    sticky_error_ = Error::kDevicesUnavailable;
    return;
  }
  streams.reset(device);
  modules.reset(device);
  textures.reset(device);
  memory.reset(device);
  if (driver_) driver_->set_aside(device, gpu().memory.l2.initial_persisting_bytes());
  devices_[device] = {};
}

void Runtime::finish() {
  Runtime* const runtime = the_runtime;
  if (runtime == nullptr || is_forked_copy) return;
  this_thread().runs_callbacks = false;
  const auto body = [](const void* /*body*/, Runtime& self) {
    self.has_finished_ = true;
    if (!self.driver_) return;
    self.callbacks_.drop_all();
    // The program may have given back memory that it had registered.
    if (!self.memory.is_any_registered()) {
      self.waiting_since_ = Clock::now();
      self.advance([&] { self.driver_->wait(); });
    }
    for (const LaunchSelection* selection : {&self.timed_launches_, &self.saved_launches_}) {
      for (const std::string& term : selection->unused_terms()) {
        say_once(fmt::format("warning: '{}' is none of the {} launches", term, self.launches_));
      }
    }
    if (!std::exchange(self.output_, {}).empty()) {
      say_once(
          "warning: what the last kernels printed is lost, as the program did not wait for them");
    }
    self.views_->finish();
    self.next_totals_ = {};
    self.look_at_device();
  };
  call(Needs::kNothing, body, nullptr);
  // That is what completes a file of waveforms.
  if (!runtime->options_.wave_file.empty()) runtime->driver_.reset();
}

}  // namespace warpline::cudart
