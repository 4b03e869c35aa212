#include "cli/result_printer.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "cli/json.hpp"
#include "cli/wire_types.hpp"
#include "dialect/text_input.hpp"
#include "files/cell_writer.hpp"

namespace weir::cli {
namespace {

using files::Kind;

std::optional<std::string_view> cell(const PGresult* rows, int row, int column) {
  if (PQgetisnull(rows, row, column) != 0) return std::nullopt;
  return std::string_view(PQgetvalue(rows, row, column), PQgetlength(rows, row, column));
}

/// Numbers and phone numbers start as formulas do, but can call nothing.
bool could_be_formula(std::string_view text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) return false;
  if (text[start] == '=' || text[start] == '@') return true;
  return (text[start] == '+' || text[start] == '-') &&
         text.find_first_not_of("0123456789 .,()+-", start) != std::string_view::npos;
}

void append_json(std::string& line, std::string_view text, Kind kind) {
  if (kind == Kind::boolean) {
    line += text.starts_with('t') ? "true" : "false";
  } else if (files::is_numeric(kind) && text.find_first_of("nN") == std::string_view::npos) {
    // Of numbers, only NaN and the infinities have that letter, and JSON lacks them.
    line += text;
  } else if (kind == Kind::json && is_json(text)) {
    line += on_one_line(text);
  } else {
    const size_t start = line.size();
    line.resize_and_overwrite(
        start + files::max_written_bytes(text.size()),
        [&](char* out, size_t) { return files::write_string(out + start, text) - out; });
  }
}

void append_json_array(std::string& line, std::string_view text, Kind element_kind) {
  using Element = sql::ArrayElement;
  const auto elements = sql::split_array(text);
  if (!elements) return append_json(line, text, Kind::text);
  line += '[';
  for (const Element& element : *elements) {
    if (&element != elements->data()) line += ',';
    if (element.kind == Element::Kind::value) append_json(line, element.text, element_kind);
    if (element.kind == Element::Kind::array) append_json_array(line, element.text, element_kind);
    if (element.kind == Element::Kind::null) line += "null";
  }
  line += ']';
}

}  // namespace

void ResultPrinter::print(const PGresult* rows) {
  switch (style_.format) {
    case ResultFormat::table:
      table_.print(rows);
      break;
    case ResultFormat::csv:
      print_csv(rows);
      break;
    case ResultFormat::json:
      print_json(rows);
      break;
  }
  row_count_ += PQntuples(rows);
}

void ResultPrinter::finish() {
  if (defused_count_ > 0) {
    print_message(fmt::format(
        "put an apostrophe before {} value{} that a spreadsheet would run; --verbatim does not",
        defused_count_, defused_count_ == 1 ? "" : "s"));
  }
  if (style_.format != ResultFormat::table) return;
  output_.write(fmt::format("({} row{})\n", row_count_, row_count_ == 1 ? "" : "s"));
}

void ResultPrinter::print_csv(const PGresult* rows) {
  std::string lines;
  std::vector<bool> is_text;
  for (int column = 0; column < PQnfields(rows); ++column) {
    is_text.push_back(kind_of(PQftype(rows, column)) == Kind::text);
    if (has_header_) continue;
    if (column > 0) lines += ',';
    append_csv(lines, PQfname(rows, column), true);
  }
  if (!std::exchange(has_header_, true)) lines += '\n';
  for (int row = 0; row < PQntuples(rows); ++row) {
    for (int column = 0; column < PQnfields(rows); ++column) {
      if (column > 0) lines += ',';
      if (const auto text = cell(rows, row, column)) append_csv(lines, *text, is_text[column]);
    }
    lines += '\n';
  }
  output_.write(lines);
}

/// Quotes the empty string, to tell it from NULL, and whatever else a reader might cut or trim.
void ResultPrinter::append_csv(std::string& line, std::string_view text, bool is_text) {
  const bool is_defused = is_text && !style_.is_verbatim && could_be_formula(text);
  defused_count_ += is_defused ? 1 : 0;
  const auto is_special = [](char byte) {
    return byte == ',' || byte == '"' || byte == '\r' || byte == '\n' || byte == ';' ||
           byte == '\t';
  };
  const bool is_quoted = text.empty() || text.starts_with(' ') || text.ends_with(' ') ||
                         std::ranges::any_of(text, is_special);
  if (is_quoted) line += '"';
  if (is_defused) line += '\'';
  if (is_quoted) {
    line += absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
  } else {
    line += text;
  }
}

void ResultPrinter::print_json(const PGresult* rows) {
  struct Member {
    std::string opening;
    Kind kind;
    std::optional<Kind> element_kind;
  };
  std::vector<Member> members;
  // Most readers of JSON keep only one of two members that share a name.
  absl::flat_hash_set<std::string> taken;
  for (int column = 0; column < PQnfields(rows); ++column) {
    std::string name = PQfname(rows, column);
    for (int copy = 2; !taken.insert(name).second; ++copy) {
      name = fmt::format("{}_{}", PQfname(rows, column), copy);
    }
    const Oid type = PQftype(rows, column);
    members.push_back(
        {(column > 0 ? "," : "") + json_string(name) + ':', kind_of(type), element_kind_of(type)});
  }
  std::string lines;
  for (int row = 0; row < PQntuples(rows); ++row) {
    lines += '{';
    for (int column = 0; const auto& [opening, kind, element_kind] : members) {
      lines += opening;
      const std::optional<std::string_view> text = cell(rows, row, column++);
      if (!text) {
        lines += "null";
      } else if (element_kind) {
        append_json_array(lines, *text, *element_kind);
      } else {
        append_json(lines, *text, kind);
      }
    }
    lines += "}\n";
  }
  output_.write(lines);
}

}  // namespace weir::cli
