#pragma once

#include <functional>

#include "sql/engine.hpp"
#include "sql/runner.hpp"
#include "sql/stream_statement.hpp"
#include "sql/table_transaction.hpp"

namespace weir::sql {

/// What a session lends to one of Weir's own statements.
struct ActionContext {
  Engine& engine;
  /// It runs no query, and has the session's settings.
  Runner& runner;
  const Caller& caller;
  const Settings& settings;
  CancelSignal& cancel;
  TableTransaction& tables;
};

struct StatementEffects {
  std::vector<std::string> notices;
  /// Takes the statement back, as far as that loses nothing of anybody else's. Blocks. May be
  /// empty.
  std::function<void()> undo;
};

/// Carries the statement out, at once and durably. Blocks.
[[nodiscard]] Outcome<StatementEffects> run_stream_statement(const StreamStatement& statement,
                                                             const ActionContext& context);

}  // namespace weir::sql
