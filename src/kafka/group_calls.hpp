#pragma once

#include "groups/service.hpp"
#include "kafka/exchange.hpp"

/// How handlers reach a group's coordinator.
namespace weir::kafka {

[[nodiscard]] inline groups::GroupKey group_key(const Exchange& exchange, ByteView name) {
  return {exchange.caller().tenant, std::string(name)};
}

[[nodiscard]] inline groups::MemberName member_name(ByteView id, std::optional<ByteView> instance) {
  return {std::string(id), std::string(instance.value_or(""))};
}

[[nodiscard]] inline std::optional<ByteView> null_if_empty(ByteView text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// Calls `call(coordinator, now, done)` on the coordinator's thread. `call` may refer to the
/// handler's variables, which stay as they are until `done` is called.
template <typename T, typename Call>
void call_group(const Exchange& exchange, const groups::GroupKey& key, Callback<T> done,
                Call call) {
  exchange.broker().groups.submit(
      key, [call, done = std::move(done)](groups::Coordinator& coordinator, Instant now) mutable {
        call(coordinator, now, std::move(done));
      });
}

/// As `call_group`, to be awaited.
template <typename T, typename Call>
[[nodiscard]] auto ask_group(const Exchange& exchange, const groups::GroupKey& key, Call call) {
  return exchange.ask<T>([&exchange, &key, call](Callback<T> done) {
    call_group(exchange, key, std::move(done), call);
  });
}

}  // namespace weir::kafka
