#pragma once

#include <generator>

#include "tables/transaction.hpp"

/// The rows of `weir_errors`. Each is in a lane that its transaction held. Failures are raised.
namespace weir::workflows {

/// The record from outside that set a workflow off. Its stream is 0 if there was none.
struct Origin {
  StreamId stream;
  PartitionId partition;
  Offset offset;

  [[nodiscard]] bool is_known() const { return stream != StreamId(); }
  void fields(this auto& self, auto& visit) { visit(self.stream, self.partition, self.offset); }
};

struct KeptError {
  /// What a retry runs.
  enum class Input : uint8_t { nothing, records, followup, tick };

  /// In microseconds since 1970.
  int64_t time = 0;
  std::string trigger;
  std::string stream;
  Origin origin;
  std::string sqlstate;
  std::string message;
  std::string context;
  /// As JSON, or empty.
  std::string event;
  Input input = Input::nothing;
  /// Those that have not had the input.
  std::vector<tables::ObjectId> listeners;
  /// See `payloads.hpp`.
  Bytes payload;

  void fields(this auto& self, auto& visit) {
    visit(self.time, self.trigger, self.stream, self.origin, self.sqlstate, self.message,
          self.context, self.event, self.input, self.listeners, self.payload);
  }
};

/// Gives its id. The transaction is serial.
int64_t keep_error(tables::Transaction& transaction, const KeptError& error);
/// Removes it. Raises 42704 if there is none.
KeptError take_error(tables::Transaction& transaction, int64_t id);

/// In order of their ids. `draft` must outlive the walk.
[[nodiscard]] std::generator<std::pair<int64_t, KeptError>> walk_errors(state::Draft& draft,
                                                                        TenantId tenant,
                                                                        int64_t least_id);

}  // namespace weir::workflows
