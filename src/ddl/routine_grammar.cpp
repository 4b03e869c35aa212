#include <set>

#include "ddl/parser.hpp"

namespace weir::ddl {
namespace {

using tables::Routine;

/// Reads the clauses that follow a routine's result, which come in any order.
class ClauseReader {
 public:
  ClauseReader(Parser& parser, CreateRoutine& statement) : parser_(parser), statement_(statement) {}

  void read() {
    while (!parser_.at_end()) {
      if (!read_body() && !read_general_clause()) read_function_clause();
    }
    if (!seen_.contains("body"))
      reject(Condition::invalid_function_definition, "no function body specified");
    if (has_inline_body_ && seen_.contains("language") &&
        routine_.language != Routine::Language::sql) {
      reject(Condition::invalid_function_definition,
             "inline SQL function body only valid for language SQL");
    }
    if (has_inline_body_) routine_.language = Routine::Language::sql;
    if (!has_inline_body_ && !seen_.contains("language"))
      reject(Condition::invalid_function_definition, "no language specified");
  }

 private:
  bool accept(std::string_view clause, Phrases phrases) {
    if (!parser_.accept_any(phrases)) return false;
    if (seen_.insert(clause).second) return true;
    reject(Condition::syntax_error, "conflicting or redundant options");
  }

  bool read_body() {
    if (accept("body", {"as"})) {
      routine_.body = parser_.string();
      return true;
    }
    if (accept("body", {"return"})) {
      routine_.body = "SELECT " + parser_.rest();
    } else if (accept("body", {"begin atomic"})) {
      routine_.body = parser_.rest({"end"});
      parser_.expect("end");
    } else {
      return false;
    }
    has_inline_body_ = true;
    return true;
  }

  std::string read_word_or_string() {
    return parser_.token().kind == sql::Token::Kind::string ? parser_.string()
                                                            : parser_.identifier();
  }

  bool read_general_clause() {
    if (accept("language", {"language"})) {
      const std::string language = read_word_or_string();
      if (language != "sql" && language != "plpgsql")
        reject_unsupported(fmt::format(R"(language "{}")", language), "Use plpgsql or sql.");
      routine_.language = language == "sql" ? Routine::Language::sql : Routine::Language::plpgsql;
    } else if (parser_.accept("set search_path")) {
      if (parser_.accept("from current")) return true;
      if (!parser_.accept("=")) parser_.expect("to");
      statement_.has_search_path = true;
      parser_.list([&] { routine_.search_path.push_back(read_word_or_string()); });
      std::erase(routine_.search_path, "");
    } else if (parser_.at("set")) {
      reject_unsupported("a routine's setting other than search_path");
    } else {
      // There is one user, so both kinds of security are the same.
      return accept("security", {"security definer", "security invoker",
                                 "external security definer", "external security invoker"});
    }
    return true;
  }

  void read_function_clause() {
    parser_.refuse_any({"WINDOW", "TRANSFORM", "SUPPORT"});
    if (accept("volatility", {"immutable"})) {
      routine_.volatility = Routine::Volatility::immutable;
    } else if (accept("volatility", {"stable"})) {
      routine_.volatility = Routine::Volatility::stable;
    } else if (accept("strict", {"strict", "returns null on null input"})) {
      routine_.is_strict = true;
    } else if (accept("cost", {"cost"}) || accept("rows", {"rows"})) {
      if (parser_.token().kind != sql::Token::Kind::number) parser_.fail();
      parser_.advance();
    } else if (!accept("volatility", {"volatile"}) && !accept("strict", {"called on null input"}) &&
               !accept("leakproof", {"leakproof", "not leakproof"}) &&
               !accept("parallel", {"parallel safe", "parallel restricted", "parallel unsafe"})) {
      parser_.fail();
    }
    if (routine_.is_procedure)
      reject(Condition::invalid_function_definition, "invalid attribute in procedure definition");
  }

  Parser& parser_;
  CreateRoutine& statement_;
  Routine& routine_ = statement_.routine;
  std::set<std::string_view> seen_;
  bool has_inline_body_ = false;
};

std::optional<ParameterSyntax::Mode> read_mode(Parser& parser) {
  parser.refuse_any({"VARIADIC"});
  if (parser.accept_any({"inout", "in out"})) return ParameterSyntax::Mode::inout;
  if (parser.accept("out")) return ParameterSyntax::Mode::out;
  if (parser.accept("in")) return ParameterSyntax::Mode::in;
  return std::nullopt;
}

ParameterSyntax read_parameter(Parser& parser) {
  ParameterSyntax parameter;
  const auto mode = read_mode(parser);
  parameter.text = parser.fragment({"default", "=", "in", "out", "inout", "variadic"});
  // The mode may also follow the name.
  const auto later_mode = mode ? std::nullopt : read_mode(parser);
  if (later_mode) parameter.text += " " + parser.fragment({"default", "="});
  parameter.mode = mode.value_or(later_mode.value_or(ParameterSyntax::Mode::in));
  if (parser.accept_any({"default", "="})) parameter.default_expression = parser.fragment();
  return parameter;
}

}  // namespace

std::vector<ParameterSyntax> read_parameters(Parser& parser) {
  std::vector<ParameterSyntax> parameters;
  parser.bracketed_list([&] { parameters.push_back(read_parameter(parser)); }, true);
  return parameters;
}

CreateRoutine read_create_routine(Parser& parser, bool is_procedure, bool replaces) {
  CreateRoutine statement{.name = parser.name(), .replaces = replaces};
  statement.routine.is_procedure = is_procedure;
  statement.parameters = read_parameters(parser);
  if (!is_procedure && parser.accept("returns table")) {
    statement.returns_set = true;
    parser.bracketed_list([&] {
      statement.result_columns.push_back({ParameterSyntax::Mode::out, parser.fragment()});
    });
  } else if (!is_procedure && !parser.at("returns null") && parser.accept("returns")) {
    statement.returns_set = parser.accept("setof");
    statement.result_type = parser.fragment(
        {"as",      "language", "immutable", "stable",    "volatile",  "strict",   "called",
         "returns", "security", "external",  "leakproof", "not",       "parallel", "cost",
         "rows",    "set",      "window",    "support",   "transform", "return",   "begin"});
  }
  ClauseReader(parser, statement).read();
  return statement;
}

}  // namespace weir::ddl
