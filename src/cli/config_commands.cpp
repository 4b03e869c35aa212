#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "cli/admin.hpp"

namespace weir::cli {
namespace {

using Resource = Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

Resource resource_of(const AdminOptions& options) {
  return Resource(
      options.subject == Subject::stream
          ? rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, options.stream.c_str())
          : rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_GROUP, options.group.c_str()));
}

std::string label_of(const AdminOptions& options) {
  return options.subject == Subject::stream ? fmt::format("stream '{}'", options.stream)
                                            : fmt::format("group '{}'", options.group);
}

Status check_resource(std::string_view action, const rd_kafka_ConfigResource_t& resource) {
  return check(action, rd_kafka_ConfigResource_error(&resource),
               rd_kafka_ConfigResource_error_string(&resource));
}

void add_row(Table& table, const rd_kafka_ConfigEntry_t* entry) {
  const char* const value = rd_kafka_ConfigEntry_value(entry);
  const rd_kafka_ConfigSource_t source = rd_kafka_ConfigEntry_source(entry);
  const bool is_set = source == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG ||
                      source == RD_KAFKA_CONFIG_SOURCE_GROUP_CONFIG;
  table.add({rd_kafka_ConfigEntry_name(entry),
             value == nullptr ? std::nullopt : std::optional<std::string>(value),
             is_set ? "set" : "default"});
}

}  // namespace

Status get_configs(Admin& admin, const AdminOptions& options) {
  const std::string action = "get the configs of " + label_of(options);
  WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
    rd_kafka_DescribeConfigs(kafka, std::array{resource_of(options).get()}.data(), 1, how, answers);
  }));
  const auto& resource = only_result(event, rd_kafka_DescribeConfigs_result_resources);
  WEIR_TRY(check_resource(action, resource));
  size_t count = 0;
  const rd_kafka_ConfigEntry_t** const entries = rd_kafka_ConfigResource_configs(&resource, &count);
  std::map<std::string, const rd_kafka_ConfigEntry_t*> by_name;
  for (const auto* entry : std::span(entries, count)) {
    by_name[rd_kafka_ConfigEntry_name(entry)] = entry;
  }
  Table table(
      {{"name", Table::Type::text}, {"value", Table::Type::text}, {"source", Table::Type::text}});
  for (const std::string& name : options.config_names) {
    if (!by_name.contains(name)) {
      return fail(ErrorCode::not_found, "{} has no config '{}'; leave the name out to see them all",
                  label_of(options), name);
    }
    add_row(table, by_name[name]);
  }
  if (options.config_names.empty()) {
    for (const auto& [name, entry] : by_name) add_row(table, entry);
  }
  admin.print(table.rows());
  return {};
}

Status change_configs(Admin& admin, const AdminOptions& options) {
  const std::string action = "change the configs of " + label_of(options);
  ConfigChanges changes = options.changes;
  for (const std::string& name : options.config_names) changes[name] = std::nullopt;
  const Resource resource = resource_of(options);
  for (const auto& [name, value] : changes) {
    const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
        rd_kafka_ConfigResource_add_incremental_config(
            resource.get(), name.c_str(),
            value ? RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET : RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE,
            value ? value->c_str() : nullptr));
    WEIR_TRY(check(action, rd_kafka_error_code(error.get()), rd_kafka_error_string(error.get())));
  }
  WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
    rd_kafka_IncrementalAlterConfigs(kafka, std::array{resource.get()}.data(), 1, how, answers);
  }));
  WEIR_TRY(check_resource(action,
                          only_result(event, rd_kafka_IncrementalAlterConfigs_result_resources)));
  admin.print_line("changed the configs of " + label_of(options));
  return {};
}

}  // namespace weir::cli
