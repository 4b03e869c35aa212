#include "api/row_writer.hpp"

namespace weir::api {
namespace {

using sql::Type;

constexpr size_t max_json_nesting = 1'024;

/// A piece at a time, so that a long text needs no room for the worst case of all of it.
void append_string(ByteView text, std::string& to) {
  constexpr size_t piece_bytes = 512;
  char buffer[piece_bytes * json_schema::max_escape_bytes + json_schema::max_scalar_bytes];
  to += '"';
  for (size_t start = 0; start < text.size(); start += piece_bytes) {
    const char* const end = json_schema::write_quoted(buffer, text.substr(start, piece_bytes));
    to.append(buffer + 1, end - buffer - 2);
  }
  to += '"';
}

/// Makes ISO 8601 of PostgreSQL's text, which has a space before the time and may end in a zone of
/// whole hours.
void append_moment(std::span<char> text, std::string& to) {
  const ByteView view(text.data(), text.size());
  const size_t end = view.size() - (view.ends_with(" BC") ? 3 : 0);
  if (const size_t space = view.find(' '); space < end) text[space] = 'T';
  const bool has_bare_hours = view[end - 3] == '+' || view[end - 3] == '-';
  to.append(1, '"').append(view.substr(0, end)).append(has_bare_hours ? ":00" : "");
  to.append(view.substr(end)).append(1, '"');
}

}  // namespace

RowWriter::Style RowWriter::style_of(Type type, bool quotes_numbers) {
  switch (type) {
    case Type::boolean:
      return Style::boolean;
    case Type::int2:
    case Type::int4:
    case Type::oid:
    case Type::float4:
    case Type::float8:
      return Style::bare;
    case Type::int8:
    case Type::numeric:
      return quotes_numbers ? Style::quoted : Style::bare;
    case Type::timetz:
    case Type::timestamp:
    case Type::timestamptz:
      return Style::moment;
    case Type::bytea:
      return Style::bytes;
    case Type::json:
      return Style::json;
    default:
      return sql::is_string(type) ? Style::text : Style::quoted;
  }
}

RowWriter::RowWriter(std::span<const sql::Column> columns, bool quotes_numbers)
    : checker_(max_json_nesting) {
  for (const sql::Column& column : columns) {
    const Type element = sql::element_of(column.type);
    writers_.push_back({style_of(element, quotes_numbers), sql::is_array(column.type),
                        pgwire::text_encoder(element)});
  }
}

void RowWriter::append_value(const Writer& writer, const sql::ColumnValues& column, size_t row,
                             std::string& to) {
  if (column.is_null(row)) {
    to += "null";
  } else if (writer.style == Style::boolean) {
    to += column.at<bool>(row) ? "true" : "false";
  } else if (writer.style == Style::json && checker_.accepts(column.at<ByteView>(row), 0)) {
    to += column.at<ByteView>(row);
  } else if (writer.style == Style::text || writer.style == Style::json) {
    // DuckDB's JSON can hold what no other reader takes, such as NaN.
    append_string(column.at<ByteView>(row), to);
  } else if (writer.style == Style::bytes) {
    to += R"("\)";
    const size_t start = to.size();
    to.resize(start + 2 + 2 * column.at<ByteView>(row).size());
    writer.encode(to.data() + start, column, row);
    to += '"';
  } else {
    char buffer[pgwire::max_scalar_bytes];
    const std::span text(buffer, writer.encode(buffer, column, row));
    if (writer.style == Style::moment) return append_moment(text, to);
    // NaN and the infinities end in a letter, and JSON has no such numbers.
    const bool is_quoted = writer.style == Style::quoted || text.back() > '9';
    if (is_quoted) to += '"';
    to.append(text.data(), text.size());
    if (is_quoted) to += '"';
  }
}

void RowWriter::append(const sql::Rows& rows, size_t row, std::string& to) {
  to += '[';
  for (size_t index = 0; index < writers_.size(); ++index) {
    if (index > 0) to += ',';
    const sql::ColumnValues& column = rows.columns[index];
    if (!writers_[index].is_array || column.is_null(row)) {
      append_value(writers_[index], column, row, to);
      continue;
    }
    const auto [offset, length] = column.at<sql::Slice>(row);
    to += '[';
    for (size_t element = offset; element < offset + length; ++element) {
      if (element > offset) to += ',';
      append_value(writers_[index], *column.elements, element, to);
    }
    to += ']';
  }
  to += ']';
}

}  // namespace weir::api
