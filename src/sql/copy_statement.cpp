#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "dialect/embedded_query.hpp"
#include "sql/copy_rows.hpp"
#include "sql/stream_grammar.hpp"
#include "sql/write_statement.hpp"

namespace weir::sql {
namespace {

using CopyFormat = CopyOptions::Format;

/// What follows an option's name.
struct Given {
  std::optional<std::string> text;
  ColumnChoice columns;
};
using GivenOptions = std::map<std::string, Given, std::less<>>;

/// Tools write a tab as `E'\t'`.
std::string text_of(const Token& token) {
  std::string text = token.value();
  if (token.kind != Token::Kind::string || (token.text[0] != 'e' && token.text[0] != 'E')) {
    return text;
  }
  return unescape_copy_text(text);
}

Outcome<ColumnChoice> read_choice(TokenReader& tokens) {
  ColumnChoice choice{tokens.accept("*")};
  while (!choice.is_all && (choice.names.empty() || tokens.accept(","))) {
    WEIR_LET(name, read_name_part(tokens));
    choice.names.push_back(name.text);
  }
  return choice;
}

Outcome<void> give(GivenOptions& options, std::string name, Given given) {
  if (options.emplace(std::move(name), std::move(given)).second) return {};
  return refuse(Condition::syntax_error, "conflicting or redundant options");
}

Outcome<void> read_listed_option(TokenReader& tokens, GivenOptions& options) {
  if (tokens.token().kind > Token::Kind::quoted_name) return tokens.unexpected_token();
  std::string name = tokens.advance().value();
  Given given;
  if (const bool has_list = tokens.accept("("); has_list || tokens.token().is("*")) {
    WEIR_LET(columns, read_choice(tokens));
    given.columns = std::move(columns);
    if (has_list && !tokens.accept(")")) return tokens.unexpected_token();
  } else if (tokens.token().kind <= Token::Kind::number) {
    given.text = text_of(tokens.advance());
  }
  return give(options, std::move(name), std::move(given));
}

/// The syntax of before PostgreSQL 9.0, which psql's users and psycopg2 still write.
Outcome<void> read_bare_option(TokenReader& tokens, GivenOptions& options) {
  for (const char* format : {"binary", "csv", "json"}) {
    if (tokens.accept(format)) return give(options, "format", {format});
  }
  for (const char* flag : {"header", "freeze"}) {
    if (tokens.accept(flag)) return give(options, flag, {});
  }
  for (std::string phrase : {"force quote", "force not null", "force null"}) {
    if (!tokens.accept(phrase)) continue;
    WEIR_LET(columns, read_choice(tokens));
    std::ranges::replace(phrase, ' ', '_');
    return give(options, phrase, {.columns = std::move(columns)});
  }
  if (tokens.accept("using delimiters") || tokens.accept("delimiters")) {
    return give(options, "delimiter", {text_of(tokens.advance())});
  }
  for (const char* name : {"delimiter", "null", "quote", "escape", "encoding"}) {
    if (!tokens.accept(name)) continue;
    tokens.accept("as");
    if (tokens.token().kind != Token::Kind::string) break;
    return give(options, name, {text_of(tokens.advance())});
  }
  return tokens.unexpected_token();
}

Outcome<void> read_options(TokenReader& tokens, GivenOptions& options) {
  tokens.accept("with");
  if (tokens.accept("(")) {
    do {
      WEIR_TRY(read_listed_option(tokens, options));
    } while (tokens.accept(","));
    if (!tokens.accept(")")) return tokens.unexpected_token();
  }
  while (tokens.token().kind != Token::Kind::end) {
    if (tokens.token().is("where")) {
      return refuse(Condition::feature_not_supported,
                    "COPY with WHERE is not supported; filter the rows first");
    }
    if (!tokens.accept("with")) WEIR_TRY(read_bare_option(tokens, options));
  }
  return {};
}

/// Turns what was given into options, by PostgreSQL's rules of which go together.
class OptionChecker {
 public:
  OptionChecker(GivenOptions given, bool is_out) : given_(std::move(given)), is_out_(is_out) {}

  Outcome<CopyOptions> check() {
    WEIR_LET(format, choose("format", {"text", "csv", "binary", "json"}));
    options_.format = static_cast<CopyFormat>(format);
    const bool is_csv = options_.format == CopyFormat::csv;
    const bool has_fields = is_csv || options_.format == CopyFormat::text;
    if (is_csv) options_ = {.format = CopyFormat::csv, .delimiter = ',', .null = ""};
    WEIR_TRY(take_header(has_fields));
    WEIR_TRY(take("delimiter", has_fields, options_.delimiter));
    WEIR_TRY(take("null", has_fields, options_.null));
    WEIR_TRY(take("quote", is_csv, options_.quote));
    options_.escape = options_.quote;
    WEIR_TRY(take("escape", is_csv, options_.escape));
    WEIR_TRY(take("force_quote", is_csv && is_out_, options_.force_quote));
    WEIR_TRY(take("force_not_null", is_csv && !is_out_, options_.force_not_null));
    WEIR_TRY(take("force_null", is_csv && !is_out_, options_.force_null));
    const bool reads_json = options_.format == CopyFormat::json && !is_out_;
    WEIR_TRY(take("key", reads_json, options_.key_field));
    WEIR_TRY(take("timestamp", reads_json, options_.timestamp_field));
    WEIR_TRY(choose("encoding", {"utf8", "utf-8", "unicode"}));
    WEIR_TRY(choose("on_error", {"stop"}));
    // Rows are never unfrozen here.
    given_.erase("freeze");
    if (!given_.empty()) {
      return refuse(given_.begin()->first == "default" ? Condition::feature_not_supported
                                                       : Condition::syntax_error,
                    R"(option "{:.63}" not recognized)", given_.begin()->first);
    }
    WEIR_TRY(check_characters(is_csv));
    return std::move(options_);
  }

 private:
  /// The place of the option's value among `words`, of which the first is the default.
  Outcome<size_t> choose(std::string_view name, std::initializer_list<std::string_view> words) {
    const auto option = given_.extract(std::string(name));
    if (!option) return 0;
    const std::string value = option.mapped().text.value_or("true");
    const auto* found = std::ranges::find(words, to_lower(value));
    if (found != words.end()) return found - words.begin();
    std::string known;
    for (const std::string_view word : words) known.append(known.empty() ? "" : ", ").append(word);
    return refuse(Condition::invalid_parameter_value, R"(COPY {} "{:.63}" is not one of {})", name,
                  value, known);
  }

  Outcome<void> take_header(bool has_fields) {
    using enum CopyOptions::Header;
    WEIR_LET(place, choose("header", {"false", "off", "0", "true", "on", "1", "match"}));
    options_.header = std::array{none, present, matched}[place / 3];
    if (options_.header == none || (has_fields && (!is_out_ || options_.header == present))) {
      return {};
    }
    return misplaced("header");
  }

  template <typename Value>
  Outcome<void> take(std::string_view name, bool applies, Value& value) {
    const auto option = given_.extract(std::string(name));
    if (!option) return {};
    if (!applies) return misplaced(name);
    const Given& given = option.mapped();
    if (std::is_same_v<Value, ColumnChoice> ? given.columns.is_empty() : !given.text) {
      return refuse(Condition::syntax_error, "COPY {} requires a parameter", name);
    }
    if constexpr (std::is_same_v<Value, ColumnChoice>) {
      value = given.columns;
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = *given.text;
    } else if (given.text->size() == 1) {
      value = given.text->front();
    } else {
      return refuse(Condition::feature_not_supported, "COPY {} must be a single one-byte character",
                    name);
    }
    return {};
  }

  [[nodiscard]] std::unexpected<Failure> misplaced(std::string_view name) const {
    return refuse(Condition::feature_not_supported, "COPY {} cannot be used in this format with {}",
                  name, is_out_ ? "COPY TO" : "COPY FROM");
  }

  [[nodiscard]] Outcome<void> check_characters(bool is_csv) const {
    constexpr std::string_view escapable = "\\.abcdefghijklmnopqrstuvwxyz0123456789";
    const std::string all = options_.null + options_.delimiter + options_.quote + options_.escape;
    const char* fault = nullptr;
    if (all.find_first_of("\r\n") != std::string::npos) {
      fault = "delimiter, NULL, quote and escape cannot use newline or carriage return";
    } else if (is_csv ? options_.delimiter == options_.quote
                      : escapable.contains(options_.delimiter)) {
      fault = is_csv ? "delimiter and quote must be different"
                     : "delimiter cannot be a backslash, a dot, a digit or a lower-case letter";
    } else if (options_.null.contains(options_.delimiter) ||
               (is_csv && options_.null.contains(options_.quote))) {
      fault = "delimiter and quote must not appear in the NULL specification";
    }
    if (fault == nullptr) return {};
    return refuse(Condition::invalid_parameter_value, "COPY {}", fault);
  }

  GivenOptions given_;
  const bool is_out_;
  CopyOptions options_;
};

std::string spell(const StreamName::Part& part) { return sql::quoted(part.text, '"'); }

std::string selection_of(const Destination& destination) {
  std::string list;
  for (const auto& column : destination.columns) list += (list.empty() ? "" : ",") + spell(column);
  const StreamName name = without_topic(destination.stream);
  return fmt::format("SELECT {} FROM {}{}", list.empty() ? "*" : list,
                     name.schema ? spell(*name.schema) + "." : "", spell(name.table));
}

Outcome<void> read_client_as_endpoint(TokenReader& tokens) {
  // PostgreSQL takes either word in either direction.
  if (tokens.accept("stdin") || tokens.accept("stdout")) return {};
  if (!tokens.token().is("program") && tokens.token().kind != Token::Kind::string) {
    return tokens.unexpected_token();
  }
  return std::unexpected(
      Failure{Condition::insufficient_privilege, "COPY cannot use the server's files or programs",
              R"(Use STDIN or STDOUT, psql's \copy, or `weir produce` for a file of yours.)"});
}

}  // namespace

Outcome<std::vector<bool>> ColumnChoice::among(const std::vector<std::string>& columns) const {
  std::vector<bool> chosen(columns.size(), is_all);
  for (const std::string& name : names) {
    auto found = std::ranges::find(columns, name);
    if (found == columns.end()) found = std::ranges::find(columns, to_lower(name), to_lower);
    if (found == columns.end()) {
      return refuse(Condition::undefined_column, R"(column "{:.249}" is not referenced by COPY)",
                    name);
    }
    chosen[found - columns.begin()] = true;
  }
  return chosen;
}

StreamName without_topic(const StreamName& name) {
  if (!name.is_topic) return name;
  const std::string& topic = name.table.text;
  const size_t dot = topic.find('.');
  // Such names are tables of the default schema, dots and all.
  if (dot == 0 || dot >= topic.size() - 1) return {{{"public", true}}, name.table};
  return {{{topic.substr(0, dot), true}}, {topic.substr(dot + 1), true}};
}

Outcome<Copy> read_copy(std::string_view text) {
  TokenReader tokens(text);
  tokens.advance();
  Copy copy;
  GivenOptions given;
  std::string_view query;
  if (tokens.accept("(")) {
    query = skip_balanced(tokens);
    if (query.empty() || !tokens.accept(")") || !tokens.token().is("to")) {
      return tokens.unexpected_token();
    }
  } else {
    if (tokens.accept("binary")) given["format"] = {"binary"};
    WEIR_LET(stream, read_stream_name(tokens));
    WEIR_LET(columns, read_column_list(tokens));
    copy.destination = {std::move(stream), std::move(columns)};
  }
  const bool is_out = tokens.accept("to");
  if (!is_out && !tokens.accept("from")) return tokens.unexpected_token();
  WEIR_TRY(read_client_as_endpoint(tokens));
  WEIR_TRY(read_options(tokens, given));
  WEIR_LET(options, OptionChecker(std::move(given), is_out).check());
  copy.options = std::move(options);
  if (!is_out) return copy;
  WEIR_LET(request, read_view_request(query));
  copy.request = std::move(request);
  if (copy.request) return copy;

  const std::string selection = query.empty() ? selection_of(copy.destination) : "";
  const bool is_json = copy.options.format == CopyFormat::json;
  WEIR_LET(parsed,
           parse_embedded(query.empty() ? selection : text, query.empty() ? selection : query,
                          is_json ? "SELECT weir_record_json(struct_pack(*COLUMNS(*))) FROM (" : "",
                          is_json ? ")" : ""));
  if (parsed.parameter_count > 0) {
    return refuse(Condition::undefined_parameter, "COPY cannot have parameters");
  }
  copy.query = std::move(parsed);
  return copy;
}

}  // namespace weir::sql
