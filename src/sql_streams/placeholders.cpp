#include "sql_streams/placeholders.hpp"

#include <duckdb/common/types.hpp>

#include "sql_streams/json_members.hpp"

namespace weir::sql_streams {
namespace {

constexpr std::array<ByteView, 5> empty_values{R"("")", "0", "false", "[]", "{}"};

/// No text at all if the type has no empty value.
ByteView empty_value_of(const duckdb::LogicalType& type) {
  using duckdb::LogicalTypeId;
  if (type.IsNumeric()) return "0";
  if (type.id() == LogicalTypeId::VARCHAR) return R"("")";
  if (type.id() == LogicalTypeId::BOOLEAN) return "false";
  if (type.id() == LogicalTypeId::LIST) return "[]";
  return type.IsNested() ? "{}" : "";
}

}  // namespace

Placeholders::Placeholders(const Inferred& inferred) {
  for (size_t index = 0; index < inferred.keys.size(); ++index) {
    const duckdb::LogicalType& type = inferred.schema->column_type(index);
    fitting_[inferred.keys[index]] =
        type.IsJSONType() ? std::nullopt : std::optional(empty_value_of(type));
  }
}

ByteView Placeholders::drop_unfit(ByteView row) {
  kept_ = "{";
  for_each_member(row, scratch_, [&](const JsonMember& member) {
    if (std::ranges::contains(empty_values, member.value)) {
      const auto column = fitting_.find(member.key);
      if (column == fitting_.end() || column->second.value_or(member.value) != member.value) return;
    }
    kept_.append(kept_.size() > 1 ? "," : "")
        .append(member.quoted_key)
        .append(":")
        .append(member.value);
  });
  const size_t size = kept_.append("}").size();
  return ByteView(kept_.append(record::read_padding_bytes, '\0')).substr(0, size);
}

}  // namespace weir::sql_streams
