#pragma once

#include <atomic>
#include <coroutine>
#include <exception>

#include "kafka/connection.hpp"
#include "kafka/worker.hpp"
#include "kafka_wire/frame.hpp"

namespace weir::kafka {

using kafka_wire::Code;

/// Awaits the callback that `start` is given, which may be called on any thread.
template <typename T, typename Start>
struct Asking {
  Worker& worker;
  Start start;
  std::optional<T> outcome;

  [[nodiscard]] bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> handler) {
    start(Callback<T>([this, handler](T given) {
      outcome.emplace(std::move(given));
      worker.resume(handler);
    }));
  }
  T await_resume() { return std::move(*outcome); }
};

/// One request, from its arrival to its answer. A handler must end it by `respond`,
/// `respond_with_nothing` or `refuse`, unless the connection has closed.
class Exchange {
 public:
  /// What a request's array element may cost while it is handled, result and response included.
  static constexpr size_t element_cost_bytes = 256;
  static constexpr size_t max_elements = 250'000;

  Exchange(std::shared_ptr<Connection> connection, uint64_t place,
           const kafka_wire::RequestHeader& header, Pin frame)
      : connection_(std::move(connection)),
        place_(place),
        header_(header),
        frame_(std::move(frame)) {}

  [[nodiscard]] int16_t version() const { return header_.version; }
  [[nodiscard]] ByteView client_id() const { return header_.client_id; }
  [[nodiscard]] Connection& connection() const { return *connection_; }
  [[nodiscard]] Worker& worker() const { return connection_->worker(); }
  [[nodiscard]] Broker& broker() const { return worker().broker(); }
  [[nodiscard]] streams::Streams& streams() const { return broker().streams; }
  [[nodiscard]] const Caller& caller() const { return connection_->caller(); }

  /// Refuses the request, and returns false, if it cannot be read.
  template <typename Request>
  [[nodiscard]] bool read(Request& request) {
    return admit(Request::api, kafka_wire::read_request(header_, max_elements, request));
  }
  /// Frees the request's bytes, which ends every view of them. A handler must do this before any
  /// wait whose length a client decides. The charge for the request's elements passes to the
  /// caller.
  ConnectionMemory::Charge release_request();
  void let_next_start() { connection_->let_next_start(place_); }

  template <typename Response>
  void respond(const Response& response) {
    respond(encode(response, version()));
  }
  template <typename Response>
  [[nodiscard]] kafka_wire::Writer encode(const Response& response, int16_t version,
                                          kafka_wire::Writer writer = {}) const {
    kafka_wire::write_response(writer, response, version, header_.correlation_id);
    return writer;
  }
  void respond(kafka_wire::Writer encoded) { connection_->answer(place_, std::move(encoded)); }
  void respond_with_nothing() { respond(kafka_wire::Writer()); }
  void refuse(std::string_view reason) { connection_->refuse(reason); }

  /// `co_await ask<T>(start)` calls `start(Callback<T>)` and yields what that is given.
  template <typename T, typename Start>
  [[nodiscard]] Asking<T, Start> ask(Start start) const {
    return {worker(), std::move(start)};
  }
  /// Lets the worker serve its other connections.
  [[nodiscard]] auto yield() const {
    return ask<bool>([](Callback<bool> done) { done(true); });
  }

  struct Sleep : std::suspend_always {
    Connection& connection;
    Instant deadline;
    void await_suspend(std::coroutine_handle<> handler) const {
      connection.sleep_until(deadline, handler);
    }
  };
  /// Ends early if the connection closes or a `waker` is called, even an earlier sleep's.
  [[nodiscard]] Sleep sleep_until(Instant deadline) const { return {{}, *connection_, deadline}; }
  /// May be called on any thread, at any time.
  [[nodiscard]] Job waker() const;

 private:
  bool admit(const kafka_wire::Api& api, std::optional<size_t> elements);

  std::shared_ptr<Connection> connection_;
  uint64_t place_;
  kafka_wire::RequestHeader header_;
  Pin frame_;
  ConnectionMemory::Charge elements_;
};

/// Awaits several calls that run at once. Each of the `count` callbacks must be taken and called.
template <typename T>
class Gather {
 public:
  Gather(const Exchange& exchange, size_t count)
      : worker_(exchange.worker()), outcomes_(count), due_(count + 1) {}

  [[nodiscard]] Callback<T> callback(size_t index) {
    return [this, index](T outcome) {
      outcomes_[index] = std::move(outcome);
      if (--due_ == 0) worker_.resume(handler_);
    };
  }

  struct Awaiter : std::suspend_always {
    Gather& gather;
    bool await_suspend(std::coroutine_handle<> handler) {
      gather.handler_ = handler;
      return --gather.due_ != 0;
    }
    std::vector<T> await_resume() { return std::move(gather.outcomes_); }
  };
  [[nodiscard]] Awaiter all() { return {{}, *this}; }

 private:
  Worker& worker_;
  std::vector<T> outcomes_;
  std::atomic<size_t> due_;
  std::coroutine_handle<> handler_;
};

/// The return type of a handler: a coroutine that starts at once, runs on its worker's thread and
/// frees itself. Its first parameter is the exchange.
struct Handling {
  class promise_type {  // NOLINT(readability-identifier-naming): the language names it.
   public:
    promise_type(const Exchange& exchange, const auto&...)
        : handlers_(exchange.worker().handlers()),
          entry_(handlers_.insert(handlers_.end(),
                                  std::coroutine_handle<promise_type>::from_promise(*this))) {}
    ~promise_type() { handlers_.erase(entry_); }

    Handling get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }

   private:
    std::list<std::coroutine_handle<>>& handlers_;
    std::list<std::coroutine_handle<>>::iterator entry_;
  };
};

}  // namespace weir::kafka
