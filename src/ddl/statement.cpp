#include "ddl/statement.hpp"

#include "ddl/actions.hpp"
#include "ddl/parser.hpp"

namespace weir::ddl {
namespace {

class WrittenStatement final : public Statement {
 public:
  WrittenStatement(std::string tag, Syntax syntax, std::vector<sql::Failure> notices = {})
      : tag_(std::move(tag)), syntax_(std::move(syntax)), notices_(std::move(notices)) {}

  std::string run(Context& context) const override {
    Editor editor(context, tag_);
    editor.transaction().check_writable(tag_);
    for (const sql::Failure& notice : notices_) editor.notify(notice);
    std::visit([&](const auto& statement) { carry_out(statement, editor); }, syntax_);
    editor.finish();
    return editor.tag;
  }

 private:
  const std::string tag_;
  const Syntax syntax_;
  const std::vector<sql::Failure> notices_;
};

std::optional<ObjectKind> read_kind(Parser& parser, ObjectKind last) {
  for (int number = 0; number <= std::to_underlying(last); ++number) {
    if (parser.accept(word_for(ObjectKind(number)))) return ObjectKind(number);
  }
  return std::nullopt;
}

Reference read_reference(Parser& parser, ObjectKind kind) {
  Reference object{kind};
  if (kind == ObjectKind::column) {
    std::vector<std::string> parts = parser.dotted(4);
    if (parts.size() == 1) reject(Condition::syntax_error, "column name must be qualified");
    object.name.name = parts.back();
    object.relation = Parser::name_of({parts.begin(), parts.end() - 1});
  } else if (kind == ObjectKind::trigger || kind == ObjectKind::constraint) {
    object.name.name = parser.label();
    if (kind == ObjectKind::constraint && !parser.at("on")) parser.fail();
    if (parser.accept("on")) object.relation = parser.name();
  } else {
    object.name = parser.name();
    if (kind == ObjectKind::index)
      object.name.name = std::string(clipped(object.name.name, max_name_bytes));
    if (is_routine(kind) && parser.at("(")) object.parameters = read_parameters(parser);
  }
  return object;
}

Syntax read_drop(Parser& parser, ObjectKind kind) {
  if (kind == ObjectKind::index) parser.accept("concurrently");
  Drop drop{.if_exists = parser.accept("if exists")};
  parser.list([&] { drop.objects.push_back(read_reference(parser, kind)); });
  drop.cascades = parser.accept_cascade();
  return drop;
}

Syntax read_alter(Parser& parser, ObjectKind kind) {
  if (kind == ObjectKind::table) return read_alter_table(parser);
  Alter alter{.if_exists = parser.accept("if exists")};
  alter.object = read_reference(parser, kind);
  const bool is_trigger = kind == ObjectKind::trigger;
  if (parser.accept("rename to")) {
    alter.name = is_trigger || kind == ObjectKind::index ? parser.label() : parser.identifier();
  } else if (parser.accept("owner to")) {
    alter.action = Alter::Action::set_owner;
    alter.name = parser.identifier();
  } else if (is_trigger && parser.accept("pause")) {
    alter.action = Alter::Action::pause;
  } else if (is_trigger && parser.accept("resume")) {
    alter.action = Alter::Action::resume;
  } else if (is_trigger && parser.accept_any({"restart from beginning", "restart"})) {
    alter.action = Alter::Action::restart;
  } else {
    AlterSequence sequence{alter.object.name, alter.if_exists};
    if (kind == ObjectKind::sequence && read_sequence_option(parser, sequence.options)) {
      while (read_sequence_option(parser, sequence.options)) {
      }
      return sequence;
    }
    if (is_trigger || parser.token().kind != sql::Token::Kind::word) parser.fail();
    reject_unsupported(fmt::format("ALTER {} ... {}", word_for(kind), parser.token().text));
  }
  return alter;
}

Syntax read_create_sequence(Parser& parser) {
  CreateSequence sequence;
  sequence.if_not_exists = parser.accept("if not exists");
  sequence.name = parser.name();
  while (read_sequence_option(parser, sequence.options)) {
  }
  return sequence;
}

Syntax read_comment(Parser& parser, ObjectKind kind) {
  Comment comment{read_reference(parser, kind)};
  parser.expect("is");
  if (!parser.accept("null")) comment.text = parser.string();
  return comment;
}

void refuse_temporary(Parser parser) {
  parser.accept_any({"global", "local"});
  parser.refuse_any({"TEMP TABLE", "TEMPORARY TABLE", "UNLOGGED TABLE", "TEMP SEQUENCE",
                     "TEMPORARY SEQUENCE", "UNLOGGED SEQUENCE", "CONSTRAINT TRIGGER"});
}

/// A statement's tag and syntax.
using Reading = std::optional<std::pair<std::string, Syntax>>;

Reading read_create(Parser& parser) {
  const bool replaces = parser.accept("or replace");
  const bool is_unique = !replaces && parser.at("unique index") && parser.accept("unique");
  refuse_temporary(parser);
  const std::optional<ObjectKind> kind = read_kind(parser, ObjectKind::trigger);
  if (!kind || kind == ObjectKind::routine || kind == ObjectKind::view) return std::nullopt;
  const std::string tag = fmt::format("CREATE {}", word_for(*kind));
  if (is_routine(*kind))
    return {{tag, read_create_routine(parser, kind == ObjectKind::procedure, replaces)}};
  if (kind == ObjectKind::trigger) return {{tag, read_create_trigger(parser, replaces)}};
  if (replaces) reject(Condition::syntax_error, "syntax error: {} takes no OR REPLACE", tag);
  if (kind == ObjectKind::table) return {{tag, read_create_table(parser)}};
  if (kind == ObjectKind::window) return {{tag, read_create_window(parser)}};
  if (kind == ObjectKind::index) return {{tag, read_create_index(parser, is_unique)}};
  return {{tag, read_create_sequence(parser)}};
}

Reading read_any(Parser& parser) {
  if (parser.accept("create")) return read_create(parser);
  if (parser.accept("comment on")) {
    const std::optional<ObjectKind> kind = read_kind(parser, ObjectKind::constraint);
    if (kind == ObjectKind::constraint) reject_unsupported("COMMENT ON CONSTRAINT");
    return kind ? Reading({"COMMENT", read_comment(parser, *kind)}) : std::nullopt;
  }
  const bool drops = parser.advance().is("drop");
  const std::optional<ObjectKind> kind = read_kind(parser, ObjectKind::trigger);
  if (!kind) return std::nullopt;
  return {{fmt::format("{} {}", drops ? "DROP" : "ALTER", word_for(*kind)),
           drops ? read_drop(parser, *kind) : read_alter(parser, *kind)}};
}

}  // namespace

sql::Outcome<std::shared_ptr<const Statement>> read(std::string_view text) {
  Parser parser(text);
  const sql::Token& verb = parser.token();
  if (!verb.is("create") && !verb.is("alter") && !verb.is("drop") && !verb.is("comment"))
    return nullptr;
  return sql::catching(
      [&]() -> std::shared_ptr<const Statement> {
        Reading reading = read_any(parser);
        if (!reading) return nullptr;
        parser.accept(";");
        parser.expect_end();
        return std::make_shared<WrittenStatement>(
            std::move(reading->first), std::move(reading->second), std::move(parser.notices));
      },
      text);
}

std::shared_ptr<const Statement> drop_listeners(std::vector<StreamId> streams, bool cascades) {
  return std::make_shared<WrittenStatement>("DROP STREAM",
                                            DropListeners{std::move(streams), cascades});
}

std::shared_ptr<const Statement> drop_contents(std::string schema, bool cascades) {
  return std::make_shared<WrittenStatement>("DROP SCHEMA",
                                            DropContents{std::move(schema), cascades});
}

std::shared_ptr<const Statement> install_view(tables::ObjectId id,
                                              std::function<void(tables::Definitions&)> edit,
                                              bool publishes) {
  return std::make_shared<WrittenStatement>("CREATE MATERIALIZED VIEW",
                                            InstallView{id, std::move(edit), publishes});
}

}  // namespace weir::ddl
