#include "iceberg/columns.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "http/message.hpp"

namespace weir::iceberg {
namespace {

using lake::Kind;

/// As in Iceberg's own writers. Planning a query reads the metrics of every file.
constexpr size_t max_measured_columns = 100;

/// Engines know a nested field by its path with dots, and refuse a table in which a name with a dot
/// spells the path of another field. The later of two such gets a suffix.
class FieldWriter {
 public:
  std::string fields(std::span<const lake::Field> members, const std::string& prefix) {
    std::string list;
    for (const lake::Field& field : members) {
      std::string name = field.name;
      while (clashes(field, prefix + name)) name += "_1";
      list += fmt::format(R"({}{{"id":{},"name":{},"required":false,"type":{}}})",
                          list.empty() ? "" : ",", field.id, http::quoted(name),
                          type(field, prefix + name));
    }
    return "[" + list + "]";
  }

 private:
  [[nodiscard]] bool clashes(const lake::Field& field, const std::string& path) const {
    if (paths_.contains(path)) return true;
    // A struct's own fields can take suffixes, but the parts of a list or a map cannot.
    return field.kind != Kind::structure &&
           std::ranges::any_of(field.children, [&](const lake::Field& child) {
             return clashes(child, path + "." + child.name);
           });
  }

  std::string type(const lake::Field& field, const std::string& path) {
    paths_.insert(path);
    const std::vector<lake::Field>& parts = field.children;
    switch (field.kind) {
      case Kind::boolean:
        return R"("boolean")";
      case Kind::int32:
        return R"("int")";
      case Kind::int64:
        return R"("long")";
      case Kind::float32:
        return R"("float")";
      case Kind::float64:
        return R"("double")";
      case Kind::decimal:
        return fmt::format("\"decimal({},{})\"", field.precision, field.scale);
      case Kind::date:
        return R"("date")";
      case Kind::timestamp:
        return R"("timestamp")";
      case Kind::timestamp_with_zone:
        return R"("timestamptz")";
      case Kind::string:
        return R"("string")";
      case Kind::binary:
        return R"("binary")";
      case Kind::structure:
        return fmt::format(R"({{"type":"struct","fields":{}}})", fields(parts, path + "."));
      case Kind::list:
        return fmt::format(
            R"({{"type":"list","element-id":{},"element-required":false,"element":{}}})",
            parts[0].id, type(parts[0], path + ".element"));
      case Kind::map:
        return fmt::format(R"({{"type":"map","key-id":{},"key":{},)"
                           R"("value-id":{},"value-required":false,"value":{}}})",
                           parts[0].id, type(parts[0], path + ".key"), parts[1].id,
                           type(parts[1], path + ".value"));
    }
    std::unreachable();
  }

  std::set<std::string> paths_;
};

}  // namespace

std::string fields_json(std::span<const lake::Field> columns) {
  return FieldWriter().fields(columns, "");
}

Metrics metrics_of(const lake::CheckedFile& file, std::span<const lake::Field> columns) {
  Metrics metrics;
  columns = columns.first(std::min(columns.size(), max_measured_columns));
  for (const lake::Statistics& field : file.statistics()) {
    if (!std::ranges::contains(columns, field.id, &lake::Field::id)) continue;
    metrics.value_counts[field.id] = static_cast<int64_t>(file.file().rows());
    metrics.null_counts[field.id] = static_cast<int64_t>(field.nulls);
    if (!field.has_bounds) continue;
    metrics.lower_bounds[field.id] = field.least;
    metrics.upper_bounds[field.id] = field.greatest;
    if (field.kind == Kind::float32 || field.kind == Kind::float64)
      metrics.nan_counts[field.id] = 0;
  }
  return metrics;
}

}  // namespace weir::iceberg
