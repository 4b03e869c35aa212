#include "json_schema/plain.hpp"

#include "json_schema/decoder.hpp"
#include "json_schema/encoder.hpp"

namespace weir::json_schema {

std::unique_ptr<schema::PayloadEncoder> make_object_encoder(
    std::span<const schema::Column> columns) {
  std::vector<Field> fields;
  for (const schema::Column& column : columns) {
    fields.push_back(field_of(column.key, column.type));
  }
  return make_row_encoder(row_of(std::move(fields)), true, Limits().max_nesting);
}

std::unique_ptr<schema::PayloadDecoder> make_object_decoder(std::span<const schema::Column> columns,
                                                            std::span<const schema::Wanted> wanted,
                                                            const schema::DecodeOptions& options,
                                                            const Limits& limits) {
  std::vector<Field> fields;
  for (const schema::Column& column : columns) fields.push_back(field_of(column));
  Field row = row_of(std::move(fields));
  row.is_closed = true;
  return make_row_decoder(row, {.max_nesting = limits.max_nesting}, wanted, options);
}

}  // namespace weir::json_schema
