#pragma once

#include <memory>
#include <string_view>

#include "base/runtime.hpp"

namespace boost::asio {
class io_context;
}

namespace weir {

/// Asks the kernel to schedule the calling thread so. It is only a hint.
void set_thread_urgency(Urgency urgency);

/// An executor on threads of its own that also serves Asio sockets and timers.
class EventLoop final : public Executor {
 public:
  /// `name` is what `top` and `perf` show for the threads.
  explicit EventLoop(std::string_view name, unsigned threads = 1,
                     Urgency urgency = Urgency::normal);
  ~EventLoop() override;

  void post(Job job) override;
  void post_after(Duration delay, Job job) override;
  void stop() override;

  [[nodiscard]] boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir
