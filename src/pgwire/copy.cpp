#include "pgwire/copy.hpp"

#include <array>

#include "pgwire/portal.hpp"
#include "pgwire/reader.hpp"
#include "pgwire/row_encoder.hpp"
#include "sql/copy_in.hpp"
#include "sql/copy_rows.hpp"

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::CopyOptions;
using sql::Outcome;

constexpr auto cancel_check_interval = std::chrono::milliseconds(20);
constexpr size_t max_line_bytes = 1 * gib;

void write_copy_response(Output& output, char type, size_t column_count, bool is_binary) {
  const auto format = static_cast<int16_t>(is_binary ? Format::binary : Format::text);
  output.message(type, [&] {
    output.put(static_cast<int8_t>(format));
    output.put(static_cast<int16_t>(column_count));
    for (size_t column = 0; column < column_count; ++column) output.put(format);
  });
}

class ClientData final : public sql::CopySource {
 public:
  ClientData(Channel& channel, sql::Session& session) : channel_(channel), session_(session) {}

  void begin(size_t column_count, bool is_binary) override {
    write_copy_response(channel_.output(), 'G', column_count, is_binary);
    channel_.flush();
  }

  Outcome<std::optional<ByteView>> next() override {
    while (true) {
      if (!channel_.has_buffered_input()) WEIR_TRY(session_.check_cancel());
      if (!channel_.await_input(cancel_check_interval)) continue;
      WEIR_LET(message, channel_.read_message());
      WEIR_LET(body, message.body);
      if (message.type == 'd') return body;
      if (message.type == 'c') return std::nullopt;
      if (message.type == 'f') {
        return refuse(Condition::query_canceled, "COPY from stdin failed: {:.1000}",
                      Reader(body).string());
      }
      // A client sends these before it knows that its statement is a COPY.
      if (message.type == 'H' || message.type == 'S') continue;
      return channel_.give_up(refuse(Condition::protocol_violation,
                                     "unexpected message type {} during COPY from stdin",
                                     int{message.type}));
    }
  }

  [[nodiscard]] Outcome<sql::Argument> decode(sql::Type type, ByteView field) const override {
    return decode_argument(wire_type(type), Format::binary, field);
  }

 private:
  Channel& channel_;
  sql::Session& session_;
};

/// Writes rows as lines of the text, CSV or JSON format.
class LineEncoder {
 public:
  LineEncoder(const CopyOptions& options, std::span<const sql::Column> columns,
              std::vector<bool> forces_quotes)
      : options_(options), forces_quotes_(std::move(forces_quotes)) {
    for (const sql::Column& column : columns) encoders_.emplace_back(column.type, Format::text);
    std::string special = "\r\n";
    if (options.format != CopyOptions::Format::json) special += options.delimiter;
    if (options.format == CopyOptions::Format::text) special += "\\\b\f\t\v";
    if (options.format == CopyOptions::Format::csv) special += options.quote;
    for (const char byte : special) is_special_[static_cast<uint8_t>(byte)] = true;
  }

  void write_header(Output& output, std::span<const sql::Column> columns) {
    output.message('d', [&] {
      for (const sql::Column& column : columns) {
        char* const start = output.reserve(2 * column.name.size() + 3);
        char* end = protect(start, std::ranges::copy(column.name, start).out, false);
        *end++ = &column == &columns.back() ? '\n' : options_.delimiter;
        output.commit(end);
      }
    });
  }

  Outcome<void> write(Output& output, const sql::Rows& rows, size_t row) {
    size_t room = 0;
    for (size_t index = 0; index < encoders_.size(); ++index) {
      const sql::ColumnValues& column = rows.columns[index];
      // Each byte may take an escape, and then there are quotes and a delimiter.
      room +=
          3 + (column.is_null(row) ? options_.null.size() : 2 * encoders_[index].room(column, row));
    }
    if (room > max_line_bytes) {
      return refuse(Condition::program_limit_exceeded, "a result row can have at most {} bytes",
                    max_line_bytes / 2);
    }
    output.message('d', [&] {
      char* end = output.reserve(room);
      for (size_t index = 0; index < encoders_.size(); ++index) {
        const sql::ColumnValues& column = rows.columns[index];
        end = column.is_null(row)
                  ? std::ranges::copy(options_.null, end).out
                  : protect(end, encoders_[index].write(end, column, row), forces_quotes_[index]);
        *end++ = options_.delimiter;
      }
      end[-1] = '\n';
      output.commit(end);
    });
    return {};
  }

 private:
  /// Quotes or escapes the value between `start` and `end`, if it needs that, and returns its end.
  char* protect(char* const start, char* const end, bool is_forced) {
    const std::string_view value(start, end);
    const bool is_csv = options_.format == CopyOptions::Format::csv;
    const auto is_special = [&](char byte) { return is_special_[static_cast<uint8_t>(byte)]; };
    // Alone on a line, the second would be taken for the end of the data.
    const bool is_ambiguous =
        is_csv && (value == options_.null || (encoders_.size() == 1 && value == "\\."));
    if (!is_forced && !is_ambiguous && std::ranges::none_of(value, is_special)) return end;
    if (options_.format == CopyOptions::Format::json) {
      std::replace_if(start, end, is_special, ' ');
      return end;
    }
    plain_ = value;
    return is_csv ? quote(start) : escape(start);
  }

  char* quote(char* out) const {
    *out++ = options_.quote;
    for (const char byte : plain_) {
      if (byte == options_.quote || byte == options_.escape) *out++ = options_.escape;
      *out++ = byte;
    }
    *out++ = options_.quote;
    return out;
  }

  char* escape(char* out) const {
    for (char byte : plain_) {
      if (is_special_[static_cast<uint8_t>(byte)]) {
        *out++ = '\\';
        if (byte >= '\b' && byte <= '\r') byte = "btnvfr"[byte - '\b'];
      }
      *out++ = byte;
    }
    return out;
  }

  const CopyOptions& options_;
  const std::vector<bool> forces_quotes_;
  std::vector<ColumnEncoder> encoders_;
  std::array<bool, 256> is_special_{};
  std::string plain_;
};

Outcome<size_t> send_binary(Channel& channel, sql::Cursor& cursor) {
  Output& output = channel.output();
  const RowEncoder encoder(cursor.columns(), std::array{Format::binary});
  // As from PostgreSQL, whose clients expect it so, the header shares the first row's message.
  bool has_header = false;
  const auto put_header = [&] {
    if (std::exchange(has_header, true)) return;
    output.put_bytes(sql::binary_copy_signature);
    output.put<int32_t>(0);  // No flags,
    output.put<int32_t>(0);  // and no extension.
  };
  WEIR_LET(count, send_rows(channel, cursor, SIZE_MAX, [&](const sql::Rows& rows, size_t row) {
             if (has_header) return encoder.write(output, 'd', rows, row);
             Output first;
             return encoder.write(first, 'd', rows, row).transform([&] {
               output.message('d', [&] {
                 put_header();
                 output.put_bytes(first.view().substr(1 + sizeof(int32_t)));
               });
             });
           }));
  output.message('d', [&] {
    put_header();
    output.put<int16_t>(-1);
  });
  return count;
}

Outcome<size_t> send_copy(Channel& channel, sql::Cursor& cursor, const CopyOptions& options) {
  Output& output = channel.output();
  std::vector<std::string> names;
  for (const sql::Column& column : cursor.columns()) names.push_back(column.name);
  WEIR_LET(forces_quotes, options.force_quote.among(names));
  const bool is_binary = options.format == CopyOptions::Format::binary;
  write_copy_response(output, 'H', names.size(), is_binary);
  if (is_binary) return send_binary(channel, cursor);
  LineEncoder encoder(options, cursor.columns(), std::move(forces_quotes));
  if (options.header != CopyOptions::Header::none) encoder.write_header(output, cursor.columns());
  return send_rows(channel, cursor, SIZE_MAX, [&](const sql::Rows& rows, size_t row) {
    return encoder.write(output, rows, row);
  });
}

}  // namespace

Outcome<size_t> run_copy(Channel& channel, sql::Session& session,
                         const sql::StatementHandle& statement) {
  const auto& copy = std::get<sql::Copy>(statement->body);
  if (!copy.query && !copy.request) {
    ClientData source(channel, session);
    return session.copy_in(statement, source);
  }
  WEIR_LET(cursor, session.copy_out(statement));
  WEIR_LET(count, send_copy(channel, *cursor, copy.options));
  channel.output().message('c');
  return count;
}

}  // namespace weir::pgwire
