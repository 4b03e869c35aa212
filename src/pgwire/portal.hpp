#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "pgwire/channel.hpp"
#include "pgwire/row_encoder.hpp"
#include "pgwire/types.hpp"
#include "sql/session.hpp"

namespace weir::pgwire {

/// A statement with its arguments and result formats, which sends its rows as the client asks.
class Portal {
 public:
  [[nodiscard]] static sql::Outcome<std::unique_ptr<Portal>> bind(
      sql::Session& session, const sql::StatementHandle& statement,
      std::span<const sql::Argument> arguments, std::vector<Format> formats);

  [[nodiscard]] bool has_rows() const { return cursor_ != nullptr; }
  void describe(Output& output) const;

  /// Runs the statement to its end, or to `max_rows` more rows if that is not 0, and reports which.
  [[nodiscard]] sql::Outcome<void> execute(Channel& channel, size_t max_rows);

 private:
  Portal(sql::Session& session, sql::StatementHandle statement)
      : session_(session), statement_(std::move(statement)) {}

  [[nodiscard]] sql::Outcome<size_t> send_rows(Channel& channel, size_t max_rows);
  void complete(Output& output, std::string_view tag) const;

  sql::Session& session_;
  sql::StatementHandle statement_;
  std::unique_ptr<sql::Cursor> cursor_;
  std::vector<Format> formats_;
  RowEncoder encoder_;
  const sql::Rows* rows_ = nullptr;
  size_t next_row_ = 0;
  /// A command has run, or the query has failed.
  bool is_spent_ = false;
};

}  // namespace weir::pgwire
