#pragma once

#include "kafka/exchange.hpp"
#include "txn/service.hpp"

/// How handlers reach a transaction's coordinator.
namespace weir::kafka {

[[nodiscard]] inline txn::Key transaction_key(const Exchange& exchange, ByteView name) {
  return {exchange.caller().tenant, std::string(name)};
}

[[nodiscard]] inline txn::Sender transaction_sender(const Exchange& exchange, ByteView name,
                                                    int64_t producer_id, int16_t epoch) {
  return {transaction_key(exchange, name), {ProducerId(producer_id), ProducerEpoch(epoch)}};
}

/// Calls `call(coordinator, now, done)` at once. Awaiting it yields what `done` is given,
/// and lets other handlers run only if the coordinator does not answer on the spot.
template <typename T>
class TransactionCall {
 public:
  template <typename Call>
  TransactionCall(const Exchange& exchange, const txn::Key& key, Call call)
      : outcome_(exchange, 1) {
    exchange.broker().transactions.call(key, [&](txn::Coordinator& coordinator, Timestamp now) {
      call(coordinator, now, outcome_.callback(0));
    });
  }

  [[nodiscard]] bool await_ready() const { return false; }
  bool await_suspend(std::coroutine_handle<> handler) {
    return outcome_.all().await_suspend(handler);
  }
  T await_resume() { return std::move(outcome_.all().await_resume().front()); }

 private:
  Gather<T> outcome_;
};

/// Asks to write within the sender's transaction. Unless that is refused, `leave_transaction` must
/// follow once the write has ended.
[[nodiscard]] inline TransactionCall<txn::Admission> enter_transaction(const Exchange& exchange,
                                                                       const txn::Sender& sender,
                                                                       txn::Protocol protocol,
                                                                       txn::Participants written) {
  return {exchange, sender.key, [&](txn::Coordinator& coordinator, Timestamp now, auto done) {
            coordinator.admit(now, sender, protocol, std::move(written), std::move(done));
          }};
}

inline void leave_transaction(const Exchange& exchange, const txn::Key& key) {
  exchange.broker().transactions.call(
      key, [&](txn::Coordinator& coordinator, Timestamp) { coordinator.leave(key); });
}

}  // namespace weir::kafka
