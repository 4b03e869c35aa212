#include "sql/mentions.hpp"

#include <algorithm>

#include "dialect/lexer.hpp"
#include "tables/definitions.hpp"

namespace weir::sql {
namespace {

/// That of a topic.
constexpr size_t max_mention_bytes = 249;

}  // namespace

Mentions::Mentions(std::string_view text) {
  Lexer lexer(text);
  Token before;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    // A string names a stream as in `FROM 'a.b'` and `history('a.b')`.
    const bool is_name = token.kind <= Token::Kind::quoted_name ||
                         (token.kind == Token::Kind::string && !before.is("="));
    if (is_name && token.text.size() <= 2 * max_mention_bytes)
      words_.insert(to_lower(token.value()));
    before = token;
  }
}

bool Mentions::has(std::string_view name) const { return words_.contains(to_lower(name)); }

bool Mentions::has_topic(std::string_view name) const {
  return has(name) || has(name.substr(name.find('.') + 1));
}

bool Mentions::has_table(const tables::Definitions& definitions) const {
  return std::ranges::any_of(definitions.tables,
                             [&](const auto& entry) { return has(entry.second->name); });
}

bool Mentions::has_routine(const tables::Definitions& definitions) const {
  return std::ranges::any_of(definitions.routines,
                             [&](const auto& entry) { return has(entry.second->name); });
}

}  // namespace weir::sql
