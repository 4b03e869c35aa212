#include "plpgsql/parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "dialect/duckdb_errors.hpp"
#include "plpgsql/actions.hpp"
#include "plpgsql/conditions.hpp"

namespace weir::plpgsql {
namespace {

using sql::Condition;

/// Reads the statements that have others within them.
class Parser {
 public:
  Parser(Reader& reader, const Owner& owner) : reader_(reader), owner_(owner) {}

  Body body() {
    Body result;
    while (reader_.accept("#")) {
      reader_.expect("variable_conflict");
      if (reader_.accept("use_variable")) {
        result.conflict = Body::Conflict::use_variable;
      } else if (reader_.accept("use_column")) {
        result.conflict = Body::Conflict::use_column;
      } else {
        reader_.expect("error");
      }
    }
    result.statements.push_back(block(label()));
    reader_.accept(";");
    if (!reader_.is_at_end()) reader_.reject();
    return result;
  }

 private:
  struct Enclosing {
    std::string label;
    bool is_loop = false;
  };

  std::string label() {
    if (!reader_.accept("<<")) return {};
    std::string name = reader_.identifier();
    reader_.expect(">>");
    return name;
  }

  Statements statements() {
    if (++depth_ > max_nesting) {
      sql::raise(sql::refuse(Condition::statement_too_complex,
                             "blocks, loops and branches nest at most {} deep", max_nesting));
    }
    Statements list;
    while (!reader_.is_at_any({"end", "else", "elsif", "elseif", "when", "exception"})) {
      if (std::optional<Statement> next = statement()) list.push_back(std::move(*next));
      reader_.expect(";");
    }
    --depth_;
    return list;
  }

  std::optional<Statement> statement() {
    reader_.count_part();
    const std::string name = label();
    const size_t line = reader_.line();
    if (name.empty() && is_at_assignment(reader_)) return read_action(reader_, owner_);
    if (reader_.is_at_any({"declare", "begin"})) return block(name);
    if (reader_.is_at("loop")) return Statement{line, "LOOP", loop(Loop{}, name)};
    if (reader_.accept("while")) {
      return Statement{line, "WHILE", loop(Loop{{}, reader_.sql_until({"loop"})}, name)};
    }
    if (reader_.accept("for")) return for_loop(name, line);
    if (reader_.accept("foreach")) return Statement{line, "FOREACH over array", array_loop(name)};
    if (!name.empty()) reader_.reject();
    if (reader_.accept("if")) return Statement{line, "IF", if_choice()};
    if (reader_.accept("case")) return Statement{line, "CASE", case_choice()};
    if (reader_.accept("exit")) return Statement{line, "EXIT", jump(true)};
    if (reader_.accept("continue")) return Statement{line, "CONTINUE", jump(false)};
    return read_action(reader_, owner_);
  }

  void enter(Enclosure& enclosure, const std::string& name, bool is_loop) {
    enclosure.label = name;
    enclosure.level = enclosing_.size();
    enclosing_.push_back({name, is_loop});
  }

  void leave(std::string_view ending) {
    reader_.expect(ending);
    if (reader_.is_at_name() && reader_.token().value() == enclosing_.back().label) {
      reader_.advance();
    }
    enclosing_.pop_back();
  }

  Statement block(const std::string& name) {
    Block node;
    enter(node, name, false);
    if (reader_.is_at("declare")) declarations(node.declarations);
    const size_t line = reader_.line();
    reader_.expect("begin");
    node.body = statements();
    if (reader_.accept("exception")) {
      reader_.expect("when");
      do node.handlers.push_back(handler());
      while (reader_.accept("when"));
    }
    leave("end");
    return {line, "statement block", std::move(node)};
  }

  void declarations(std::vector<Declaration>& list) {
    while (!reader_.is_at("begin")) {
      if (reader_.accept("declare")) continue;
      Declaration next = read_declaration(reader_);
      declaration_count_ += 1 + next.parameters.size();
      if (declaration_count_ > max_declarations) {
        sql::raise(sql::refuse(Condition::program_limit_exceeded,
                               "a body may declare at most {} variables", max_declarations));
      }
      if (std::ranges::contains(list, next.name, &Declaration::name)) {
        sql::raise(
            sql::refuse(Condition::syntax_error, R"(duplicate declaration of "{}")", next.name));
      }
      list.push_back(std::move(next));
      reader_.expect(";");
    }
  }

  Handler handler() {
    Handler result;
    do {
      if (reader_.accept("others")) {
        result.codes.emplace_back();
      } else if (reader_.accept("sqlstate")) {
        result.codes.push_back(read_sqlstate(reader_));
      } else {
        const std::string name = reader_.identifier();
        std::ignore = code_for(name);
        for (const std::string_view code : codes_named(name)) result.codes.emplace_back(code);
      }
    } while (reader_.accept("or"));
    reader_.expect("then");
    result.body = statements();
    return result;
  }

  Choice::Arm arm() {
    Sql test = reader_.sql_until({"then"});
    reader_.expect("then");
    return {std::move(test), statements()};
  }

  Choice if_choice() {
    Choice node;
    do node.arms.push_back(arm());
    while (reader_.accept("elsif") || reader_.accept("elseif"));
    node.otherwise = reader_.accept("else") ? statements() : Statements();
    reader_.expect("end if");
    return node;
  }

  Choice case_choice() {
    Choice node;
    if (!reader_.is_at("when")) node.operand = reader_.sql_until({"when"});
    reader_.expect("when");
    do node.arms.push_back(arm());
    while (reader_.accept("when"));
    if (reader_.accept("else")) node.otherwise = statements();
    reader_.expect("end case");
    return node;
  }

  template <typename Node>
  Node loop(Node node, const std::string& name) {
    reader_.expect("loop");
    enter(node, name, true);
    node.body = statements();
    leave("end loop");
    return node;
  }

  bool is_at_range() const {
    Reader ahead = reader_;
    std::ignore = ahead.sql_until({"..", "loop"});
    return ahead.accept_dots();
  }

  Statement for_loop(const std::string& name, size_t line) {
    std::vector<Name> targets = reader_.names();
    reader_.expect("in");
    if (is_at_range()) {
      if (targets.size() > 1 || targets[0].size() > 1) {
        sql::raise(sql::refuse(Condition::syntax_error,
                               "integer FOR loop must have only one target variable"));
      }
      CountLoop node{{}, targets[0][0], reader_.accept("reverse"), reader_.sql_until({".."})};
      reader_.accept_dots();
      node.last = reader_.sql_until({"by", "loop"});
      if (reader_.accept("by")) node.step = reader_.sql_until({"loop"});
      return {line, "FOR with integer loop variable", loop(std::move(node), name)};
    }
    const bool is_dynamic = reader_.is_at("execute");
    if (is_dynamic || is_at_sql(reader_)) {
      return {line, is_dynamic ? "FOR over EXECUTE statement" : "FOR over SELECT rows",
              loop(RowLoop{{}, std::move(targets), read_command(reader_, "loop")}, name)};
    }
    if (targets.size() > 1 || targets[0].size() > 1) {
      sql::raise(sql::refuse(Condition::syntax_error,
                             "cursor FOR loop must have only one target variable"));
    }
    return {line, "FOR over cursor",
            loop(RowLoop{{}, std::move(targets), read_cursor(reader_)}, name)};
  }

  ArrayLoop array_loop(const std::string& name) {
    ArrayLoop node{{}, reader_.names()};
    if (!reader_.accept("slice 0") && reader_.is_at("slice")) {
      sql::raise(
          sql::refuse(Condition::feature_not_supported, "FOREACH ... SLICE is not supported"));
    }
    reader_.expect("in array");
    node.array = reader_.sql_until({"loop"});
    return loop(std::move(node), name);
  }

  Jump jump(bool is_exit) {
    const std::string name = reader_.is_at_any({"when", ";"}) ? "" : reader_.identifier();
    const auto target = std::find_if(
        enclosing_.rbegin(), enclosing_.rend(),
        [&](const Enclosing& one) { return name.empty() ? one.is_loop : one.label == name; });
    if (target == enclosing_.rend() && !name.empty()) {
      sql::raise(sql::refuse(
          Condition::syntax_error,
          R"(there is no label "{}" attached to any block or loop enclosing this statement)",
          name));
    }
    if (target == enclosing_.rend() || (!is_exit && !target->is_loop)) {
      sql::raise(sql::refuse(Condition::syntax_error, "{} cannot be used outside a loop",
                             is_exit ? "EXIT" : "CONTINUE"));
    }
    Jump node{is_exit, static_cast<size_t>(enclosing_.rend() - target) - 1};
    if (reader_.accept("when")) node.condition = reader_.sql_until();
    return node;
  }

  Reader& reader_;
  const Owner& owner_;
  std::vector<Enclosing> enclosing_;
  size_t depth_ = 0;
  size_t declaration_count_ = 0;
};

Body read_sql_body(Reader& reader, const Owner& owner) {
  Body body{Body::Conflict::use_column};
  const bool is_atomic = reader.accept("begin atomic");
  while (!reader.is_at_end() && !(is_atomic && reader.accept("end"))) {
    if (reader.accept(";")) continue;
    const bool is_return = reader.accept("return");
    if (!is_return && !is_at_sql(reader) && !reader.is_at("call")) refuse_statement(reader);
    Sql text = reader.sql_until();
    if (is_return) text.text.insert(0, "SELECT ");
    body.statements.push_back(
        {text.line, "SQL statement", Run{.command = {std::move(text)}, .discards_rows = true}});
  }
  if (!reader.is_at_end()) reader.reject();
  if (owner.gives == Owner::Gives::nothing) return body;
  if (body.statements.empty()) {
    sql::raise(
        sql::refuse(Condition::invalid_function_definition,
                    "a function that returns a value must end in a statement that gives it"));
  }
  auto& last = body.statements.back().node;
  last = ReturnQuery{std::move(std::get<Run>(last).command)};
  return body;
}

Body locating_faults(Reader& reader, const Owner& owner, auto read) {
  sql::Outcome<Body> body = sql::catching(read);
  if (!body) sql::raise(at_line(std::move(body.error()), owner.name, reader.line()));
  return *std::move(body);
}

void expect_end(Reader& reader) {
  while (reader.token().text == ";") reader.advance();
  if (!reader.is_at_end()) reader.reject();
}

}  // namespace

Body parse_plpgsql(std::string_view text, const Owner& owner) {
  Reader reader(text);
  reader.is_in_trigger = owner.gives == Owner::Gives::trigger;
  return locating_faults(reader, owner, [&] { return Parser(reader, owner).body(); });
}

Body parse_sql(std::string_view text, const Owner& owner) {
  Reader reader(text);
  return locating_faults(reader, owner, [&] { return read_sql_body(reader, owner); });
}

Call parse_call(std::string_view text) {
  Reader reader(text);
  reader.expect("call");
  Call call{reader.name(), reader.arguments()};
  expect_end(reader);
  return call;
}

std::string parse_do(std::string_view text) {
  Reader reader(text);
  const auto check_language = [&] {
    if (!reader.accept("language")) return;
    const std::string language = reader.advance().value();
    if (language == "plpgsql") return;
    sql::raise(sql::refuse(Condition::feature_not_supported,
                           R"(DO takes the language plpgsql, and not "{:.60}")", language));
  };
  reader.expect("do");
  check_language();
  std::string body = reader.string();
  check_language();
  expect_end(reader);
  return body;
}

Name as_name(std::string_view text) {
  Reader reader(text);
  Name parts;
  do {
    if (!reader.is_at_name()) return {};
    parts.push_back(reader.identifier());
  } while (reader.accept("."));
  return reader.is_at_end() ? parts : Name();
}

sql::Failure at_line(sql::Failure failure, std::string_view owner, size_t line) {
  failure.message += fmt::format(", at line {} of {}", line, owner);
  failure.context = fmt::format(R"(compilation of function "{}" near line {})", owner, line);
  failure.position = 0;
  return failure;
}

}  // namespace weir::plpgsql
