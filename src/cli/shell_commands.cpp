#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <cstdlib>

#include "cli/shell.hpp"
#include "dialect/lexer.hpp"

namespace weir::cli {
namespace {

constexpr std::string_view command_help =
    R"(End a statement with a semicolon. Tab completes, Ctrl-R searches history, and Ctrl-C cancels.
  \d                    list streams, tables, windows and views
  \d NAME               describe the columns of one
  \dt, \dv, \dn [NAME]  list all but views, views, or schemas; NAME may have * and ?
  \x [on|off|auto]      give each column a line of its own
  \timing [on|off]      say how long each statement takes
  \format table|csv|json
  \i FILE               run a file
  \copy ...             COPY to or from a file on this machine
  \r                    forget the statement that is being typed
  \q                    quit)";

std::unexpected<Error> misuse(std::string_view usage) {
  return fail(ErrorCode::invalid_argument, "write it as {}", usage);
}

std::string like(std::string_view pattern) {
  if (pattern.empty()) pattern = "*";
  const std::string converted = absl::StrReplaceAll(
      pattern, {{"*", "%"}, {"?", "_"}, {"_", "!_"}, {"%", "!%"}, {"!", "!!"}, {"\"", ""}});
  return fmt::format("ILIKE {} ESCAPE '!'", quote_text(converted));
}

/// `kind` is a pattern for `table_type`.
std::string list_relations(std::string_view kind, std::string_view pattern) {
  return fmt::format(
      "SELECT table_schema AS schema, table_name AS name, "
      "CASE table_type WHEN 'VIEW' THEN 'view' ELSE coalesce(kept.kind, 'stream') END AS type "
      "FROM information_schema.tables "
      "LEFT JOIN weir_tables kept ON kept.name IN (table_schema || '.' || table_name, "
      "if(table_schema = 'public', table_name, NULL)) "
      "WHERE table_schema NOT IN ('pg_catalog', 'information_schema') AND table_type LIKE '{0}' "
      "AND (table_name {1} OR table_schema || '.' || table_name {1}) ORDER BY 1, 2",
      kind, like(pattern));
}

/// The SQL that a command for listing or describing stands for.
std::optional<std::string> listing_for(std::string_view name, std::string_view argument) {
  absl::ConsumeSuffix(&name, "+");
  if (name == "d" && !argument.empty() && !argument.contains('*')) {
    const bool is_kafka_name =
        !argument.contains('"') &&
        (argument.contains('-') || argument.find('.') != argument.rfind('.'));
    return fmt::format(
        R"(SELECT column_name AS "column", column_type AS type, "null" = 'YES' AS nullable )"
        "FROM (DESCRIBE {})",
        is_kafka_name ? quote_name(argument) : std::string(argument));
  }
  if (name == "d") return list_relations("%", argument);
  if (name == "dt") return list_relations("BASE TABLE", argument);
  if (name == "dv") return list_relations("VIEW", argument);
  if (name != "dn") return std::nullopt;
  return fmt::format(
      "SELECT DISTINCT schema_name AS schema FROM information_schema.schemata "
      "WHERE catalog_name = current_database() "
      "AND schema_name NOT IN ('pg_catalog', 'information_schema') AND schema_name {} ORDER BY 1",
      like(argument));
}

/// Takes a name in single quotes, or else up to the first of `enders`.
std::string take_path(std::string_view& text, std::string_view enders) {
  const sql::Token token = sql::Lexer(text).next();
  const bool is_quoted = text.starts_with('\'') && token.kind == sql::Token::Kind::string;
  std::string path =
      is_quoted ? token.value() : std::string(text.substr(0, text.find_first_of(enders)));
  text.remove_prefix(is_quoted ? token.text.size() : path.size());
  const char* const home = std::getenv("HOME");
  if (home != nullptr && path.starts_with("~/")) path.replace(0, 1, home);
  return path == "-" ? "./-" : path;
}

}  // namespace

Status Shell::run_command(std::string_view line, const CopySource& data) {
  line = absl::StripAsciiWhitespace(line.substr(1));
  line = absl::StripSuffix(line, ";");
  const std::string_view name = line.substr(0, line.find_first_of(" \t("));
  std::string_view argument = absl::StripAsciiWhitespace(line.substr(name.size()));
  if (const auto listing = listing_for(name, argument)) return run_statement(*listing, data);
  if (name == "x") return set_expansion(argument);
  if (name == "timing") return set_timing(argument);
  if (name == "format") return set_format(argument);
  if (absl::EqualsIgnoreCase(name, "copy")) return run_copy_command(argument, data);
  if (name == "i") return argument.empty() ? misuse("\\i FILE") : run_file(take_path(argument, ""));
  if (name == "?" || name == "h") return say(command_help);
  has_quit_ = name == "q";
  if (has_quit_) return {};
  return fail(ErrorCode::invalid_argument, "there is no command \\{}; \\? lists them", name);
}

Status Shell::run_copy_command(std::string_view arguments, const CopySource& data) {
  constexpr std::string_view usage = "\\copy STREAM|(QUERY) FROM|TO 'FILE' [(OPTIONS)]";
  sql::Lexer lexer(arguments);
  sql::Token direction;
  for (int depth = 0; depth > 0 || !(direction.is("from") || direction.is("to"));) {
    direction = lexer.next();
    if (direction.kind == sql::Token::Kind::end ||
        direction.kind == sql::Token::Kind::unterminated) {
      return misuse(usage);
    }
    depth += direction.is("(") ? 1 : direction.is(")") ? -1 : 0;
  }
  std::string_view rest = absl::StripAsciiWhitespace({direction.text.end(), arguments.end()});
  const std::string word = absl::AsciiStrToLower(rest.substr(0, rest.find_first_of(" \t(")));
  const std::string path = take_path(rest, " \t(");
  if (path.empty() || word == "program") return misuse(usage);
  const bool is_in = direction.is("from");
  const std::string statement =
      fmt::format("COPY {} {} {}", std::string_view(arguments.begin(), direction.text.end()),
                  is_in ? "STDIN" : "STDOUT", rest);
  if (word == "stdin" || word == "stdout" || word == "pstdout")
    return run_statement(statement, data);
  if (!is_in) return run_statement(statement, data, path);
  WEIR_LET(file, copy_source_of(word == "pstdin" ? "-" : path));
  return run_statement(statement, file);
}

Status Shell::set_expansion(std::string_view choice) {
  if (choice.empty()) choice = style_.expansion == Expansion::on ? "off" : "on";
  if (choice != "on" && choice != "off" && choice != "auto") return misuse("\\x [on|off|auto]");
  style_.expansion = choice == "on"    ? Expansion::on
                     : choice == "off" ? Expansion::off
                                       : Expansion::if_too_wide;
  return say(fmt::format("Expanded display is {}.", choice));
}

Status Shell::set_timing(std::string_view choice) {
  if (choice.empty()) choice = is_timed_ ? "off" : "on";
  if (choice != "on" && choice != "off") return misuse("\\timing [on|off]");
  is_timed_ = choice == "on";
  return say(fmt::format("Timing is {}.", choice));
}

Status Shell::set_format(std::string_view choice) {
  if (choice != "table" && choice != "csv" && choice != "json") {
    return misuse("\\format table|csv|json");
  }
  style_.format = choice == "csv"    ? ResultFormat::csv
                  : choice == "json" ? ResultFormat::json
                                     : ResultFormat::table;
  return {};
}

}  // namespace weir::cli
