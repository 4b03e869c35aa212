#pragma once

#include <map>
#include <memory>
#include <string>

#include "sql/query_cursor.hpp"

namespace weir::sql {

/// The cursors that a session has made with DECLARE.
class NamedCursors {
 public:
  explicit NamedCursors(Workspace& workspace) : workspace_(workspace) {}

  [[nodiscard]] Outcome<void> declare(const StatementHandle& statement,
                                      std::span<const Argument> arguments);
  [[nodiscard]] bool has(const std::string& name) const { return declared_.contains(name); }
  /// Starts a FETCH or a MOVE.
  [[nodiscard]] Outcome<std::unique_ptr<Cursor>> start(const Fetch& fetch);
  [[nodiscard]] Outcome<void> close(const std::string& name);
  void close_all();

  /// Before a commit: frees the cursors WITH HOLD from the transaction.
  [[nodiscard]] Outcome<void> hold();
  /// After it.
  void keep_held();
  /// Closes those that the transaction has declared since the workspace had made `loans`.
  void close_since(uint64_t loans);

 private:
  struct Declared;
  class Fetching;

  Workspace& workspace_;
  std::map<std::string, std::shared_ptr<Declared>> declared_;
};

}  // namespace weir::sql
