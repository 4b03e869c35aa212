#include "cli/statements.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace weir::cli {
namespace {

bool is_in_word(char letter) {
  return absl::ascii_isalnum(letter) || letter == '_' || !absl::ascii_isascii(letter);
}

size_t length_through(std::string_view text, std::string_view closer, size_t from) {
  const size_t found = text.find(closer, from);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

size_t escaped_string_bytes(std::string_view text) {
  for (size_t index = 2; index < text.size(); ++index) {
    if (text[index] == '\\' || text.substr(index).starts_with("''")) {
      ++index;
    } else if (text[index] == '\'') {
      return index + 1;
    }
  }
  return text.size();
}

size_t block_comment_bytes(std::string_view text) {
  size_t index = 2;
  for (size_t depth = 1; depth > 0 && index < text.size(); ++index) {
    const std::string_view pair = text.substr(index, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth = pair == "/*" ? depth + 1 : depth - 1;
    ++index;
  }
  return index;
}

size_t token_bytes(std::string_view text) {
  if (text.starts_with('\'') || text.starts_with('"')) {
    return length_through(text, text.substr(0, 1), 1);
  }
  if (text.starts_with("E'") || text.starts_with("e'")) return escaped_string_bytes(text);
  if (text.starts_with("--")) return length_through(text, "\n", 2);
  if (text.starts_with("/*")) return block_comment_bytes(text);
  if (text.starts_with('$') && text.size() > 1 && !absl::ascii_isdigit(text[1])) {
    const size_t tag_end = std::ranges::find_if_not(text.substr(1), is_in_word) - text.begin();
    if (text.substr(tag_end).starts_with('$')) {
      return length_through(text, text.substr(0, tag_end + 1), tag_end + 1);
    }
  }
  if (!is_in_word(text.front())) return 1;
  const auto continues_word = [](char letter) { return is_in_word(letter) || letter == '$'; };
  return std::ranges::find_if_not(text, continues_word) - text.begin();
}

}  // namespace

std::optional<size_t> first_statement_bytes(std::string_view text) {
  size_t depth = 0;
  for (size_t index = 0; index < text.size(); index += token_bytes(text.substr(index))) {
    if (text[index] == ';' && depth == 0) return index + 1;
    if (text[index] == '(') ++depth;
    if (text[index] == ')' && depth > 0) --depth;
  }
  return std::nullopt;
}

}  // namespace weir::cli
