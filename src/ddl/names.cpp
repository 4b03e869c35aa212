#include "ddl/names.hpp"

#include <fmt/ranges.h>

#include "ddl/errors.hpp"
#include "dialect/lexer.hpp"

namespace weir::ddl {
namespace {

/// The longer of the two parts gives way first.
std::string fitted_name(std::string_view table, std::string_view columns, std::string_view label) {
  const size_t room = max_name_bytes - label.size() - (columns.empty() ? 1 : 2);
  size_t table_bytes = std::min(table.size(), room);
  size_t column_bytes = std::min(columns.size(), room);
  while (table_bytes + column_bytes > room)
    --(table_bytes > column_bytes ? table_bytes : column_bytes);
  return fmt::format("{}_{}{}{}", clipped(table, table_bytes), clipped(columns, column_bytes),
                     columns.empty() ? "" : "_", label);
}

}  // namespace

std::string_view clipped(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && (static_cast<uint8_t>(text[max_bytes]) & 0xc0) == 0x80) --max_bytes;
  return text.substr(0, max_bytes);
}

void check_name_length(std::string_view name) {
  if (name.size() <= max_name_bytes) return;
  reject_as(codes::name_too_long, fmt::format(R"(the name "{}..." has over {} bytes)",
                                              clipped(name, max_name_bytes), max_name_bytes));
}

std::set<std::string> words_in(std::string_view text) {
  std::set<std::string> words;
  sql::Lexer lexer(text);
  for (sql::Token token = lexer.next(); token.kind != sql::Token::Kind::end; token = lexer.next()) {
    if (token.kind <= sql::Token::Kind::quoted_name) words.insert(sql::to_lower(token.value()));
  }
  return words;
}

std::string choose_name(std::string_view table, std::span<const std::string> columns,
                        std::string_view label,
                        const std::function<bool(const std::string&)>& is_taken) {
  const std::string joined = fmt::to_string(fmt::join(columns, "_"));
  std::string name = fitted_name(table, joined, label);
  for (unsigned number = 1; is_taken(name); ++number)
    name = fitted_name(table, joined, fmt::format("{}{}", label, number));
  return name;
}

}  // namespace weir::ddl
