#include "cli/result_printer.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "cli/json.hpp"

namespace weir::cli {
namespace {

/// Stands for the column names where a row's number is expected.
constexpr int header_row = -1;
/// One long value should not pad every other row to its length.
constexpr size_t widest_column = 120;

enum class Kind { boolean, number, json, text };

Kind kind_of(const PGresult* rows, int column) {
  switch (PQftype(rows, column)) {
    case 16:  // bool
      return Kind::boolean;
    case 20:    // int8
    case 21:    // int2
    case 23:    // int4
    case 26:    // oid
    case 700:   // float4
    case 701:   // float8
    case 1700:  // numeric
      return Kind::number;
    case 114:   // json
    case 3802:  // jsonb
      return Kind::json;
    default:
      return Kind::text;
  }
}

std::optional<std::string_view> cell(const PGresult* rows, int row, int column) {
  if (row == header_row) return PQfname(rows, column);
  if (PQgetisnull(rows, row, column) != 0) return std::nullopt;
  return std::string_view(PQgetvalue(rows, row, column), PQgetlength(rows, row, column));
}

std::string table_text(const PGresult* rows, int row, int column) {
  return escape_controls(cell(rows, row, column).value_or(""), Layout::escaped);
}

/// The columns that a terminal gives the text, judged by how much fmt pads it.
size_t display_width(std::string_view text) {
  return widest_column - (fmt::formatted_size("{:{}}", text, widest_column) - text.size());
}

/// Quotes the empty string, to tell it from NULL.
std::string csv_text(std::optional<std::string_view> text) {
  if (!text) return "";
  if (!text->empty() && text->find_first_of(",\"\r\n") == std::string_view::npos) {
    return std::string(*text);
  }
  return '"' + absl::StrReplaceAll(*text, {{"\"", "\"\""}}) + '"';
}

std::string json_text(std::optional<std::string_view> text, Kind kind) {
  if (!text) return "null";
  if (kind == Kind::boolean) return text->starts_with('t') ? "true" : "false";
  if (kind != Kind::text && is_json(*text)) return on_one_line(*text);
  return json_string(*text);
}

}  // namespace

void ResultPrinter::print(const PGresult* rows) {
  switch (format_) {
    case ResultFormat::table:
      print_table(rows);
      break;
    case ResultFormat::csv:
      print_csv(rows);
      break;
    case ResultFormat::json:
      print_json(rows);
      break;
  }
  has_header_ = true;
  row_count_ += PQntuples(rows);
}

void ResultPrinter::finish() {
  if (format_ != ResultFormat::table) return;
  output_.write(fmt::format("({} row{})\n", row_count_, row_count_ == 1 ? "" : "s"));
}

void ResultPrinter::print_table(const PGresult* rows) {
  widths_.resize(PQnfields(rows));
  for (int row = header_row; row < PQntuples(rows); ++row) {
    for (int column = 0; column < PQnfields(rows); ++column) {
      widths_[column] = std::max(widths_[column], display_width(table_text(rows, row, column)));
    }
  }
  for (int row = has_header_ ? 0 : header_row; row < PQntuples(rows); ++row) {
    std::string line;
    std::string rule;
    for (int column = 0; column < PQnfields(rows); ++column) {
      const std::string text = table_text(rows, row, column);
      const size_t width = widths_[column];
      line += column > 0 ? " | " : " ";
      line += kind_of(rows, column) == Kind::number ? fmt::format("{:>{}}", text, width)
                                                    : fmt::format("{:<{}}", text, width);
      if (row == header_row) rule += (column > 0 ? "+" : "") + std::string(width + 2, '-');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    output_.write(line + '\n');
    if (row == header_row) output_.write(rule + '\n');
  }
}

void ResultPrinter::print_csv(const PGresult* rows) {
  for (int row = has_header_ ? 0 : header_row; row < PQntuples(rows); ++row) {
    for (int column = 0; column < PQnfields(rows); ++column) {
      if (column > 0) output_.write(",");
      output_.write(csv_text(cell(rows, row, column)));
    }
    output_.write("\n");
  }
}

void ResultPrinter::print_json(const PGresult* rows) {
  // Most readers of JSON keep only one of two members that share a name.
  std::vector<std::string> names;
  for (int column = 0; column < PQnfields(rows); ++column) {
    std::string name = json_string(PQfname(rows, column));
    for (int copy = 2; std::ranges::contains(names, name); ++copy) {
      name = json_string(fmt::format("{}_{}", PQfname(rows, column), copy));
    }
    names.push_back(std::move(name));
  }
  for (int row = 0; row < PQntuples(rows); ++row) {
    output_.write("{");
    for (int column = 0; column < PQnfields(rows); ++column) {
      output_.write(fmt::format("{}{}:{}", column > 0 ? "," : "", names[column],
                                json_text(cell(rows, row, column), kind_of(rows, column))));
    }
    output_.write("}\n");
  }
}

}  // namespace weir::cli
