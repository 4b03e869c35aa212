#include "sql/stream_options.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "catalog/config_table.hpp"
#include "dialect/lexer.hpp"
#include "sql/declared_columns.hpp"
#include "typing/layout.hpp"

namespace weir::sql {
namespace {

using catalog::SettingChange;

/// The options that are topic configs under another name.
constexpr std::pair<std::string_view, std::string_view> config_options[] = {
    {"retention", "retention.ms"},
    {"retention_bytes", "retention.bytes"},
    {"compact", "cleanup.policy"},
    {"compression", "compression.type"},
    {"envelope", "weir.envelope"},
    {"dedupe", "weir.dedupe"},
    {"watermark", "weir.watermark"},
    {"watermark_delay", "weir.watermark.delay.ms"},
    {"watermark_idle", "weir.watermark.idle.ms"},
    {"dedupe_window", "weir.dedupe.window.ms"}};

std::unexpected<Failure> bad_option(const StreamOption& option, std::string_view wanted) {
  return refuse(Condition::invalid_parameter_value,
                R"(option "{}" cannot be "{:.200}"; it takes {})", option.name,
                option.value.value_or(""), wanted);
}

std::optional<schema::Format> framed_format(std::string_view name) {
  if (name == "avro") return schema::Format::avro;
  if (name == "protobuf") return schema::Format::protobuf;
  if (name == "json_schema") return schema::Format::json;
  return std::nullopt;
}

Outcome<void> apply_encoding_option(const StreamOption& option, StreamOptions::Encoding& encoding) {
  const std::string value = to_lower(option.value.value_or(""));
  if (option.name == "format") {
    const auto framed = framed_format(value);
    if (!framed && value != "json")
      return bad_option(option, "json, json_schema, avro or protobuf");
    encoding.format = framed.value_or(schema::Format::json);
    encoding.is_plain = !framed;
  } else if (option.name == "key_format") {
    encoding.key_format = framed_format(value);
    if (!encoding.key_format && value != "text")
      return bad_option(option, "text, json_schema, avro or protobuf");
  } else if (option.name == "timestamp_unit") {
    if (!typing::nanoseconds_in(value)) return bad_option(option, "s, ms, us or ns");
    encoding.timestamp_unit = value;
  } else {
    const std::string names = option.value.value_or("");
    for (const std::string_view name : absl::StrSplit(names, ',')) {
      encoding.key_columns.emplace_back(absl::StripAsciiWhitespace(name));
    }
  }
  return {};
}

/// The value of the topic config that the option stands for, or nothing for its default.
Outcome<std::optional<std::string>> config_value(const StreamOption& option, Runner& runner) {
  if (!option.value) return std::nullopt;
  if (option.name == "watermark_idle") {
    return read_period(option, runner).transform([](const auto& period) {
      return std::optional(period.value_or(std::to_string(INT64_MAX)));
    });
  }
  if (option.name == "watermark_delay" && option.value->starts_with("0 ")) return std::nullopt;
  if (option.name == "retention" || option.name == "dedupe_window" ||
      option.name == "watermark_delay")
    return read_period(option, runner);
  if (option.name == "envelope" || option.name == "compression") return to_lower(*option.value);
  if (option.name != "compact") return option.value;
  WEIR_LET(compacts, read_flag(option));
  return compacts ? std::optional<std::string>("compact") : std::nullopt;
}

Outcome<SettingChange> config_change(const StreamOption& option, Runner& runner) {
  std::string name = option.name;
  if (const auto* alias =
          std::ranges::find(config_options, name, [](auto& pair) { return pair.first; });
      alias != std::end(config_options)) {
    name = alias->second;
  }
  std::ranges::replace(name, '_', '.');
  if (!name.contains('.') && name != "preallocate") {
    return std::unexpected(Failure{
        .condition = Condition::invalid_parameter_value,
        .message = "unrecognized option " + sql::quoted(name.substr(0, 200), '"'),
        .hint = "The options are format, key, key_format, partitions, retention, retention_bytes, "
                "compact, compression, envelope, dedupe, dedupe_window, timestamp_unit, "
                "watermark_idle, and topic "
                "configs."});
  }
  WEIR_LET(value, config_value(option, runner));
  return SettingChange{value ? SettingChange::Action::set : SettingChange::Action::unset,
                       {std::move(name), value.value_or("")}};
}

/// Kafka ignores retention unless the policy has `delete`, and these options must not be ignored.
void keep_retention_in_force(std::span<const StreamOption> options, StreamOptions& result) {
  const auto has = [&](std::string_view name) {
    return std::ranges::contains(options, name, &StreamOption::name);
  };
  const catalog::StreamConfig& config = result.config;
  if (config.deletes || !config.compacts || !(config.retention || config.retention_bytes)) return;
  if (has("cleanup.policy") || has("cleanup_policy")) return;
  if (!has("compact") && !has("retention") && !has("retention_bytes")) return;
  std::erase_if(result.change.changes,
                [](auto& one) { return one.setting.name == "cleanup.policy"; });
  result.change.changes.push_back({.setting = {"cleanup.policy", "compact,delete"}});
}

}  // namespace

bool is_encoding_option(std::string_view name) {
  return name == "format" || name == "key" || name == "key_format" || name == "timestamp_unit";
}

Outcome<StreamOptions> interpret_options(std::span<const StreamOption> options,
                                         const catalog::StreamConfig& from, Runner& runner) {
  StreamOptions result;
  for (const StreamOption& option : options) {
    if (is_encoding_option(option.name)) {
      WEIR_TRY(apply_encoding_option(option, result.encoding));
      if (option.name != "format" || !result.encoding.is_plain)
        result.encoding_option = option.name;
    } else if (option.name == "partitions") {
      if (!absl::SimpleAtoi(option.value.value_or(""), &result.partitions.emplace())) {
        return bad_option(option, "a whole number");
      }
    } else {
      WEIR_LET(change, config_change(option, runner));
      result.change.changes.push_back(std::move(change));
    }
  }
  const auto apply_changes = [&]() -> Outcome<void> {
    WEIR_LET(config, catalog::reconfigure(from, result.change).transform_error(to_failure));
    result.config = std::move(config);
    return {};
  };
  WEIR_TRY(apply_changes());
  keep_retention_in_force(options, result);
  WEIR_TRY(apply_changes());
  if (result.config.dedupe_column.empty() && result.config.dedupe_window != from.dedupe_window &&
      result.config.dedupe_window != catalog::Milliseconds::max()) {
    return refuse(Condition::invalid_parameter_value, "dedupe_window needs dedupe = 'column'");
  }
  return result;
}

Outcome<std::optional<std::string>> read_period(const StreamOption& option, Runner& runner) {
  const std::string text = to_lower(*option.value);
  if (text == "forever" || text == "unlimited" || text == "infinity") return std::nullopt;
  // PostgreSQL takes a bare number for seconds and `m` for minutes, and who means days or months
  // would lose data.
  bool has_unit = false;
  for (const std::string_view unit :
       absl::StrSplit(text, absl::ByAnyChar("0123456789.,:+- "), absl::SkipEmpty())) {
    if (unit == "m") return bad_option(option, "'minutes' or 'months' in place of 'm'");
    has_unit = true;
  }
  if (has_unit) {
    const auto value = evaluate(runner, "SELECT CAST(1000 * epoch(CAST(" + sql::quoted(text, '\'') +
                                            " AS INTERVAL)) AS BIGINT)");
    if (value && value->GetValue<int64_t>() > 0) return value->ToString();
  }
  return bad_option(option, "a time with its unit, such as '30 days', or 'forever'");
}

Outcome<bool> read_flag(const StreamOption& option) {
  const std::string flag = to_lower(option.value.value_or(""));
  bool is_on = flag == "on";
  if (flag != "on" && flag != "off" && !absl::SimpleAtob(flag, &is_on))
    return bad_option(option, "true or false");
  return is_on;
}

}  // namespace weir::sql
