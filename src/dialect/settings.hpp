#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dialect/failure.hpp"

namespace weir::sql {

/// The version of PostgreSQL that clients are told to expect.
constexpr std::string_view postgres_version = "18.0";
/// The one database and the one user of a server without users.
constexpr std::string_view default_database = "weir";
constexpr std::string_view default_user = "weir";

/// The values of a session's settings. Immutable, so cheap to copy and to compare. A setting takes
/// only values that Weir honours.
class Settings {
 public:
  using Index = size_t;

  /// The defaults.
  Settings();

  [[nodiscard]] static size_t count();
  /// Ignores case.
  [[nodiscard]] static Outcome<Index> find(std::string_view name);
  [[nodiscard]] static std::string_view name(Index setting);
  /// Whether clients are told of the value at start-up and whenever it changes.
  [[nodiscard]] static bool is_reported(Index setting);
  /// A list literal of all names.
  [[nodiscard]] static std::string names_as_sql();

  [[nodiscard]] const std::string& operator[](Index setting) const { return (*values_)[setting]; }
  /// Checks `value` and spells it as PostgreSQL does. Whether a time zone exists is not checked.
  [[nodiscard]] Outcome<Settings> with(Index setting, std::string_view value) const;
  /// True for copies of one another.
  bool operator==(const Settings&) const = default;

  /// As ICU names it.
  [[nodiscard]] std::string time_zone() const;
  /// The schemas in which to look for streams.
  [[nodiscard]] std::vector<std::string> search_path() const;
  /// Whether `client_min_messages` lets warnings, or notices, through.
  [[nodiscard]] bool shows(Condition notice) const;
  /// Zero for none.
  [[nodiscard]] std::chrono::milliseconds statement_timeout() const;
  [[nodiscard]] std::chrono::milliseconds idle_in_transaction_timeout() const;
  [[nodiscard]] bool is_read_only() const;
  [[nodiscard]] bool is_read_only_by_default() const;
  [[nodiscard]] Settings with_read_only(bool is_on) const;
  [[nodiscard]] bool checks_function_bodies() const;
  /// Whether a read goes ahead of the triggers of events that have been acknowledged.
  [[nodiscard]] bool allows_stale() const;
  /// Whether the isolation level keeps one cut even for a transaction that only reads streams.
  [[nodiscard]] bool repeats_reads() const;
  /// These set the transaction's isolation level, and whether it is read-only.
  [[nodiscard]] Settings with_default_modes() const;
  [[nodiscard]] Settings with_modes_of(const Settings& other) const;

 private:
  std::shared_ptr<const std::vector<std::string>> values_;
};

}  // namespace weir::sql
