#include "plpgsql/actions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "plpgsql/conditions.hpp"

namespace weir::plpgsql {
namespace {

using sql::Condition;

struct FieldNames {
  Raise::Field field;
  std::string_view option;
  std::string_view diagnostic;
};

constexpr FieldNames field_names[] = {{Raise::Field::code, "errcode", "returned_sqlstate"},
                                      {Raise::Field::message, "message", "message_text"},
                                      {Raise::Field::detail, "detail", "pg_exception_detail"},
                                      {Raise::Field::hint, "hint", "pg_exception_hint"},
                                      {Raise::Field::column, "column", "column_name"},
                                      {Raise::Field::constraint, "constraint", "constraint_name"},
                                      {Raise::Field::datatype, "datatype", "pg_datatype_name"},
                                      {Raise::Field::table, "table", "table_name"},
                                      {Raise::Field::schema, "schema", "schema_name"}};

Raise::Field read_field(Reader& reader, std::string_view FieldNames::* spelling) {
  const auto* found = std::ranges::find(field_names, reader.token().value(), spelling);
  if (found == std::end(field_names)) reader.reject();
  reader.advance();
  return found->field;
}

bool accept_assignment(Reader& reader) { return reader.accept(":=") || reader.accept("="); }

std::vector<std::string> split_format(std::string_view format) {
  std::vector<std::string> pieces(1);
  for (size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%') {
      pieces.back() += format[at];
    } else if (format.substr(at).starts_with("%%")) {
      pieces.back() += format[++at];
    } else {
      pieces.emplace_back();
    }
  }
  return pieces;
}

void read_raise_options(Reader& reader, Raise& raise) {
  do {
    const std::string name = reader.token().value();
    const Raise::Field field = read_field(reader, &FieldNames::option);
    if (std::ranges::contains(raise.options, field, &Raise::Option::field) ||
        (field == Raise::Field::message && !raise.pieces.empty()) ||
        (field == Raise::Field::code && !raise.condition.empty())) {
      sql::raise(sql::refuse(Condition::syntax_error, "RAISE option already specified: {}", name));
    }
    if (!accept_assignment(reader)) reader.reject();
    raise.options.push_back({field, reader.sql_until({","})});
  } while (reader.accept(","));
}

Raise read_raise(Reader& reader) {
  Raise raise;
  if (reader.is_at(";")) return raise;
  if (!reader.accept("exception")) {
    for (const std::string_view level : {"DEBUG", "LOG", "INFO", "NOTICE", "WARNING"}) {
      if (raise.severity == "ERROR" && reader.accept(level)) raise.severity = level;
    }
  }
  if (reader.token().kind == sql::Token::Kind::string) {
    raise.pieces = split_format(reader.string());
    if (reader.accept(",")) raise.values = reader.sql_list("using");
    if (raise.values.size() + 1 != raise.pieces.size()) {
      sql::raise(sql::refuse(Condition::syntax_error, "too {} parameters specified for RAISE",
                             raise.values.size() < raise.pieces.size() ? "few" : "many"));
    }
  } else if (reader.accept("sqlstate")) {
    raise.condition = read_sqlstate(reader);
  } else if (!reader.is_at("using")) {
    raise.condition = reader.identifier();
    std::ignore = code_for(raise.condition);
  }
  if (reader.accept("using")) read_raise_options(reader, raise);
  return raise;
}

GetDiagnostics read_diagnostics(Reader& reader) {
  using enum GetDiagnostics::Item;
  GetDiagnostics get{.is_stacked = !reader.accept("current") && reader.accept("stacked")};
  reader.expect("diagnostics");
  do {
    GetDiagnostics::Request& request = get.requests.emplace_back(reader.name());
    if (!accept_assignment(reader)) reader.reject();
    const std::string_view written = reader.token().text;
    request.item = reader.accept("row_count")              ? row_count
                   : reader.accept("pg_context")           ? call_stack
                   : reader.accept("pg_exception_context") ? error_context
                                                           : error_field;
    if (request.item == error_field) request.field = read_field(reader, &FieldNames::diagnostic);
    if (request.item != call_stack && (request.item == row_count) == get.is_stacked) {
      sql::raise(sql::refuse(Condition::syntax_error,
                             "diagnostics item {} is not allowed in GET {} DIAGNOSTICS", written,
                             get.is_stacked ? "STACKED" : "CURRENT"));
    }
  } while (reader.accept(","));
  return get;
}

Statement read_return(Reader& reader, const Owner& owner, size_t line) {
  const bool is_next = reader.accept("next");
  const bool is_query = !is_next && reader.accept("query");
  const std::string_view title = is_next ? "RETURN NEXT" : is_query ? "RETURN QUERY" : "RETURN";
  const bool gives_set = owner.gives == Owner::Gives::set;
  if ((is_next || is_query) && !gives_set) {
    sql::raise(
        sql::refuse(Condition::datatype_mismatch, "cannot use {} in a non-SETOF function", title));
  }
  if (is_query) return {line, title, ReturnQuery{read_command(reader)}};
  const std::string_view objection = gives_set && !is_next                  ? "returning set"
                                     : owner.has_output_variables           ? "with OUT parameters"
                                     : owner.gives == Owner::Gives::nothing ? "returning void"
                                                                            : "";
  if (objection.empty()) return {line, title, Return{is_next, reader.sql_until()}};
  if (!reader.is_at(";")) {
    sql::raise(sql::refuse(Condition::datatype_mismatch,
                           "{} cannot have a parameter in function {}", title, objection));
  }
  return {line, title, Return{is_next}};
}

void read_into(Reader& reader, Run& run) {
  if (!run.targets.empty()) {
    sql::raise(sql::refuse(Condition::syntax_error, "INTO specified more than once"));
  }
  run.is_strict = reader.accept("strict");
  run.targets = reader.names();
}

Run read_execute(Reader& reader) {
  Run run{.command = {reader.sql_until({"into", "using"}), true}, .discards_rows = true};
  while (true) {
    if (reader.accept("into")) {
      read_into(reader, run);
    } else if (run.command.arguments.empty() && reader.accept("using")) {
      run.command.arguments = reader.sql_list("into");
    } else {
      return run;
    }
  }
}

/// The statement's text keeps its lines when the INTO has been cut out of it.
Run read_sql(Reader& reader) {
  Run run{.command = {reader.sql_until()}};
  std::string& text = run.command.sql.text;
  std::string_view clause;
  Reader words(text);
  for (sql::Token previous; !words.is_at_end();) {
    const sql::Token token = words.advance();
    if (token.is("where") && words.is_at("current of")) {
      sql::raise(sql::Failure{Condition::feature_not_supported, "WHERE CURRENT OF is not supported",
                              "Fetch the row's key, and search by it."});
    }
    if (token.is("into") && !previous.is("insert") && !previous.is("merge") && !previous.is(".") &&
        !previous.is("as")) {
      read_into(words, run);
      clause = {token.text.data(), words.token().text.data()};
    }
    previous = token;
  }
  if (!clause.empty()) {
    const auto start = text.begin() + (clause.data() - text.data());
    std::replace_if(start, start + clause.size(), [](char byte) { return byte != '\n'; }, ' ');
    text.erase(text.find_last_not_of(" \n") + 1);
  }
  return run;
}

Fetch read_fetch(Reader& reader, bool has_targets) {
  Fetch fetch{.distance = {"1", reader.line()}};
  fetch.is_absolute = reader.is_at_any({"first", "last", "absolute"});
  if (reader.accept("absolute") || reader.accept("relative")) {
    fetch.distance = reader.sql_until({"from", "in"});
  } else if (reader.accept("prior") || reader.accept("backward") || reader.accept("last")) {
    fetch.distance.text = "-1";
  } else if (reader.is_at_any({"next", "forward", "first"})) {
    reader.advance();
  }
  if (reader.is_at_any({"from", "in"})) reader.advance();
  if (reader.token().kind == sql::Token::Kind::number || reader.is_at("all")) {
    sql::raise(sql::Failure{Condition::feature_not_supported,
                            "a cursor cannot fetch or move by a count of rows",
                            "Use RELATIVE or ABSOLUTE."});
  }
  fetch.cursor = reader.name();
  if (has_targets) {
    reader.expect("into");
    fetch.targets = reader.names();
  }
  return fetch;
}

Open read_open(Reader& reader) {
  Open open = read_cursor(reader);
  std::ignore = reader.accept("scroll") || reader.accept("no scroll");
  if (reader.accept("for")) open.command = read_command(reader);
  return open;
}

Assignment read_assignment(Reader& reader) {
  Assignment assignment{reader.name()};
  if (reader.accept("[")) {
    assignment.subscript = reader.sql_until({"]"});
    reader.expect("]");
    if (reader.is_at_any({"[", "."})) {
      sql::raise(sql::refuse(Condition::feature_not_supported,
                             "assignment to a part of an array's element is not supported"));
    }
  }
  if (!accept_assignment(reader)) reader.reject();
  assignment.value = reader.sql_until();
  return assignment;
}

TypeName read_type(Reader& reader) {
  TypeName type{.text =
                    reader.sql_until({"%", "not", ":", "=", "default", "collate", ",", ")"}).text};
  type.name = as_name(type.text);
  if (type.name.empty() || !reader.accept("%")) return type;
  type.kind = reader.accept("rowtype") ? TypeName::Kind::row_type_of : TypeName::Kind::type_of;
  if (type.kind == TypeName::Kind::type_of) {
    reader.expect("type");
    type.is_array = reader.accept("[]");
  }
  return type;
}

void read_cursor_declaration(Reader& reader, Declaration& cursor) {
  cursor.kind = Declaration::Kind::cursor;
  if (reader.accept("(")) {
    do {
      cursor.parameters.push_back(
          {.name = reader.identifier(), .line = reader.line(), .type = read_type(reader)});
    } while (reader.accept(","));
    reader.expect(")");
  }
  if (!reader.accept("is")) reader.expect("for");
  cursor.value = reader.sql_until();
}

}  // namespace

bool is_at_assignment(Reader reader) {
  if (!reader.is_at_name() || reader.is_at_any({"select", "perform", "execute", "return"})) {
    return false;
  }
  std::ignore = reader.identifier();
  return reader.is_at_any({"=", ":", "[", "."});
}

bool is_at_sql(const Reader& reader) {
  return reader.is_at_any(
      {"select", "with", "values", "table", "(", "insert", "update", "delete", "truncate"});
}

void refuse_statement(const Reader& reader) {
  if (reader.is_at_any({"commit", "rollback", "savepoint", "release", "start", "abort"})) {
    sql::raise(sql::Failure{
        Condition::feature_not_supported,
        fmt::format("{} is not supported in a routine", reader.token().text),
        "A routine runs within its caller's transaction. To undo a part of its work, use a block "
        "with an EXCEPTION clause."});
  }
  if (reader.is_at_any({"alter",   "analyze", "checkpoint", "cluster",  "comment",
                        "copy",    "create",  "deallocate", "discard",  "drop",
                        "explain", "grant",   "import",     "listen",   "merge",
                        "notify",  "prepare", "refresh",    "reindex",  "reset",
                        "revoke",  "set",     "show",       "unlisten", "vacuum"})) {
    sql::raise(
        sql::Failure{Condition::feature_not_supported,
                     fmt::format("{} is not supported in a routine", reader.token().text),
                     "A routine can run SELECT, INSERT, UPDATE, DELETE, TRUNCATE, CALL and DO."});
  }
  reader.reject();
}

Command read_command(Reader& reader, std::string_view stop) {
  if (!reader.accept("execute")) {
    if (!is_at_sql(reader)) refuse_statement(reader);
    return {reader.sql_until({stop})};
  }
  Command command{reader.sql_until({"using", stop}), true};
  if (reader.accept("using")) command.arguments = reader.sql_list(stop);
  return command;
}

std::optional<Statement> read_action(Reader& reader, const Owner& owner) {
  const size_t line = reader.line();
  if (is_at_assignment(reader)) return Statement{line, "assignment", read_assignment(reader)};
  if (is_at_sql(reader)) return Statement{line, "SQL statement", read_sql(reader)};
  if (reader.is_at_any({"call", "do"})) {
    return Statement{line, reader.is_at("do") ? "DO" : "CALL", Run{{reader.sql_until()}}};
  }
  if (reader.accept("return")) return read_return(reader, owner, line);
  if (reader.accept("raise")) return Statement{line, "RAISE", read_raise(reader)};
  if (reader.accept("execute")) return Statement{line, "EXECUTE", read_execute(reader)};
  if (reader.accept("perform")) {
    const Sql rest = reader.sql_until();
    return Statement{line, "PERFORM",
                     Run{.command = {{"SELECT " + rest.text, rest.line}}, .discards_rows = true}};
  }
  if (reader.accept("assert")) {
    Assert assertion{reader.sql_until({","})};
    if (reader.accept(",")) assertion.message = reader.sql_until();
    return Statement{line, "ASSERT", std::move(assertion)};
  }
  if (reader.accept("get")) {
    GetDiagnostics get = read_diagnostics(reader);
    return Statement{line, get.is_stacked ? "GET STACKED DIAGNOSTICS" : "GET DIAGNOSTICS",
                     std::move(get)};
  }
  if (reader.accept("open")) return Statement{line, "OPEN", read_open(reader)};
  if (reader.accept("fetch")) return Statement{line, "FETCH", read_fetch(reader, true)};
  if (reader.accept("move")) return Statement{line, "MOVE", read_fetch(reader, false)};
  if (reader.accept("close")) return Statement{line, "CLOSE", Close{reader.name()}};
  if (reader.accept("lock")) {
    // Transactions are serializable, which is all that a lock could give.
    std::ignore = reader.sql_until();
  } else if (!reader.accept("null")) {
    refuse_statement(reader);
  }
  return std::nullopt;
}

Declaration read_declaration(Reader& reader) {
  Declaration declaration{.line = reader.line()};
  declaration.name = reader.identifier();
  if (reader.accept("alias for")) {
    declaration.kind = Declaration::Kind::alias;
    declaration.original = reader.name();
  } else if (reader.accept("cursor") || reader.accept("scroll cursor") ||
             reader.accept("no scroll cursor")) {
    read_cursor_declaration(reader, declaration);
  } else if (reader.accept("refcursor")) {
    declaration.kind = Declaration::Kind::cursor;
  } else {
    declaration.is_constant = reader.accept("constant");
    declaration.type = read_type(reader);
    if (reader.is_at("collate")) {
      sql::raise(sql::refuse(Condition::feature_not_supported, "a variable cannot have COLLATE"));
    }
    declaration.is_not_null = reader.accept("not null");
    if (reader.accept("default") || accept_assignment(reader)) {
      declaration.value = reader.sql_until();
    } else if (declaration.is_not_null) {
      sql::raise(
          sql::refuse(Condition::null_value_not_allowed,
                      R"(variable "{}" must have a default value, since it's declared NOT NULL)",
                      declaration.name));
    }
  }
  return declaration;
}

Open read_cursor(Reader& reader) {
  Open open{reader.name()};
  if (reader.is_at("(")) open.arguments = reader.arguments();
  return open;
}

std::string read_sqlstate(Reader& reader) {
  std::string code = reader.string();
  if (!is_sqlstate(code)) {
    sql::raise(sql::refuse(Condition::syntax_error, R"(invalid SQLSTATE code "{:.60}")", code));
  }
  return code;
}

}  // namespace weir::plpgsql
