#pragma once

#include <coroutine>
#include <variant>

#include "base/runtime.hpp"

/// Coroutines that all run on one executor.
namespace weir::ledger {

/// It begins when it is awaited or started. Destroying it cancels it, with all that it awaits.
template <typename T = std::monostate>
class [[nodiscard]] Task {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it
    struct Return : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    Return final_suspend() noexcept { return {}; }
    void return_value(T given) { value = std::move(given); }
    [[noreturn]] void unhandled_exception() { std::terminate(); }

    T value{};
    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  void start() { handle_.resume(); }
  [[nodiscard]] bool is_done() const { return handle_.done(); }

  [[nodiscard]] bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return std::move(handle_.promise().value); }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

/// Awaits the first call of any of its callbacks, and gives nothing if the time runs out. They must
/// be called from later jobs of the executor, and do nothing once it is over or destroyed.
template <typename T = std::monostate>
class [[nodiscard]] Answer {
 public:
  Answer(Executor& executor, Duration timeout) {
    executor.post_after(timeout, [give = callback()] { give(std::nullopt); });
  }

  [[nodiscard]] std::function<void(std::optional<T>)> callback() const {
    return [weak = std::weak_ptr(state_)](std::optional<T> given) {
      const std::shared_ptr<State> state = weak.lock();
      if (!state || std::exchange(state->is_over, true)) return;
      state->value = std::move(given);
      if (state->waiter) state->waiter.resume();
    };
  }

  [[nodiscard]] bool await_ready() const { return state_->is_over; }
  void await_suspend(std::coroutine_handle<> waiter) { state_->waiter = waiter; }
  std::optional<T> await_resume() { return std::move(state_->value); }

 private:
  struct State {
    bool is_over = false;
    std::optional<T> value;
    std::coroutine_handle<> waiter;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace weir::ledger
