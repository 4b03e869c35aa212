#include "sql/stream_statement.hpp"

#include "base/result.hpp"
#include "sql/settings.hpp"
#include "sql/token_reader.hpp"

namespace weir::sql {
namespace {

Outcome<StreamName::Part> read_part(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::word) {
    return StreamName::Part{std::string(tokens.advance().text)};
  }
  if (tokens.token().kind != Token::Kind::quoted_name) return tokens.unexpected_token();
  return StreamName::Part{tokens.advance().value(), true};
}

Outcome<StreamName> read_name(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::string) {
    return StreamName{.table = {tokens.advance().value(), true}, .is_topic = true};
  }
  WEIR_LET(first, read_part(tokens));
  if (!tokens.accept(".")) return StreamName{.table = first};
  WEIR_LET(second, read_part(tokens));
  if (!tokens.accept(".")) return StreamName{first, second};
  WEIR_LET(third, read_part(tokens));
  if (equal_ignoring_case(first.text, default_database)) return StreamName{second, third};
  return refuse(Condition::invalid_catalog_name,
                R"(database "{0:.249}" does not exist; quote what follows the first dot of a )"
                R"(stream's name, as in {0:.249}."{1:.249}.{2:.249}")",
                first.text, second.text, third.text);
}

Outcome<std::vector<StreamName>> read_names(TokenReader& tokens) {
  std::vector<StreamName> names;
  do {
    WEIR_LET(name, read_name(tokens));
    names.push_back(std::move(name));
  } while (tokens.accept(","));
  return names;
}

Outcome<StreamStatement> read_vacuum(TokenReader& tokens) {
  const bool has_list = tokens.accept("(");
  if (tokens.accept("full")) {
    return refuse(Condition::feature_not_supported,
                  "VACUUM FULL is not supported; plain VACUUM applies retention and compaction, "
                  "and frees the space");
  }
  for (const auto* option : {"freeze", "verbose", "analyze", "analyse"}) {
    if (!has_list && !tokens.accept(option)) continue;
    return refuse(Condition::feature_not_supported,
                  "VACUUM takes no options; write VACUUM, or VACUUM and a stream's name");
  }
  if (tokens.token().kind == Token::Kind::end) return Vacuum{};
  WEIR_LET(names, read_names(tokens));
  return Vacuum{std::move(names)};
}

Outcome<StreamStatement> read_drop(TokenReader& tokens) {
  const bool if_exists = tokens.accept("if exists");
  WEIR_LET(names, read_names(tokens));
  return DropStream{std::move(names), if_exists, tokens.accept("purge")};
}

template <typename Statement>
Outcome<StreamStatement> read_one_name(TokenReader& tokens) {
  WEIR_LET(name, read_name(tokens));
  return Statement{std::move(name)};
}

/// Each statement starts with its tag.
constexpr std::pair<std::string_view, Outcome<StreamStatement> (*)(TokenReader&)> grammar[] = {
    {Vacuum::tag, read_vacuum},
    {DropStream::tag, read_drop},
    {PurgeStream::tag, read_one_name<PurgeStream>},
    {UndropStream::tag, read_one_name<UndropStream>}};

}  // namespace

std::string_view tag_of(const StreamStatement& statement) {
  return std::visit([](const auto& one) { return one.tag; }, statement);
}

Outcome<std::optional<StreamStatement>> read_stream_statement(TokenReader& tokens) {
  for (const auto& [opening, read] : grammar) {
    if (tokens.accept(opening)) return read(tokens);
  }
  return std::nullopt;
}

}  // namespace weir::sql
