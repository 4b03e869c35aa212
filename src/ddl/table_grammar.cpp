#include <algorithm>

#include "ddl/parser.hpp"

namespace weir::ddl {
namespace {

using Generation = tables::Column::Generation;
using KeyAction = tables::ForeignKey::Action;

/// A type or a default, up to what may follow it in a column's definition.
std::string read_column_fragment(Parser& parser) {
  return parser.fragment({"not", "null", "default", "primary", "unique", "check", "references",
                          "constraint", "generated", "collate", "deferrable", "storage",
                          "compression"});
}

template <typename Value>
void set_option(std::optional<Value>& option, std::type_identity_t<Value> value) {
  if (option) reject(Condition::syntax_error, "conflicting or redundant options");
  option.emplace(std::move(value));
}

bool read_are_nulls_distinct(Parser& parser) {
  return parser.accept("nulls distinct") || !parser.accept("nulls not distinct");
}

void read_index_options(Parser& parser, IndexSyntax& index) {
  if (parser.accept("include")) index.included = parser.identifiers();
  if (parser.at("nulls")) index.are_nulls_distinct = read_are_nulls_distinct(parser);
  if (parser.at("with (")) reject_unsupported("a storage parameter of an index");
  parser.refuse_any({"USING INDEX TABLESPACE", "TABLESPACE"});
}

KeyAction read_key_action(Parser& parser) {
  if (parser.accept("no action")) return KeyAction::no_action;
  if (parser.accept("restrict")) return KeyAction::restrict;
  if (parser.accept("cascade")) return KeyAction::cascade;
  parser.expect("set");
  const bool sets_null = parser.accept("null");
  if (!sets_null) parser.expect("default");
  if (parser.at("(")) reject_unsupported("a list of columns after SET NULL or SET DEFAULT");
  return sets_null ? KeyAction::set_null : KeyAction::set_default;
}

void read_references(Parser& parser, Constraint& key) {
  key.kind = Constraint::Kind::foreign_key;
  key.parent = parser.name();
  if (parser.at("(")) key.parent_columns = parser.identifiers();
  // Over one column, the two ways of matching are the same.
  if (key.columns.size() > 1 || !parser.accept("match full")) parser.accept("match simple");
  parser.refuse_any({"MATCH FULL", "MATCH PARTIAL"});
  const bool has_delete_first = parser.accept("on delete");
  if (has_delete_first) key.on_delete = read_key_action(parser);
  if (parser.accept("on update")) key.on_update = read_key_action(parser);
  if (!has_delete_first && parser.accept("on delete")) key.on_delete = read_key_action(parser);
}

void read_constraint_attributes(Parser& parser) {
  while (parser.accept_any({"not deferrable", "initially immediate", "enforced", "no inherit"})) {
  }
  parser.refuse_any({"DEFERRABLE", "INITIALLY DEFERRED", "NOT ENFORCED"});
  if (parser.accept("not valid"))
    parser.notices.push_back({.message = "NOT VALID has no effect: stored rows are checked now"});
}

/// `column` is null for a constraint of the table, which names its columns.
std::optional<Constraint> read_constraint(Parser& parser, const std::string* column) {
  const auto read_columns = [&] { return column ? std::vector{*column} : parser.identifiers(); };
  Constraint constraint;
  if (parser.accept("check")) {
    constraint.expression = parser.bracketed();
  } else if (const bool is_primary = parser.accept("primary key");
             is_primary || parser.accept("unique")) {
    constraint.kind = is_primary ? Constraint::Kind::primary_key : Constraint::Kind::unique;
    constraint.index.is_unique = true;
    if (!is_primary) constraint.index.are_nulls_distinct = read_are_nulls_distinct(parser);
    parser.refuse_any({"USING INDEX"});
    for (std::string& name : read_columns()) constraint.index.parts.push_back({std::move(name)});
    read_index_options(parser, constraint.index);
  } else if (column ? parser.at("references") : parser.accept("foreign key")) {
    constraint.columns = read_columns();
    parser.expect("references");
    read_references(parser, constraint);
  } else {
    if (parser.at_any({"exclude using", "exclude ("})) reject_unsupported("EXCLUDE");
    return std::nullopt;
  }
  read_constraint_attributes(parser);
  return constraint;
}

void check_has_no_default(const ColumnSyntax& column) {
  if (column.expression.empty() && column.generation == Generation::none) return;
  reject(Condition::syntax_error,
         R"(multiple defaults, identities or generation expressions specified for column "{}")",
         column.name);
}

/// False unless one comes next.
bool read_column_property(Parser& parser, ColumnSyntax& column) {
  if (const bool is_not_null = parser.accept("not null"); is_not_null || parser.accept("null")) {
    if (column.is_not_null.value_or(is_not_null) != is_not_null) {
      reject(Condition::syntax_error, R"(conflicting NULL/NOT NULL declarations for column "{}")",
             column.name);
    }
    column.is_not_null = is_not_null;
  } else if (parser.accept("default")) {
    check_has_no_default(column);
    column.expression = read_column_fragment(parser);
  } else if (parser.accept("generated")) {
    check_has_no_default(column);
    read_generation(parser, column);
  } else {
    parser.refuse_any({"COLLATE", "STORAGE", "COMPRESSION"});
    return false;
  }
  return true;
}

Like read_like(Parser& parser) {
  constexpr std::pair<std::string_view, unsigned> parts[] = {{"all", ~0U},
                                                             {"comments", Like::comments},
                                                             {"constraints", Like::constraints},
                                                             {"defaults", Like::defaults},
                                                             {"generated", Like::generated},
                                                             {"identity", Like::identity},
                                                             {"indexes", Like::indexes},
                                                             {"compression", 0},
                                                             {"statistics", 0},
                                                             {"storage", 0}};
  Like like{parser.name()};
  while (parser.at_any({"including", "excluding"})) {
    const bool includes = parser.advance().is("including");
    const auto* part =
        std::ranges::find_if(parts, [&](const auto& one) { return parser.accept(one.first); });
    if (part == std::end(parts)) parser.fail();
    like.parts = includes ? like.parts | part->second : like.parts & ~part->second;
  }
  return like;
}

void read_elements(Parser& parser, CreateTable& table) {
  size_t constraint_count = 0;
  const auto read_element = [&] {
    if (parser.accept("like")) {
      table.elements.emplace_back(read_like(parser));
    } else if (auto constraint = read_table_constraint(parser)) {
      table.constraints.push_back(*std::move(constraint));
    } else {
      ColumnSyntax column = read_column(parser);
      Parser::check_count(constraint_count += column.constraints.size());
      std::ranges::move(std::exchange(column.constraints, {}),
                        std::back_inserter(table.constraints));
      table.elements.emplace_back(std::move(column));
    }
  };
  parser.bracketed_list(read_element, true);
}

bool at_column_names(sql::TokenReader ahead) {
  if (!ahead.accept("(")) return false;
  ahead.advance();
  return ahead.accept(",") || ahead.accept(") as") || ahead.accept(") with");
}

IndexSyntax::Part read_index_part(Parser& parser) {
  IndexSyntax::Part part;
  sql::TokenReader ahead = parser;
  ahead.advance();
  if (parser.at("(")) {
    part.expression = parser.bracketed();
  } else if (ahead.accept("(") || ahead.accept(".")) {
    part.expression = parser.fragment({"asc", "desc", "nulls", "collate"});
  } else {
    part.column = parser.identifier();
  }
  parser.refuse_any({"COLLATE"});
  if (parser.token().kind == sql::Token::Kind::word && !parser.at_any({"asc", "desc", "nulls"}))
    reject_unsupported("an operator class");
  part.is_descending = !parser.accept("asc") && parser.accept("desc");
  if (parser.at(part.is_descending ? "nulls last" : "nulls first"))
    parser.notices.push_back({.message = "the index keeps NULLs in their default order"});
  parser.accept_any({"nulls first", "nulls last"});
  return part;
}

}  // namespace

bool read_sequence_option(Parser& parser, SequenceOptions& options) {
  if (parser.accept("as")) {
    options.type = parser.identifier();
  } else if (parser.accept_any({"increment by", "increment"})) {
    set_option(options.increment, parser.integer());
  } else if (parser.accept("minvalue")) {
    set_option(options.least, parser.integer());
  } else if (parser.accept("no minvalue")) {
    set_option(options.least, std::nullopt);
  } else if (parser.accept("maxvalue")) {
    set_option(options.greatest, parser.integer());
  } else if (parser.accept("no maxvalue")) {
    set_option(options.greatest, std::nullopt);
  } else if (parser.accept_any({"start with", "start"})) {
    set_option(options.start, parser.integer());
  } else if (parser.accept("restart")) {
    const bool has_value =
        parser.accept("with") || parser.at("-") || parser.token().kind == sql::Token::Kind::number;
    set_option(options.restart, has_value ? std::optional(parser.integer()) : std::nullopt);
  } else if (const bool cycles = parser.accept("cycle"); cycles || parser.accept("no cycle")) {
    set_option(options.cycles, cycles);
  } else if (parser.accept("cache")) {
    if (const int64_t size = parser.integer(); size < 1)
      reject(Condition::invalid_parameter_value, "CACHE ({}) must be greater than zero", size);
  } else if (parser.accept("sequence name")) {
    set_option(options.name, parser.name());
  } else if (parser.accept("owned by none")) {
    set_option(options.owner, {});
  } else if (parser.accept("owned by")) {
    std::vector<std::string> parts = parser.dotted(4);
    if (parts.size() == 1) reject(Condition::syntax_error, "invalid OWNED BY option");
    set_option(options.owner, {Parser::name_of({parts.begin(), parts.end() - 1}), parts.back()});
  } else {
    return false;
  }
  return true;
}

void read_generation(Parser& parser, ColumnSyntax& column) {
  const bool is_always = parser.accept("always");
  parser.expect(is_always ? "as" : "by default as");
  if (is_always && parser.at("(")) {
    column.generation = Generation::stored;
    column.expression = parser.bracketed();
    // A virtual column reads the same as a stored one.
    parser.accept_any({"stored", "virtual"});
    return;
  }
  parser.expect("identity");
  column.generation = is_always ? Generation::identity_always : Generation::identity_by_default;
  if (!parser.accept("(")) return;
  while (read_sequence_option(parser, column.identity)) {
  }
  parser.expect(")");
}

ColumnSyntax read_column(Parser& parser) {
  ColumnSyntax column{parser.identifier(), read_column_fragment(parser)};
  while (true) {
    const std::string name = parser.accept("constraint") ? parser.label() : "";
    if (auto constraint = read_constraint(parser, &column.name)) {
      constraint->name = name;
      column.constraints.push_back(*std::move(constraint));
      Parser::check_count(column.constraints.size());
    } else if (!read_column_property(parser, column)) {
      if (!name.empty()) parser.fail();
      return column;
    }
  }
}

std::optional<Constraint> read_table_constraint(Parser& parser) {
  if (!parser.accept("constraint")) return read_constraint(parser, nullptr);
  std::string name = parser.label();
  if (parser.at("not null")) reject_unsupported("NOT NULL as a constraint of the table");
  std::optional<Constraint> constraint = read_constraint(parser, nullptr);
  if (!constraint) parser.fail();
  constraint->name = std::move(name);
  return constraint;
}

bool read_table_options(Parser& parser, bool is_new) {
  bool publishes = false;
  parser.bracketed_list([&] {
    const std::string name = parser.identifier();
    // Rows are not kept in pages.
    if (is_new && name == "fillfactor" && parser.accept("=")) {
      if (parser.advance().kind == sql::Token::Kind::symbol) parser.fail();
      return;
    }
    if (name != "publish")
      reject_unsupported(fmt::format(R"(the option "{}")", name),
                         "A table's only option is publish.");
    const std::string value = parser.accept("=") ? sql::to_lower(parser.advance().value()) : "true";
    publishes = value == "true" || value == "on" || value == "1";
    if (publishes || value == "false" || value == "off" || value == "0") return;
    reject(Condition::invalid_parameter_value,
           R"(invalid value for boolean option "publish": {:.60})", value);
  });
  return publishes;
}

CreateTable read_create_table(Parser& parser) {
  CreateTable table;
  table.if_not_exists = parser.accept("if not exists");
  table.name = parser.name();
  parser.refuse_any({"PARTITION OF", "OF"});
  const bool has_elements = parser.at("(") && !at_column_names(parser);
  if (has_elements) read_elements(parser, table);
  if (!has_elements && parser.at("(")) table.column_names = parser.identifiers();
  parser.refuse_any({"INHERITS", "PARTITION BY RANGE", "PARTITION BY LIST"});
  if (parser.accept("partition by hash")) table.partition_key = parser.identifiers();
  if (!parser.accept("without oids") && parser.accept("with"))
    table.publishes = read_table_options(parser, true);
  parser.refuse_any({"USING", "ON COMMIT", "TABLESPACE"});
  if (has_elements) return table;
  parser.expect("as");
  table.query = parser.rest({"with data", "with no data"});
  table.has_data = parser.accept("with data") || !parser.accept("with no data");
  return table;
}

CreateIndex read_create_index(Parser& parser, bool is_unique) {
  CreateIndex statement{.index = {.is_unique = is_unique}};
  parser.accept("concurrently");
  statement.if_not_exists = parser.accept("if not exists");
  if (statement.if_not_exists || !parser.at("on")) statement.name = parser.label();
  parser.expect("on");
  parser.accept("only");
  statement.table = parser.name();
  if (parser.accept("using") && !parser.accept_any({"btree", "hash"}))
    reject_unsupported(fmt::format(R"(the access method "{}")", parser.identifier()));
  parser.bracketed_list([&] { statement.index.parts.push_back(read_index_part(parser)); });
  read_index_options(parser, statement.index);
  if (parser.accept("where")) statement.index.predicate = parser.fragment();
  return statement;
}

}  // namespace weir::ddl
