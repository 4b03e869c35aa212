#include "dialect/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/result.hpp"
#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_value_bytes = 1024;

struct Definition {
  std::string_view name;
  std::string_view initial;
  bool is_reported = false;
  /// The values that can be set, between bars: `*` for any text, and nothing for a fixed setting.
  std::string_view choices;
};

constexpr bool reported = true;
constexpr std::string_view any_duration = "a duration";
constexpr std::string_view isolation_levels =
    "read committed|read uncommitted|repeatable read|serializable";

constexpr Definition definitions[] = {
    {"application_name", "", reported, "*"},
    {"bytea_output", "hex", false, "hex"},
    {"check_function_bodies", "on", false, "on|off"},
    {"client_encoding", "UTF8", reported, "UTF8|SQL_ASCII"},
    {"client_min_messages", "notice", false,
     "debug5|debug4|debug3|debug2|debug1|debug|log|info|notice|warning|error"},
    {"DateStyle", "ISO, MDY", reported, "ISO, MDY|ISO, DMY|ISO, YMD"},
    {"default_table_access_method", "heap", false, "heap"},
    {"default_tablespace", "", false, "|"},
    {"default_transaction_isolation", "read committed", false, isolation_levels},
    {"default_transaction_read_only", "off", reported, "on|off"},
    {"extra_float_digits", "1", false, "1|2|3"},
    {"idle_in_transaction_session_timeout", "0", false, any_duration},
    {"in_hot_standby", "off", reported},
    {"integer_datetimes", "on", reported},
    {"IntervalStyle", "postgres", reported, "postgres"},
    {"is_superuser", "off", reported},
    {"jit", "off", false, "off"},
    {"lock_timeout", "0", false, "*"},
    {"max_identifier_length", "63"},
    {"max_index_keys", "32"},
    {"row_security", "on", false, "on|off"},
    {"search_path", "public", reported, "*"},
    {"server_encoding", "UTF8", reported},
    {"server_version", postgres_version, reported},
    {"server_version_num", "180000"},
    {"session_authorization", default_user, reported, default_user},
    {"standard_conforming_strings", "on", reported, "on"},
    {"statement_timeout", "0", false, any_duration},
    {"TimeZone", "UTC", reported, "*"},
    {"transaction_isolation", "read committed", false, isolation_levels},
    {"transaction_read_only", "off", false, "on|off"},
    {"transaction_timeout", "0", false, "0"},
    {"weir.allow_stale", "off", false, "on|off"},
    {"weir.parquet", "on", false, "on|off"},
    {"xmloption", "content", false, "content"},
};

/// Other spellings of choices, in the form that `squeeze` gives.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"unicode", "utf8"}, {"iso", "isomdy"}, {"true", "on"}, {"yes", "on"},
    {"1", "on"},         {"false", "off"},  {"no", "off"},  {"0", "off"}};

consteval Settings::Index index_of(std::string_view name) {
  return std::ranges::find(definitions, name, &Definition::name) - definitions;
}

/// Drops case and the punctuation that clients vary, so that `'utf-8'` is `UTF8`.
std::string squeeze(std::string_view text) {
  std::string squeezed = to_lower(text);
  const bool is_negative = squeezed.starts_with('-');
  std::erase_if(squeezed, [](char letter) { return std::string_view(" ,'_-").contains(letter); });
  return is_negative ? "-" + squeezed : squeezed;
}

std::optional<std::string_view> choose(std::string_view choices, std::string_view value) {
  const std::string wanted = squeeze(value);
  while (!choices.empty()) {
    const std::string_view choice = choices.substr(0, choices.find('|'));
    const std::string candidate = squeeze(choice);
    const std::pair<std::string_view, std::string_view> pairing(wanted, candidate);
    if (candidate == wanted || std::ranges::contains(synonyms, pairing)) return choice;
    choices.remove_prefix(std::min(choice.size() + 1, choices.size()));
  }
  return std::nullopt;
}

/// Reads a zone that is only an offset. As in PostgreSQL, a bare number counts hours east, while
/// `UTC+5` and `+05:30` follow POSIX and count west.
std::optional<long> minutes_east(std::string_view zone) {
  const bool is_named = equal_ignoring_case(zone.substr(0, 3), "utc") ||
                        equal_ignoring_case(zone.substr(0, 3), "gmt");
  if (is_named) zone.remove_prefix(3);
  const int sign = zone.starts_with('-') ? -1 : 1;
  if (zone.starts_with('-') || zone.starts_with('+')) zone.remove_prefix(1);
  const char* const end = zone.data() + zone.size();
  double hours = 0;
  unsigned minutes = 0;
  auto read = std::from_chars(zone.data(), end, hours, std::chars_format::fixed);
  const bool has_minutes = read.ec == std::errc() && read.ptr != end && *read.ptr == ':';
  if (has_minutes) read = std::from_chars(read.ptr + 1, end, minutes);
  if (read.ec != std::errc() || read.ptr != end || !(hours >= 0 && hours < 16) || minutes > 59) {
    return std::nullopt;
  }
  return std::lround(hours * 60 + minutes) * (is_named || has_minutes ? -sign : sign);
}

/// Each with its milliseconds, the longest first. A bare number counts milliseconds.
constexpr std::pair<std::string_view, double> time_units[] = {
    {"d", 86'400'000}, {"h", 3'600'000}, {"min", 60'000}, {"s", 1000},
    {"ms", 1},         {"us", 0.001},    {"", 1}};

std::optional<std::chrono::milliseconds> read_duration(std::string_view text) {
  double count = 0;
  const auto read = std::from_chars(text.begin(), text.end(), count);
  const std::string name = squeeze({read.ptr, text.end()});
  const auto* unit = std::ranges::find(time_units, name, [](auto row) { return row.first; });
  if (read.ec != std::errc() || unit == std::end(time_units)) return std::nullopt;
  const double milliseconds = count * unit->second;
  if (!(milliseconds >= 0 && milliseconds <= INT32_MAX)) return std::nullopt;
  return std::chrono::milliseconds(std::llround(milliseconds));
}

/// In the longest unit that divides it.
Outcome<std::string> spell_duration(std::string_view setting, std::string_view value) {
  const std::optional<std::chrono::milliseconds> duration = read_duration(value);
  if (!duration) {
    return refuse(Condition::invalid_parameter_value,
                  R"(invalid value for parameter "{}": "{}"; write milliseconds, or as in '5s')",
                  setting, value);
  }
  const auto milliseconds = static_cast<double>(duration->count());
  if (milliseconds == 0) return "0";
  const auto& [name, length] = *std::ranges::find_if(
      time_units, [&](auto unit) { return std::fmod(milliseconds, unit.second) == 0; });
  return fmt::format("{:.0f}{}", milliseconds / length, name);
}

std::chrono::milliseconds duration_of(const std::string& value) {
  return value == "0" ? std::chrono::milliseconds() : read_duration(value).value();
}

}  // namespace

Settings::Settings() {
  static const auto defaults = [] {
    auto values = std::make_shared<std::vector<std::string>>();
    for (const Definition& definition : definitions) values->emplace_back(definition.initial);
    return values;
  }();
  values_ = defaults;
}

size_t Settings::count() { return std::size(definitions); }

Outcome<Settings::Index> Settings::find(std::string_view name) {
  for (Index setting = 0; setting < count(); ++setting) {
    if (equal_ignoring_case(definitions[setting].name, name)) return setting;
  }
  return refuse(Condition::undefined_object,
                R"(unrecognized configuration parameter "{}"; SHOW ALL lists those of Weir)", name);
}

std::string_view Settings::name(Index setting) { return definitions[setting].name; }

bool Settings::is_reported(Index setting) { return definitions[setting].is_reported; }

std::string Settings::names_as_sql() {
  std::string list = "[";
  for (const Definition& definition : definitions) list += quoted(definition.name, '\'') + ",";
  return list + "]";
}

Outcome<Settings> Settings::with(Index setting, std::string_view value) const {
  const Definition& definition = definitions[setting];
  if (value == (*this)[setting]) return *this;
  if (definition.choices.empty()) {
    return refuse(Condition::cant_change_runtime_param, R"(parameter "{}" cannot be changed)",
                  definition.name);
  }
  if (value.size() > max_value_bytes) {
    return refuse(Condition::program_limit_exceeded, "the value of {} is over {} bytes long",
                  definition.name, max_value_bytes);
  }
  const bool is_duration = definition.choices == any_duration;
  WEIR_LET(spelling, is_duration ? spell_duration(definition.name, value) : std::string(value));
  const auto chosen = definition.choices == "*" || is_duration ? std::string_view(spelling)
                                                               : choose(definition.choices, value);
  if (!chosen) {
    return refuse(Condition::feature_not_supported, R"({} "{}" is not supported; use {})",
                  definition.name, value, definition.choices);
  }
  auto values = std::make_shared<std::vector<std::string>>(*values_);
  (*values)[setting] = equal_ignoring_case(*chosen, "utc") && setting == index_of("TimeZone")
                           ? definition.initial
                           : *chosen;
  Settings changed;
  changed.values_ = std::move(values);
  return changed;
}

std::string Settings::time_zone() const {
  const std::string& zone = (*this)[index_of("TimeZone")];
  const std::optional<long> offset = minutes_east(zone);
  if (!offset) return zone;
  return fmt::format("GMT{}{:02}:{:02}", *offset < 0 ? '-' : '+', std::abs(*offset) / 60,
                     std::abs(*offset) % 60);
}

std::vector<std::string> Settings::search_path() const {
  std::vector<std::string> schemas;
  Lexer lexer((*this)[index_of("search_path")]);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    const std::string schema = token.value();
    if (!token.is(",") && schema != "$user" && schema != "pg_catalog") schemas.push_back(schema);
  }
  return schemas;
}

bool Settings::shows(Condition notice) const {
  const std::string& least = (*this)[index_of("client_min_messages")];
  return least != "error" && (least != "warning" || notice != Condition::successful_completion);
}

std::chrono::milliseconds Settings::statement_timeout() const {
  return duration_of((*this)[index_of("statement_timeout")]);
}

std::chrono::milliseconds Settings::idle_in_transaction_timeout() const {
  return duration_of((*this)[index_of("idle_in_transaction_session_timeout")]);
}

bool Settings::is_read_only() const { return (*this)[index_of("transaction_read_only")] == "on"; }

bool Settings::is_read_only_by_default() const {
  return (*this)[index_of("default_transaction_read_only")] == "on";
}

bool Settings::checks_function_bodies() const {
  return (*this)[index_of("check_function_bodies")] == "on";
}

bool Settings::allows_stale() const { return (*this)[index_of("weir.allow_stale")] == "on"; }

bool Settings::repeats_reads() const {
  return !(*this)[index_of("transaction_isolation")].starts_with("read ");
}

Settings Settings::with_default_modes() const {
  return with_read_only(is_read_only_by_default())
      .with(index_of("transaction_isolation"), (*this)[index_of("default_transaction_isolation")])
      .value();
}

Settings Settings::with_modes_of(const Settings& other) const {
  constexpr Index isolation = index_of("transaction_isolation");
  return with_read_only(other.is_read_only()).with(isolation, other[isolation]).value();
}

Settings Settings::with_read_only(bool is_on) const {
  return with(index_of("transaction_read_only"), is_on ? "on" : "off").value();
}

}  // namespace weir::sql
