#include "catalog/config_rules.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/bytes.hpp"

namespace weir::catalog {
namespace {

using Action = SettingChange::Action;

/// What every version of the Kafka protocol can carry, with room to spare.
constexpr size_t max_value_bytes = 16 * kib;

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  if (absl::StripAsciiWhitespace(text).empty()) return items;
  absl::flat_hash_set<std::string_view> seen;
  for (const std::string_view piece : absl::StrSplit(text, ',')) {
    const std::string_view item = absl::StripAsciiWhitespace(piece);
    if (seen.insert(item).second) items.emplace_back(item);
  }
  return items;
}

/// These yield what was wanted instead, or nothing if the value will do.
using Complaint = std::optional<std::string>;

Complaint read_integer(Value& value, int64_t least, int64_t most) {
  if (absl::SimpleAtoi(value.text, &value.integer) && least <= value.integer &&
      value.integer <= most) {
    value.text = std::to_string(value.integer);
    return std::nullopt;
  }
  return absl::StrCat("a whole number from ", least, " to ", most);
}

Complaint check_choice(std::string_view text, const Allowed& allowed) {
  if (allowed.choices.empty() || std::ranges::contains(allowed.choices, text)) return std::nullopt;
  return absl::StrJoin(allowed.choices, " or ");
}

Complaint read_as(ConfigType type, const Allowed& allowed, Value& value) {
  switch (type) {
    case ConfigType::boolean:
      absl::AsciiStrToLower(&value.text);
      value.integer = value.text == "true";
      return check_choice(value.text,
                          allowed.choices.empty() ? one_of({"true", "false"}) : allowed);
    case ConfigType::string:
      return check_choice(value.text, allowed);
    case ConfigType::int16:
      return read_integer(value, std::max<int64_t>(allowed.least, INT16_MIN),
                          std::min<int64_t>(allowed.most, INT16_MAX));
    case ConfigType::int32:
      return read_integer(value, std::max<int64_t>(allowed.least, INT32_MIN),
                          std::min<int64_t>(allowed.most, INT32_MAX));
    case ConfigType::int64:
      return read_integer(value, allowed.least, allowed.most);
    case ConfigType::real:
      if (absl::SimpleAtod(value.text, &value.real) &&
          static_cast<double>(allowed.least) <= value.real &&
          value.real <= static_cast<double>(allowed.most)) {
        return std::nullopt;
      }
      return absl::StrCat("a number from ", allowed.least, " to ", allowed.most);
    case ConfigType::list:
      value.items = split_list(value.text);
      value.text = absl::StrJoin(value.items, ",");
      for (const std::string& item : value.items) {
        if (Complaint wanted = check_choice(item, allowed)) return "a list of " + *wanted;
      }
  }
  return std::nullopt;
}

Status check_size(std::string_view name, std::string_view value) {
  if (value.size() <= max_value_bytes) return {};
  return fail(ErrorCode::invalid_config, "the value of {:.200} has {} bytes; use {} at most", name,
              value.size(), max_value_bytes);
}

using Values = std::map<std::string, std::string>;

Status edit_list(Values& values, const SettingChange& change,
                 std::span<const ConfigDescription> configs) {
  const auto& [name, operand] = change.setting;
  const auto config = std::ranges::find(configs, name, &ConfigDescription::name);
  if (config == configs.end() || config->type != ConfigType::list) {
    return fail(ErrorCode::invalid_config, "{:.200} is not a list; set it instead", name);
  }
  std::string& value = values.try_emplace(name, config->default_value).first->second;
  std::vector<std::string> items = split_list(value);
  const std::vector<std::string> given = split_list(operand);
  if (change.action == Action::subtract) {
    const absl::flat_hash_set<std::string_view> unwanted(given.begin(), given.end());
    std::erase_if(items, [&](const std::string& item) { return unwanted.contains(item); });
  } else {
    items.insert(items.end(), given.begin(), given.end());
  }
  value = absl::StrJoin(items, ",");
  return check_size(name, value);
}

}  // namespace

Result<Value> read_value(const ConfigDescription& config, const Allowed& allowed,
                         std::string_view text) {
  Value value{std::string(absl::StripAsciiWhitespace(text))};
  Complaint wanted = read_as(config.type, allowed, value);
  if (!wanted && allowed.holds != nullptr && !allowed.holds(value)) wanted.emplace();
  if (!wanted) return value;
  return fail(ErrorCode::invalid_config, "{} cannot be {:?}; use {}", config.name,
              text.substr(0, 200), allowed.wanted.empty() ? *wanted : allowed.wanted);
}

Result<Settings> merge(Settings settings, const Reconfiguration& change,
                       std::span<const ConfigDescription> configs) {
  Values values;
  for (auto& [name, value] : settings) values.emplace(std::move(name), std::move(value));
  std::set<std::string_view> changed;
  for (const SettingChange& one : change.changes) {
    const auto& [name, value] = one.setting;
    if (!changed.insert(name).second) {
      return fail(ErrorCode::invalid_argument, "{:.200} is given twice; give it once", name);
    }
    WEIR_TRY(check_size(name, value));
    if (one.action == Action::set) {
      values[name] = value;
    } else if (one.action == Action::unset) {
      values.erase(name);
    } else {
      WEIR_TRY(edit_list(values, one, configs));
    }
  }
  settings.clear();
  for (auto& [name, value] : values) settings.push_back({name, std::move(value)});
  return settings;
}

Reconfiguration reset_to(Settings settings) {
  Reconfiguration change{.resets = true};
  for (Setting& setting : settings) change.changes.push_back({Action::set, std::move(setting)});
  return change;
}

const std::string* find_setting(const Settings& settings, std::string_view name) {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found == settings.end() ? nullptr : &found->value;
}

}  // namespace weir::catalog
