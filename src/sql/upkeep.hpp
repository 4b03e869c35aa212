#pragma once

#include "sql/stream_actions.hpp"
#include "streams/streams.hpp"

/// The statements that wait for work which storage would otherwise do in the background. All block,
/// and can be cancelled. A null stream stands for all of the caller's.
namespace weir::sql {

[[nodiscard]] Outcome<void> vacuum(const ActionContext& context,
                                   const streams::StreamHandle& stream);
[[nodiscard]] Outcome<void> vacuum_fully(const ActionContext& context,
                                         const streams::StreamHandle& stream);
[[nodiscard]] Outcome<void> checkpoint(const ActionContext& context);

/// Starts a call to storage and waits for it. A cancel drops its pin, and waits no longer.
[[nodiscard]] Outcome<void> await_storage(CancelSignal& cancel,
                                          const std::function<Pin(Callback<Status>)>& start);
/// Waits until tier 2 has all that has been acknowledged.
[[nodiscard]] Outcome<void> await_tier2(streams::Streams& streams, CancelSignal& cancel);

}  // namespace weir::sql
