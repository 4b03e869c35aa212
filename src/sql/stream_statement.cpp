#include "sql/stream_statement.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "dialect/settings.hpp"
#include "sql/stream_grammar.hpp"
#include "sql/view_grammar.hpp"

namespace weir::sql {

Outcome<StreamName::Part> read_name_part(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::word) {
    return StreamName::Part{std::string(tokens.advance().text)};
  }
  if (tokens.token().kind != Token::Kind::quoted_name) return tokens.unexpected_token();
  return StreamName::Part{tokens.advance().value(), true};
}

Outcome<StreamName> read_stream_name(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::string) {
    return StreamName{.table = {tokens.advance().value(), true}, .is_topic = true};
  }
  WEIR_LET(first, read_name_part(tokens));
  if (!tokens.accept(".")) return StreamName{.table = first};
  WEIR_LET(second, read_name_part(tokens));
  if (!tokens.accept(".")) return StreamName{first, second};
  WEIR_LET(third, read_name_part(tokens));
  if (equal_ignoring_case(first.text, default_database)) return StreamName{second, third};
  return refuse(Condition::invalid_catalog_name,
                R"(database "{0:.249}" does not exist; quote what follows the first dot of a )"
                R"(stream's name, as in {0:.249}."{1:.249}.{2:.249}")",
                first.text, second.text, third.text);
}

namespace {

Outcome<std::vector<StreamName>> read_names(TokenReader& tokens) {
  std::vector<StreamName> names;
  do {
    WEIR_LET(name, read_stream_name(tokens));
    names.push_back(std::move(name));
  } while (tokens.accept(","));
  return names;
}

std::unexpected<Failure> refuse_vacuum_option() {
  return refuse(Condition::feature_not_supported, "VACUUM takes no option but FULL and ANALYZE");
}

/// Reads what follows the opening bracket of PostgreSQL's list of options.
Outcome<bool> read_is_full(TokenReader& tokens) {
  if (!tokens.accept("full")) return refuse_vacuum_option();
  const auto accept_any = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return tokens.accept(word); });
  };
  const bool is_full = accept_any({"true", "on"}) || !accept_any({"false", "off"});
  if (!tokens.accept(")")) return refuse_vacuum_option();
  return is_full;
}

Outcome<std::vector<StreamName>> read_any_names(TokenReader& tokens) {
  if (tokens.token().kind == Token::Kind::end) return {};
  return read_names(tokens);
}

Outcome<StreamStatement> read_vacuum(TokenReader& tokens) {
  WEIR_LET(is_full, tokens.accept("(") ? read_is_full(tokens) : tokens.accept("full"));
  for (const auto* option : {"freeze", "verbose"}) {
    if (tokens.accept(option)) return refuse_vacuum_option();
  }
  if (!tokens.accept("analyze")) tokens.accept("analyse");
  WEIR_LET(names, read_any_names(tokens));
  return Vacuum{std::move(names), is_full};
}

Outcome<StreamStatement> read_analyze(TokenReader& tokens) {
  if (tokens.accept("verbose") || tokens.accept("("))
    return refuse(Condition::feature_not_supported, "ANALYZE takes no options");
  WEIR_LET(names, read_any_names(tokens));
  return Analyze{std::move(names)};
}

Outcome<StreamStatement> read_checkpoint(TokenReader& /*tokens*/) { return Checkpoint{}; }

Outcome<StreamStatement> read_drop(TokenReader& tokens) {
  const bool if_exists = tokens.accept("if exists");
  WEIR_LET(names, read_names(tokens));
  DropStream statement{std::move(names), if_exists, tokens.accept("purge")};
  statement.cascades = !tokens.accept("restrict") && tokens.accept("cascade");
  if (!statement.purges) statement.purges = tokens.accept("purge");
  return statement;
}

Outcome<StreamStatement> read_create_schema(TokenReader& tokens) {
  const bool if_not_exists = tokens.accept("if not exists");
  WEIR_LET(name, read_name_part(tokens));
  return CreateSchema{std::move(name), if_not_exists};
}

Outcome<StreamStatement> read_drop_schema(TokenReader& tokens) {
  const bool if_exists = tokens.accept("if exists");
  WEIR_LET(name, read_name_part(tokens));
  return DropSchema{std::move(name), if_exists,
                    !tokens.accept("restrict") && tokens.accept("cascade")};
}

template <bool replaces>
Outcome<StreamStatement> read_create_view(TokenReader& tokens) {
  CreateView view{.replaces = replaces,
                  .if_not_exists = !replaces && tokens.accept("if not exists")};
  WEIR_LET(name, read_stream_name(tokens));
  view.name = std::move(name);
  if (tokens.accept("(")) {
    do {
      WEIR_LET(column, read_name_part(tokens));
      view.column_names.push_back(std::move(column.text));
    } while (tokens.accept(","));
    if (!tokens.accept(")")) return tokens.unexpected_token();
  }
  if (!tokens.accept("as") || tokens.token().kind == Token::Kind::end)
    return tokens.unexpected_token();
  const std::string_view first = tokens.token().text;
  std::string_view last;
  while (tokens.token().kind != Token::Kind::end) last = tokens.advance().text;
  view.query.assign(first.begin(), last.end());
  return view;
}

Outcome<StreamStatement> read_drop_view(TokenReader& tokens) {
  const bool if_exists = tokens.accept("if exists");
  WEIR_LET(names, read_names(tokens));
  if (tokens.accept("cascade")) {
    return refuse(Condition::feature_not_supported,
                  "DROP VIEW takes no CASCADE; name each view that is to go");
  }
  return DropView{std::move(names), if_exists};
}

template <typename Statement>
Outcome<StreamStatement> read_one_name(TokenReader& tokens) {
  WEIR_LET(name, read_stream_name(tokens));
  return Statement{std::move(name)};
}

constexpr std::pair<std::string_view, Outcome<StreamStatement> (*)(TokenReader&)> grammar[] = {
    {Vacuum::tag, read_vacuum},
    {Analyze::tag, read_analyze},
    {"ANALYSE", read_analyze},
    {Checkpoint::tag, read_checkpoint},
    {CreateStream::tag, read_create_stream},
    {AlterStream::tag, read_alter_stream},
    {CreateSchema::tag, read_create_schema},
    {DropSchema::tag, read_drop_schema},
    {CreateView::tag, read_create_view<false>},
    {"CREATE OR REPLACE VIEW", read_create_view<true>},
    {DropView::tag, read_drop_view},
    {CreateMaterializedView::tag,
     [](TokenReader& tokens) { return read_create_materialized_view(tokens, false); }},
    {"CREATE OR REPLACE MATERIALIZED VIEW",
     [](TokenReader& tokens) { return read_create_materialized_view(tokens, true); }},
    {RefreshView::tag, read_refresh_view},
    {DropStream::tag, read_drop},
    {PurgeStream::tag, read_one_name<PurgeStream>},
    {UndropStream::tag, read_one_name<UndropStream>}};

}  // namespace

std::string_view tag_of(const StreamStatement& statement) {
  return std::visit([](const auto& one) { return one.tag; }, statement);
}

bool runs_in_block(const StreamStatement& statement) {
  const std::string_view tag = tag_of(statement);
  // A view is built over many commits.
  const auto* stream = std::get_if<CreateStream>(&statement);
  if (tag == CreateMaterializedView::tag || (stream != nullptr && !stream->query.text.empty()))
    return false;
  return tag.starts_with("CREATE") || tag == DropView::tag || tag == Checkpoint::tag ||
         tag == Analyze::tag;
}

Outcome<std::optional<StreamStatement>> read_stream_statement(TokenReader& tokens) {
  for (const auto& [opening, read] : grammar) {
    if (tokens.accept(opening)) return read(tokens);
  }
  return std::nullopt;
}

}  // namespace weir::sql
