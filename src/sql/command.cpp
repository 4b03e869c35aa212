#include "sql/command.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/result.hpp"
#include "dialect/settings.hpp"
#include "dialect/token_reader.hpp"

namespace weir::sql {
namespace {

using enum Command::Kind;
using Reading = Outcome<std::variant<Command, std::string>>;

constexpr size_t max_name_bytes = 63;
constexpr size_t max_transaction_modes = 16;

constexpr std::string_view unsupported_statements[] = {
    "alter",    "attach",  "cluster", "comment", "create",   "detach", "drop",   "export",
    "force",    "grant",   "import",  "install", "listen",   "load",   "notify", "pragma",
    "reassign", "refresh", "reindex", "revoke",  "security", "undrop", "use"};

/// What users of other databases are likely to try, and what to do instead.
constexpr std::pair<std::string_view, std::string_view> replaced_statements[] = {
    {"MERGE", "Write INSERT ... ON CONFLICT DO UPDATE."},
    {"LOCK", "Transactions are serializable without locks; retry one that fails with 40001."}};

/// Settings that SET, RESET and SHOW also know by a phrase.
constexpr std::pair<std::string_view, std::string_view> setting_phrases[] = {
    {"time zone", "TimeZone"},
    {"transaction isolation level", "transaction_isolation"},
    {"session authorization", "session_authorization"},
    {"names", "client_encoding"},
    {"schema", "search_path"}};

class StatementReader : TokenReader {
 public:
  explicit StatementReader(std::string_view text) : TokenReader(text), text_(text) {}

  Reading read() {
    if (accept("show")) return read_show();
    WEIR_LET(command, read_command());
    if (!command) return std::string(text_);
    if (token().kind != Token::Kind::end) return unexpected_token();
    return std::move(*command);
  }

 private:
  Outcome<std::optional<Command>> read_command() {
    if (accept("start transaction")) return read_modes({begin, "START TRANSACTION"}, "");
    if (accept_with_noise("begin")) return read_modes({begin, "BEGIN"}, "");
    if (accept_with_noise("commit") || accept_with_noise("end")) {
      return read_chain({commit, "COMMIT"});
    }
    if (accept_with_noise("rollback") || accept_with_noise("abort")) {
      if (!accept("to savepoint") && !accept("to")) return read_chain({rollback, "ROLLBACK"});
      return read_name({rollback_to, "ROLLBACK"});
    }
    if (accept("savepoint")) return read_name({savepoint, "SAVEPOINT"});
    if (accept("release savepoint") || accept("release")) return read_name({release, "RELEASE"});
    if (accept("set")) return read_set();
    // Every script of pg_dump's begins so, and is the only thing that must set it from a query.
    if (accept("select pg_catalog.set_config('search_path', '', false)"))
      return Command{.kind = set, .tag = "SET", .assignments = {{"search_path", ""}}};
    if (accept("reset all")) return Command{reset_all, "RESET"};
    if (accept("reset")) {
      WEIR_LET(setting, read_setting_name());
      return Command{.kind = set, .tag = "RESET", .assignments = {{setting}}};
    }
    if (accept("deallocate prepare") || accept("deallocate")) {
      if (accept("all")) return Command{deallocate_all, "DEALLOCATE ALL"};
      return read_name({deallocate, "DEALLOCATE"});
    }
    if (accept("close all")) return Command{close_all, "CLOSE CURSOR ALL"};
    if (accept("close")) return read_name({close, "CLOSE CURSOR"});
    if (accept("unlisten *")) return Command{discard_nothing, "UNLISTEN"};
    if (accept("discard")) return read_discard();
    WEIR_LET(statement, read_stream_statement(*this));
    if (statement) {
      return Command{.kind = stream_statement, .tag = tag_of(*statement), .on_streams = *statement};
    }
    for (const auto& [phrase, hint] : replaced_statements) {
      if (!accept(phrase)) continue;
      return std::unexpected(Failure{Condition::feature_not_supported,
                                     fmt::format("{} is not supported", phrase),
                                     std::string(hint)});
    }
    if (std::ranges::any_of(unsupported_statements, [&](auto word) { return token().is(word); })) {
      const Token verb = advance();
      return refuse(Condition::feature_not_supported, "{} {:.60} is not supported", verb.text,
                    token().text);
    }
    return std::nullopt;
  }

  Outcome<Command> read_discard() {
    if (accept("all")) return Command{discard_all, "DISCARD ALL"};
    if (accept("plans")) return Command{discard_nothing, "DISCARD PLANS"};
    if (accept("sequences")) return Command{discard_sequences, "DISCARD SEQUENCES"};
    if (accept("temp") || accept("temporary")) return Command{discard_nothing, "DISCARD TEMP"};
    return unexpected_token();
  }

  Command read_chain(Command command) {
    command.chains = !accept("and no chain") && accept("and chain");
    return command;
  }

  /// Transaction modes are settings: the transaction's, or with `prefix` the session's defaults.
  Outcome<Command> read_modes(Command command, std::string_view prefix) {
    const auto assign = [&](std::string_view setting, std::string_view value) {
      command.assignments.push_back(
          {fmt::format("{}{}", prefix, setting), std::string(value), prefix.empty()});
    };
    while (token().kind != Token::Kind::end && command.assignments.size() < max_transaction_modes) {
      if (accept("isolation level")) {
        const auto levels = {"read committed", "read uncommitted", "repeatable read",
                             "serializable"};
        const auto* level = std::ranges::find_if(levels, [&](auto name) { return accept(name); });
        if (level == levels.end()) return unexpected_token();
        assign("transaction_isolation", *level);
      } else if (accept("read only")) {
        assign("transaction_read_only", "on");
      } else if (accept("read write")) {
        assign("transaction_read_only", "off");
      } else if (!accept("deferrable") && !accept("not deferrable") && !accept(",")) {
        return unexpected_token();
      }
    }
    return command;
  }

  Outcome<Command> read_set() {
    Command command{set, "SET"};
    if (accept("session characteristics as transaction")) return read_modes(command, "default_");
    if (accept("session authorization")) return read_value(command, {"session_authorization"});
    const bool is_local = !accept("session") && accept("local");
    if (accept("transaction")) return read_modes(command, "");
    if (accept("time zone interval")) return read_zone_interval(command, is_local);
    WEIR_LET(setting, read_setting_name());
    if (!accept("to")) accept("=");
    return read_value(command, {.setting = setting, .is_local = is_local});
  }

  /// An interval counts east, where the same text as a zone's name counts west.
  Outcome<Command> read_zone_interval(Command command, bool is_local) {
    if (token().kind != Token::Kind::string) return unexpected_token();
    std::string offset = advance().value();
    if (!accept("hour to minute")) accept("hour");
    const bool is_west = offset.starts_with('-');
    if (is_west || offset.starts_with('+')) offset.erase(0, 1);
    command.assignments.push_back({"TimeZone", (is_west ? "UTC+" : "UTC-") + offset, is_local});
    return command;
  }

  Outcome<Command> read_value(Command command, Assignment assignment) {
    if (!accept("default") && !accept("local")) {
      const bool is_list_of_names = equal_ignoring_case(assignment.setting, "search_path");
      std::string& value = assignment.value.emplace();
      do {
        if (!value.empty()) value += ", ";
        if (accept("-")) value += '-';
        accept("+");
        if (token().kind > Token::Kind::number) return unexpected_token();
        const std::string item = advance().value();
        const bool is_plain = Lexer(item).next().value() == item;
        value += is_list_of_names && !is_plain ? sql::quoted(item, '"') : item;
      } while (accept(","));
    }
    command.assignments.push_back(std::move(assignment));
    return command;
  }

  Reading read_show() {
    for (const auto* listing : {"tables", "all tables", "schemas", "databases"}) {
      if (accept(listing)) return std::string(text_);
    }
    std::string query;
    if (accept("all")) {
      query = fmt::format("SELECT name, current_setting(name) AS setting FROM unnest({}) s(name)",
                          Settings::names_as_sql());
    } else {
      WEIR_LET(name, read_setting_name());
      WEIR_LET(setting, Settings::find(name));
      const std::string_view spelling = Settings::name(setting);
      query = fmt::format(R"(SELECT current_setting('{0}') AS "{0}")", spelling);
    }
    if (token().kind != Token::Kind::end) return unexpected_token();
    return query;
  }

  Outcome<std::string> read_setting_name() {
    for (const auto& [phrase, setting] : setting_phrases) {
      if (accept(phrase)) return std::string(setting);
    }
    WEIR_LET(name, read_identifier(*this));
    if (!accept(".")) return name;
    WEIR_LET(member, read_identifier(*this));
    return name + "." + member;
  }

  Outcome<Command> read_name(Command command) {
    WEIR_LET(name, read_identifier(*this));
    command.name = name;
    return command;
  }

  bool accept_with_noise(std::string_view word) {
    if (!accept(word)) return false;
    if (!accept("work")) accept("transaction");
    return true;
  }

  std::string_view text_;
};

}  // namespace

Outcome<std::string> read_identifier(TokenReader& tokens) {
  if (tokens.token().kind > Token::Kind::quoted_name) return tokens.unexpected_token();
  return tokens.advance().value().substr(0, max_name_bytes);
}

Reading read_statement(std::string_view text) { return StatementReader(text).read(); }

}  // namespace weir::sql
