#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "pgwire/channel.hpp"
#include "pgwire/row_encoder.hpp"
#include "sql/session.hpp"

namespace weir::pgwire {

/// A statement with its arguments and result formats, which sends its rows as the client asks.
class Portal {
 public:
  /// Without `formats`, as in a simple query, the statement chooses.
  [[nodiscard]] static sql::Outcome<std::unique_ptr<Portal>> bind(
      sql::Session& session, const sql::StatementHandle& statement,
      std::vector<sql::Argument> arguments, std::optional<std::vector<Format>> formats);

  [[nodiscard]] bool has_rows() const { return cursor_ && cursor_->has_rows(); }
  void describe(Output& output) const;

  /// Runs the statement to its end, or to `max_rows` more rows if that is not 0, and reports which.
  /// If it `ends_request`, the report waits until the request's writes have been committed.
  [[nodiscard]] sql::Outcome<void> execute(Channel& channel, size_t max_rows,
                                           bool ends_request = false);

 private:
  Portal(sql::Session& session, sql::StatementHandle statement)
      : session_(session), statement_(std::move(statement)) {}

  /// Gives the statement's tag, or nothing if it has been suspended.
  [[nodiscard]] sql::Outcome<std::optional<std::string>> run(Channel& channel, size_t max_rows);

  sql::Session& session_;
  sql::StatementHandle statement_;
  /// Null for a COPY.
  std::unique_ptr<sql::Cursor> cursor_;
  std::vector<Format> formats_;
  RowEncoder encoder_;
  /// A statement without rows has run, or one with rows has failed.
  bool is_spent_ = false;
};

using RowWriter = std::function<sql::Outcome<void>(const sql::Rows& rows, size_t row)>;

/// Has `write` put at most `max_rows` rows in the channel's output, no faster than the client reads
/// them. Returns how many there were.
[[nodiscard]] sql::Outcome<size_t> send_rows(Channel& channel, sql::Cursor& cursor, size_t max_rows,
                                             const RowWriter& write);

}  // namespace weir::pgwire
