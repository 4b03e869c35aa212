#include "base/event_loop.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <string>
#include <thread>
#include <vector>

namespace weir {

namespace asio = boost::asio;

void set_thread_urgency(Urgency urgency) {
  // The argument of sched_setattr(2), which this C library does not declare.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_nanoseconds, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  // From Linux 6.12, a waking thread with a shorter slice may preempt one with a longer. Threads
  // inherit the slice, and zero restores the default.
  attributes.slice_nanoseconds = urgency == Urgency::prompt ? 100'000 : 0;
  if (urgency == Urgency::background) attributes.nice += 5;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

struct EventLoop::State {
  explicit State(unsigned thread_count) : context(static_cast<int>(thread_count)) {}

  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> work = asio::make_work_guard(context);
  std::vector<std::jthread> threads;
};

EventLoop::EventLoop(std::string_view name, unsigned threads, Urgency urgency)
    : state_(std::make_unique<State>(threads)) {
  constexpr size_t max_thread_name_bytes = 15;
  const std::string thread_name(name.substr(0, max_thread_name_bytes));
  for (unsigned started = 0; started < threads; ++started) {
    auto& thread = state_->threads.emplace_back([this, urgency] {
      set_thread_urgency(urgency);
      state_->context.run();
    });
    pthread_setname_np(thread.native_handle(), thread_name.c_str());
  }
}

EventLoop::~EventLoop() { stop(); }

void EventLoop::post(Job job) { asio::post(state_->context, std::move(job)); }

void EventLoop::post_after(Duration delay, Job job) {
  auto timer = std::make_unique<asio::steady_timer>(state_->context, delay);
  asio::steady_timer& started = *timer;
  started.async_wait([timer = std::move(timer), job = std::move(job)](auto) mutable { job(); });
}

void EventLoop::stop() {
  state_->context.stop();
  state_->threads.clear();
}

asio::io_context& EventLoop::context() { return state_->context; }

}  // namespace weir
