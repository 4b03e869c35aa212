#include "schema/json_schema.hpp"

#include "schema/column.hpp"
#include "schema/json_decoder.hpp"

namespace weir::schema {
namespace {

using duckdb::LogicalType;

constexpr int decimal_digits = 38;

LogicalType number_type(const json::NumberRange& range) {
  if (!range.fractional && !range.beyond_bigint) return LogicalType::BIGINT;
  if (range.fractional && !range.beyond_double) return LogicalType::DOUBLE;
  if (range.whole_digits + range.scale > decimal_digits) return LogicalType::JSON();
  if (!range.fractional) return LogicalType::HUGEINT;
  return LogicalType::DECIMAL(decimal_digits, range.scale);
}

LogicalType scalar_type(const Shape& shape) {
  if (shape.has(Kind::boolean)) return LogicalType::BOOLEAN;
  if (shape.has(Kind::number)) return number_type(shape.numbers);
  switch (shape.kinds & string_kinds) {
    case set_of(Kind::date):
      return LogicalType::DATE;
    case set_of(Kind::time):
      return LogicalType::TIME;
    case set_of(Kind::timestamp):
    case set_of(Kind::timestamp, Kind::date):
      return LogicalType::TIMESTAMP;
    case set_of(Kind::timestamp_with_zone):
      return LogicalType::TIMESTAMP_TZ;
    default:
      return LogicalType::VARCHAR;
  }
}

class JsonSchema final : public Schema {
 public:
  JsonSchema(const Summary& summary, const Limits& limits, std::span<const ByteView> reserved)
      : layout_{describe_fields(summary.root, reserved), summary.repeats_keys, limits} {}

  size_t column_count() const override { return layout_.columns.size(); }
  const std::string& column_name(size_t index) const override {
    return layout_.columns[index].name;
  }
  const LogicalType& column_type(size_t index) const override {
    return layout_.columns[index].type;
  }
  std::span<const Spelling> spellings() const override { return spellings_; }

  std::unique_ptr<Decoder> make_decoder(std::span<const Wanted> columns,
                                        size_t max_list_bytes) const override {
    return make_json_decoder(layout_, columns, max_list_bytes);
  }

 private:
  std::vector<JsonColumn> describe_fields(const Shape& object, std::span<const ByteView> reserved) {
    Namer namer(reserved);
    std::vector<JsonColumn> columns;
    for (const Field* field : ordered_fields(object)) {
      JsonColumn& column = columns.emplace_back(describe(field->shape));
      // The type of a bare NULL fits whatever a query expects the field to hold one day.
      if (field->shape.kinds == set_of(Kind::null) && !field->shape.opaque)
        column.type = LogicalType::SQLNULL;
      column.key = field->key;
      column.name = namer.name(field->key);
      spellings_.push_back({column.key, column.name, !field->shape.fields.empty()});
    }
    return columns;
  }

  JsonColumn describe(const Shape& shape) {
    JsonColumn column;
    if (shape.opaque) {
      column.type = LogicalType::JSON();
    } else if (!shape.fields.empty()) {
      column.parts = describe_fields(shape, {});
      duckdb::child_list_t<LogicalType> fields;
      for (const JsonColumn& field : column.parts) fields.emplace_back(field.name, field.type);
      column.type = LogicalType::STRUCT(std::move(fields));
    } else if (shape.has(Kind::array) || shape.has(Kind::object)) {
      // A struct needs a field, so an object that has always been empty is a map.
      column.parts.push_back(shape.element.empty() ? describe({}) : describe(shape.element[0]));
      const LogicalType& inner = column.parts.front().type;
      column.type = shape.has(Kind::array) ? LogicalType::LIST(inner)
                                           : LogicalType::MAP(LogicalType::VARCHAR, inner);
    } else {
      column.type = scalar_type(shape);
    }
    return column;
  }

  std::vector<Spelling> spellings_;
  JsonLayout layout_;
};

}  // namespace

std::shared_ptr<const Schema> make_json_schema(const Summary& summary, const Limits& limits,
                                               std::span<const ByteView> reserved) {
  return std::make_shared<JsonSchema>(summary, limits, reserved);
}

}  // namespace weir::schema
