#include "pgwire/portal.hpp"

#include <string>

#include "pgwire/messages.hpp"

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::Outcome;

}  // namespace

Outcome<std::unique_ptr<Portal>> Portal::bind(sql::Session& session,
                                              const sql::StatementHandle& statement,
                                              std::span<const sql::Argument> arguments,
                                              std::vector<Format> formats) {
  std::unique_ptr<Portal> portal(new Portal(session, statement));
  if (!std::holds_alternative<sql::Query>(statement->body)) return portal;
  WEIR_LET(cursor, session.start(statement, arguments));
  const std::vector<sql::Column>& columns = cursor->columns();
  if (formats.size() > 1 && formats.size() != columns.size()) {
    return refuse(Condition::protocol_violation,
                  "bind message has {} result formats but query has {} columns", formats.size(),
                  columns.size());
  }
  portal->encoder_ = RowEncoder(columns, formats);
  portal->cursor_ = std::move(cursor);
  portal->formats_ = std::move(formats);
  return portal;
}

void Portal::describe(Output& output) const {
  if (!has_rows()) return output.message('n');
  write_row_description(output, cursor_->columns(), formats_);
}

Outcome<void> Portal::execute(Channel& channel, size_t max_rows) {
  Output& output = channel.output();
  if (std::holds_alternative<std::monostate>(statement_->body)) {
    output.message('I');
    return {};
  }
  if (has_rows()) WEIR_TRY(session_.check_usable());
  if (std::exchange(is_spent_, true)) {
    return refuse(Condition::object_not_in_prerequisite_state, "the portal cannot be run again");
  }
  if (const auto* command = std::get_if<sql::Command>(&statement_->body)) {
    WEIR_LET(tag, session_.run(*command));
    complete(output, tag);
    return {};
  }
  WEIR_LET(sent, send_rows(channel, max_rows == 0 ? SIZE_MAX : max_rows));
  is_spent_ = false;
  if (max_rows > 0 && sent == max_rows) {
    output.message('s');
  } else {
    complete(output, "SELECT " + std::to_string(sent));
  }
  return {};
}

Outcome<size_t> Portal::send_rows(Channel& channel, size_t max_rows) {
  size_t sent = 0;
  while (sent < max_rows) {
    if (rows_ == nullptr || next_row_ == rows_->count) {
      rows_ = nullptr;
      WEIR_LET(fetched, cursor_->fetch());
      if (fetched == nullptr) break;
      rows_ = fetched;
      next_row_ = 0;
      continue;
    }
    WEIR_TRY(encoder_.write(channel.output(), 'D', *rows_, next_row_++));
    ++sent;
    if (!channel.flush_if_full()) return refuse(Condition::io_error, "connection to client lost");
  }
  return sent;
}

void Portal::complete(Output& output, std::string_view tag) const {
  for (const sql::Failure& notice : session_.take_notices()) write_notice(output, notice);
  output.message('C', [&] { output.put_string(tag); });
}

}  // namespace weir::pgwire
