#include "pgwire/portal.hpp"

#include <string>

#include "pgwire/messages.hpp"

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::Outcome;
using sql::Type;

constexpr size_t max_row_bytes = 1 * gib;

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
  for (size_t index = 0; index < columns.size(); ++index) {
    const Type type = columns[index].type;
    const bool is_text = format_at(formats, index) == Format::text;
    const bool is_string = type == Type::text || type == Type::json || type == Type::bytea;
    portal->encoders_.push_back({is_text ? text_encoder(type) : binary_encoder(type),
                                 type == Type::bytea && is_text ? 2 : size_t{is_string}});
  }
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
    if (!write_row(channel.output(), next_row_++)) {
      return refuse(Condition::program_limit_exceeded, "a result row can have at most {} bytes",
                    max_row_bytes);
    }
    ++sent;
    if (!channel.flush_if_full()) return refuse(Condition::io_error, "connection to client lost");
  }
  return sent;
}

bool Portal::write_row(Output& output, size_t row) const {
  const std::vector<sql::ColumnValues>& columns = rows_->columns;
  size_t room = (columns.size() + 1) * (sizeof(int32_t) + max_scalar_bytes);
  for (size_t index = 0; index < columns.size(); ++index) {
    if (encoders_[index].expansion == 0 || columns[index].is_null(row)) continue;
    room += encoders_[index].expansion * columns[index].at<std::string_view>(row).size();
  }
  if (room > max_row_bytes) return false;

  char* const start = output.reserve(room);
  *start = 'D';
  store_big_endian(start + 5, static_cast<int16_t>(columns.size()));
  char* end = start + 7;
  for (size_t index = 0; index < columns.size(); ++index) {
    char* const value = end + sizeof(int32_t);
    const bool is_null = columns[index].is_null(row);
    end = is_null ? value : encoders_[index].encode(value, columns[index], row);
    store_big_endian(value - sizeof(int32_t), is_null ? -1 : static_cast<int32_t>(end - value));
  }
  store_big_endian(start + 1, static_cast<int32_t>(end - start - 1));
  output.commit(end);
  return true;
}

void Portal::complete(Output& output, std::string_view tag) const {
  for (const sql::Failure& notice : session_.take_notices()) write_notice(output, notice);
  output.message('C', [&] { output.put_string(tag); });
}

}  // namespace weir::pgwire
