#include "cli/completion.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "cli/output.hpp"

namespace weir::cli {
namespace {

constexpr std::string_view keywords =
    "ADD ALL ALTER ANALYZE AND AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY CASE CAST CHECKPOINT COLUMN "
    "COMMIT COPY "
    "CREATE CROSS DATE DECIMAL DEFAULT DELETE DESC DESCRIBE DISTINCT DOUBLE DROP ELSE END EXCEPT "
    "EXCLUDE "
    "EXISTS EXPLAIN FALSE FILTER FORMAT FROM FULL GROUP HAVING HEADER ILIKE IN INNER INSERT "
    "INTEGER "
    "INTERSECT INTERVAL INTO IS JOIN JSON LEFT LIKE LIMIT NOT NULL OFFSET ON OR ORDER OUTER OVER "
    "PARTITION PURGE QUALIFY RENAME REPLACE RESET RETURNING RIGHT ROLLBACK SAVEPOINT SCHEMA SELECT "
    "SET SHOW STDIN STDOUT STREAM SUMMARIZE TABLE TEXT THEN TIMESTAMP TIMESTAMPTZ TO TRUE UNDROP "
    "UNION USING UUID VACUUM VALUES VARCHAR VIEW WHEN WHERE WINDOW WITH";
constexpr std::string_view command_names = R"(\? \copy \d \dn \dt \dv \format \i \q \r \timing \x)";
constexpr std::string_view system_column_names =
    "_error _headers _key _offset _partition _timestamp _value";
constexpr std::string_view words_before_streams =
    R"(COPY DESCRIBE FROM INTO JOIN STREAM SUMMARIZE VACUUM VIEW \COPY \D \DT \DV)";
/// With more, the columns of streams that a statement does not name yet are not offered.
constexpr size_t few_streams = 20;
/// With more, the server is asked for just the names that start as typed, in that case.
constexpr size_t max_listed_names = 1000;

std::vector<std::string> words_in(std::string_view list) { return absl::StrSplit(list, ' '); }

bool precedes_stream(std::string_view word) {
  return std::ranges::contains(words_in(words_before_streams), absl::AsciiStrToUpper(word));
}

bool is_in_name(char letter) {
  return absl::ascii_isalnum(letter) || !absl::ascii_isascii(letter) ||
         std::string_view("_$.\"\\").contains(letter);
}

std::string_view last_word(std::string_view text) {
  return {std::find_if_not(text.rbegin(), text.rend(), is_in_name).base(), text.end()};
}

std::string unquoted(std::string_view name) { return absl::StrReplaceAll(name, {{"\"", ""}}); }

std::string as_written(std::string_view name) {
  static const std::vector<std::string> reserved = words_in(keywords);
  const auto is_plain = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  const bool needs_quotes = name.empty() || absl::ascii_isdigit(name.front()) ||
                            !std::ranges::all_of(name, is_plain) ||
                            std::ranges::contains(reserved, absl::AsciiStrToUpper(name));
  return needs_quotes ? quote_name(name) : std::string(name);
}

/// In the case that is being typed.
std::vector<std::string> keywords_like(std::string_view typed) {
  return words_in(absl::ascii_islower(typed.front()) ? absl::AsciiStrToLower(keywords)
                                                     : std::string(keywords));
}

}  // namespace

Completions Completer::complete(std::string_view before, std::string_view after) {
  std::string_view typed = last_word(before);
  const std::string_view previous =
      last_word(absl::StripTrailingAsciiWhitespace(before.substr(0, before.size() - typed.size())));
  std::vector<std::string> words;
  if (typed.starts_with('\\')) {
    words = words_in(command_names);
  } else if (precedes_stream(previous)) {
    words = streams_like(typed);
    if (absl::StartsWithIgnoreCase(typed, "std"))
      std::ranges::move(keywords_like(typed), std::back_inserter(words));
  } else {
    const bool is_qualified = typed.contains('.');
    typed.remove_prefix(typed.rfind('.') + 1);
    if (!previous.empty() || before.contains('(') || before.contains(',')) {
      words = columns_for(absl::StrCat(before, after));
    }
    if (!typed.empty()) {
      std::ranges::move(words_in(system_column_names), std::back_inserter(words));
      if (!is_qualified && !typed.contains('"')) {
        std::ranges::move(keywords_like(typed), std::back_inserter(words));
      }
    }
  }
  std::erase_if(words, [prefix = unquoted(typed)](const std::string& word) {
    return !absl::StartsWithIgnoreCase(unquoted(word), prefix) ||
           escape_controls(word, Layout::escaped) != word;
  });
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  return {typed.size(), std::move(words)};
}

void Completer::forget() {
  streams_.reset();
  columns_.clear();
}

std::vector<std::string> Completer::columns_for(std::string_view statement) {
  std::vector<std::string> mentioned;
  std::vector<std::string> in_streams_places;
  for (std::string_view rest = statement; !rest.empty();) {
    const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, [](char letter) {
                                  return is_in_name(letter) || letter == '-';
                                }));
    if (!word.empty()) {
      if (!mentioned.empty() && precedes_stream(mentioned.back()))
        in_streams_places.emplace_back(word);
      mentioned.push_back(absl::AsciiStrToLower(unquoted(word)));
    }
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  std::vector<std::string> named =
      streams().size() > max_listed_names ? in_streams_places : streams();
  std::erase_if(named, [&](const std::string& stream) {
    return !std::ranges::contains(mentioned, absl::AsciiStrToLower(unquoted(stream)));
  });
  if (named.empty() && streams().size() <= few_streams) named = streams();
  std::vector<std::string> columns;
  for (const std::string& stream : named) {
    std::ranges::copy(columns_of(stream), std::back_inserter(columns));
  }
  return columns;
}

const std::vector<std::string>& Completer::streams() {
  if (!streams_)
    streams_ = list_streams("table_schema NOT IN ('pg_catalog', 'information_schema')");
  return *streams_;
}

std::vector<std::string> Completer::streams_like(std::string_view typed) {
  if (streams().size() <= max_listed_names) return streams();
  const std::string text = unquoted(typed);
  const size_t dot = text.find('.');
  const bool is_qualified = dot != std::string::npos;
  std::vector<std::string> names = list_streams(
      "table_schema = $1 AND prefix(table_name, $2)",
      {is_qualified ? text.substr(0, dot) : "public", is_qualified ? text.substr(dot + 1) : text});
  if (!is_qualified) {
    std::ranges::move(list_streams("table_schema <> 'public' AND prefix(table_schema, $1)", {text}),
                      std::back_inserter(names));
  }
  // What the first of many have in common must not be filled in as if all had it.
  if (names.size() > max_listed_names) names.emplace_back(typed);
  return names;
}

std::vector<std::string> Completer::list_streams(std::string_view condition,
                                                 const std::vector<std::string>& parameters) {
  const Rows rows =
      ask(absl::StrCat("SELECT table_schema, table_name FROM information_schema.tables WHERE ",
                       condition, " LIMIT ", max_listed_names + 1),
          parameters);
  std::vector<std::string> names;
  for (int row = 0; row < PQntuples(rows.get()); ++row) {
    const std::string_view schema = PQgetvalue(rows.get(), row, 0);
    names.push_back((schema == "public" ? "" : as_written(schema) + '.') +
                    as_written(PQgetvalue(rows.get(), row, 1)));
  }
  return names;
}

const std::vector<std::string>& Completer::columns_of(const std::string& stream) {
  const auto [entry, is_new] = columns_.try_emplace(stream);
  if (!is_new) return entry->second;
  const Rows head = ask("FROM " + stream + " LIMIT 0");
  for (int column = 0; column < PQnfields(head.get()); ++column) {
    entry->second.push_back(as_written(PQfname(head.get(), column)));
  }
  return entry->second;
}

Rows Completer::ask(const std::string& statement, const std::vector<std::string>& parameters) {
  if (!connection_ || connection_->is_lost()) {
    Result<SqlConnection> opened = SqlConnection::open(server_);
    if (!opened || !opened->query("SET statement_timeout = '2s'") ||
        !opened->query("SET client_min_messages = error")) {
      return nullptr;
    }
    connection_ = std::move(*opened);
  }
  return connection_->query(statement, parameters).value_or(nullptr);
}

}  // namespace weir::cli
