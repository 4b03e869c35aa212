#include "pgwire/portal.hpp"

#include <string>

#include "dialect/priority.hpp"
#include "pgwire/copy.hpp"
#include "pgwire/messages.hpp"

namespace weir::pgwire {

using sql::Condition;
using sql::Outcome;

Outcome<std::unique_ptr<Portal>> Portal::bind(sql::Session& session,
                                              const sql::StatementHandle& statement,
                                              std::vector<sql::Argument> arguments,
                                              std::optional<std::vector<Format>> formats) {
  std::unique_ptr<Portal> portal(new Portal(session, statement));
  if (std::holds_alternative<sql::Copy>(statement->body)) return portal;
  WEIR_LET(cursor, session.start(statement, std::move(arguments)));
  const std::vector<sql::Column>& columns = cursor->columns();
  if (formats) {
    portal->formats_ = *std::move(formats);
  } else if (cursor->prefers_binary()) {
    portal->formats_ = {Format::binary};
  }
  if (const size_t count = portal->formats_.size();
      cursor->has_rows() && count > 1 && count != columns.size()) {
    return refuse(Condition::protocol_violation,
                  "bind message has {} result formats but query has {} columns", count,
                  columns.size());
  }
  portal->encoder_ = RowEncoder(columns, portal->formats_);
  portal->cursor_ = std::move(cursor);
  return portal;
}

void Portal::describe(Output& output) const {
  if (!has_rows()) return output.message('n');
  write_row_description(output, cursor_->columns(), formats_);
}

Outcome<void> Portal::execute(Channel& channel, size_t max_rows, bool ends_request) {
  Output& output = channel.output();
  if (std::holds_alternative<std::monostate>(statement_->body)) {
    output.message('I');
    return {};
  }
  if (has_rows()) WEIR_TRY(session_.check_usable());
  if (std::exchange(is_spent_, true)) {
    return refuse(Condition::object_not_in_prerequisite_state, "the portal cannot be run again");
  }
  session_.resume(*statement_);
  WEIR_LET(tag, run(channel, max_rows == 0 ? SIZE_MAX : max_rows));
  is_spent_ = !has_rows();
  if (!tag) {
    output.message('s');
    return {};
  }
  if (ends_request) WEIR_TRY(session_.end_request());
  for (const sql::Failure& notice : session_.take_notices()) write_notice(output, notice);
  output.message('C', [&] { output.put_string(*tag); });
  return {};
}

Outcome<std::optional<std::string>> Portal::run(Channel& channel, size_t max_rows) {
  if (!cursor_) {
    WEIR_LET(copied, run_copy(channel, session_, statement_));
    return "COPY " + std::to_string(copied);
  }
  WEIR_LET(sent, send_rows(channel, *cursor_, max_rows, [&](const sql::Rows& rows, size_t row) {
             return encoder_.write(channel.output(), 'D', rows, row);
           }));
  if (sent == max_rows) return std::nullopt;
  return cursor_->tag(sent);
}

Outcome<size_t> send_rows(Channel& channel, sql::Cursor& cursor, size_t max_rows,
                          const RowWriter& write) {
  size_t sent = 0;
  const auto send_some = [&]() -> Outcome<bool> {
    WEIR_LET(rows, cursor.fetch(max_rows - sent));
    if (rows == nullptr) return false;
    for (size_t row = 0; row < rows->count; ++row) {
      WEIR_TRY(write(*rows, row));
      if (!channel.flush_if_full()) return refuse(Condition::io_error, "connection to client lost");
    }
    sent += rows->count;
    return sent < max_rows;
  };
  if (!cursor.is_endless()) return sql::repeat_politely(send_some).transform([&] { return sent; });
  for (bool wants_more = true; wants_more;) {
    if (!channel.flush()) return refuse(Condition::io_error, "connection to client lost");
    WEIR_LET(has_room, send_some());
    wants_more = has_room;
  }
  return sent;
}

}  // namespace weir::pgwire
