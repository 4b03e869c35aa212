#pragma once

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "catalog/config_table.hpp"

/// What the tables of stream and group configs are made of.
namespace weir::catalog {

/// A setting's value, read as its config's type.
struct Value {
  /// In its plain spelling.
  std::string text;
  /// Also 1 for true and 0 for false.
  int64_t integer = 0;
  double real = 0;
  std::vector<std::string> items;

  [[nodiscard]] Milliseconds duration() const { return Milliseconds(integer); }
};

/// Which values of its type a config takes.
struct Allowed {
  int64_t least = std::numeric_limits<int64_t>::min();
  int64_t most = std::numeric_limits<int64_t>::max();
  /// For the text, or for each item of a list. Any if empty.
  std::vector<std::string_view> choices;
  /// Any further check, and what it asks for.
  bool (*holds)(const Value&) = nullptr;
  std::string_view wanted;
};

[[nodiscard]] inline Allowed one_of(std::initializer_list<std::string_view> choices) {
  return {.choices = choices};
}

[[nodiscard]] Result<Value> read_value(const ConfigDescription& config, const Allowed& allowed,
                                       std::string_view text);

/// The settings that `change` leaves, sorted by name. Their values are not yet checked.
[[nodiscard]] Result<Settings> merge(Settings settings, const Reconfiguration& change,
                                     std::span<const ConfigDescription> configs);

/// The configs of one kind of resource.
template <typename Config>
class ConfigTable {
 public:
  struct Row {
    ConfigDescription description;
    Allowed allowed;
    /// Null if the value is only stored.
    void (*apply)(Config&, const Value&) = nullptr;
  };

  ConfigTable(std::string_view resource, std::initializer_list<Row> rows)
      : resource_(resource), rows_(rows) {
    for (const Row& row : rows_) descriptions_.push_back(row.description);
  }

  [[nodiscard]] std::span<const ConfigDescription> descriptions() const { return descriptions_; }

  [[nodiscard]] Result<Config> reconfigure(const Config& from,
                                           const Reconfiguration& change) const {
    for (const SettingChange& one : change.changes) {
      // Even to unset it: a misspelt name would leave the real config in force.
      if (find(one.setting.name) != nullptr) continue;
      return fail(ErrorCode::invalid_config, "a {} has no config {:.200}; check the name",
                  resource_, one.setting.name);
    }
    WEIR_LET(settings, merge(change.resets ? Settings() : from.settings, change, descriptions_));
    Config config;
    for (Setting& setting : settings) WEIR_TRY(apply(setting, config));
    config.settings = std::move(settings);
    return config;
  }

 private:
  [[nodiscard]] const Row* find(std::string_view name) const {
    const auto found = std::ranges::find(descriptions_, name, &ConfigDescription::name);
    return found == descriptions_.end() ? nullptr : &rows_[found - descriptions_.begin()];
  }

  Status apply(Setting& setting, Config& config) const {
    const Row& row = *find(setting.name);
    WEIR_LET(value, read_value(row.description, row.allowed, setting.value));
    if (row.apply != nullptr) row.apply(config, value);
    setting.value = std::move(value.text);
    return {};
  }

  std::string_view resource_;
  std::vector<Row> rows_;
  std::vector<ConfigDescription> descriptions_;
};

}  // namespace weir::catalog
