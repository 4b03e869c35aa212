#pragma once

#include "sql/engine.hpp"
#include "sql/runner.hpp"
#include "sql/stream_statement.hpp"

namespace weir::sql {

/// What a session lends to one of Weir's own statements.
struct ActionContext {
  Engine& engine;
  /// It runs no query, and has the session's settings.
  Runner& runner;
  const Caller& caller;
  const Settings& settings;
  CancelSignal& cancel;
};

/// Carries the statement out, durably and for good, and returns its notices. Blocks.
[[nodiscard]] Outcome<std::vector<std::string>> run_stream_statement(
    const StreamStatement& statement, const ActionContext& context);

}  // namespace weir::sql
