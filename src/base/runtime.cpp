#include "base/runtime.hpp"

#include <random>

#include "base/event_loop.hpp"

namespace weir {
namespace {

class SystemRuntime final : public Runtime {
 public:
  Instant now() override { return std::chrono::steady_clock::now(); }

  Timestamp wall_time() override {
    const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
    return Timestamp(std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count());
  }

  uint64_t random() override {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }

  std::unique_ptr<Executor> make_executor(std::string_view name, unsigned threads,
                                          Urgency urgency) override {
    return std::make_unique<EventLoop>(name, threads, urgency);
  }

 protected:
  void wait_for(const std::atomic<bool>& flag) override { flag.wait(false); }
};

}  // namespace

Runtime& system_runtime() {
  static SystemRuntime runtime;
  return runtime;
}

}  // namespace weir
