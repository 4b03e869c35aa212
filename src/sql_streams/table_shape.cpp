#include "sql_streams/table_shape.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "sql_streams/change_event.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::LogicalTypeId;
using typing::Part;

std::optional<EnvelopeFields> find_envelope(std::span<const schema::Column> columns) {
  const auto find = [&](ByteView key, LogicalTypeId type) -> std::optional<size_t> {
    const auto found = std::ranges::find(columns, key, &schema::Column::key);
    if (found == columns.end() || found->type.id() != type) return std::nullopt;
    return static_cast<size_t>(found - columns.begin());
  };
  const auto op = find("op", LogicalTypeId::VARCHAR);
  const auto after = find("after", LogicalTypeId::STRUCT);
  if (!op || !after) return std::nullopt;
  auto before = find("before", LogicalTypeId::STRUCT);
  if (before && columns[*before].type != columns[*after].type) before.reset();
  return EnvelopeFields{*op, *after, before};
}

/// Gathers a shape's columns, and names them.
class ColumnList {
 public:
  explicit ColumnList(TableShape& shape)
      : shape_(shape), namer_(reserved_names(shape.is_change_feed)) {}

  void add_inferred() {
    const schema::Schema& values = *shape_.inferred.schema;
    for (size_t index = 0; index < values.column_count(); ++index) {
      add({shape_.inferred.keys[index], values.column_type(index)}, Part::value, index);
    }
    add_spellings(values.spellings());
  }

  void add_values(const schema::Definition& values) {
    if (shape_.envelope) {
      const auto& row =
          duckdb::StructType::GetChildTypes(values.columns()[shape_.envelope->after].type);
      for (size_t index = 0; index < row.size(); ++index) {
        add({row[index].first, row[index].second}, Part::value, index);
      }
    } else {
      for (size_t index = 0; index < values.columns().size(); ++index) {
        add(values.columns()[index], Part::value, index);
      }
    }
    add_spellings(values.spellings());
  }

  void add_keys(const schema::Definition& keys) {
    for (size_t index = 0; index < keys.columns().size(); ++index) {
      schema::Column column = keys.columns()[index];
      if (!keys.is_record()) column.key = "key";
      if (std::ranges::contains(shape_.columns, column.key, &StreamColumn::key)) continue;
      add(std::move(column), Part::key, index);
    }
    add_spellings(keys.spellings());
  }

 private:
  void add(schema::Column column, Part part, size_t index) {
    std::string name = namer_.name(column.key);
    shape_.spellings.push_back({column.key, name, column.type.id() == LogicalTypeId::STRUCT});
    shape_.columns.push_back({std::move(column), std::move(name), std::nullopt, part, index});
  }

  void add_spellings(std::span<const schema::Schema::Spelling> spellings) {
    shape_.spellings.insert(shape_.spellings.end(), spellings.begin(), spellings.end());
  }

  TableShape& shape_;
  schema::Namer namer_;
};

void add_defaults(TableShape& shape, const catalog::Declaration& declaration) {
  for (const auto& [key, expression] : declaration.defaults) {
    const auto column = std::ranges::find(shape.columns, key, &StreamColumn::key);
    if (column != shape.columns.end()) column->default_expression = expression;
  }
}

std::optional<std::string> find_column(const TableShape& shape, const std::string& wanted) {
  auto column = std::ranges::find(shape.columns, wanted, &StreamColumn::key);
  if (column != shape.columns.end()) return column->name;
  if (wanted == name_of(SystemColumn::key) || wanted == name_of(SystemColumn::value)) return wanted;
  column = std::ranges::find_if(shape.columns, [&](const StreamColumn& one) {
    return absl::EqualsIgnoreCase(one.name, wanted);
  });
  return column == shape.columns.end() ? std::nullopt : std::optional(column->name);
}

void check_configs(TableShape& shape, const streams::Stream& stream) {
  const auto refuse = [&](ByteView fault, ByteView config) {
    shape.defect = absl::StrCat("stream \"", stream.name, "\" ", fault, "; change its config ",
                                config, ", or read history('", stream.name, "')");
  };
  if (const std::string& wanted = stream.config.dedupe_column; !wanted.empty()) {
    shape.dedupe_column = find_column(shape, wanted);
    // A stream has no inferred columns until its first record.
    if (!shape.dedupe_column && !shape.columns.empty()) {
      refuse("has no column \"" + wanted + "\" to dedupe by", "weir.dedupe");
    }
  }
  if (is_change_feed(stream) && !shape.is_change_feed) {
    refuse("is not a Debezium change feed, as its schema lacks the fields op and after",
           "weir.envelope");
  }
}

TableShape complete_shape(TableShape shape, const streams::Stream& stream) {
  const typing::Layout& layout = shape.layout;
  if (!shape.is_inferred() && is_change_feed(stream))
    shape.envelope = find_envelope(layout.value.definition->columns());
  shape.is_change_feed = is_change_feed(stream) && (shape.is_inferred() || shape.envelope);

  ColumnList columns(shape);
  if (shape.is_inferred()) {
    columns.add_inferred();
  } else {
    columns.add_values(*layout.value.definition);
  }
  if (layout.key.definition != nullptr) columns.add_keys(*layout.key.definition);
  if (stream.declaration) add_defaults(shape, *stream.declaration);
  check_configs(shape, stream);
  return shape;
}

}  // namespace

TableShape shape_of_schema(const typing::Layout& layout, const streams::Stream& stream) {
  return complete_shape({.layout = layout}, stream);
}

Result<TableShape> shape_of(const Source& source, const registry::Service& registry,
                            Summaries& summaries) {
  WEIR_LET(layout, typing::layout_of(*source.streams, registry, *source.stream));
  if (layout.value.definition != nullptr) return shape_of_schema(layout, *source.stream);
  WEIR_LET(inferred, summaries.infer(source));
  return complete_shape({layout, std::move(inferred)}, *source.stream);
}

}  // namespace weir::sql_streams
