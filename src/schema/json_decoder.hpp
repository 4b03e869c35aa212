#pragma once

#include <duckdb/common/types.hpp>

#include "base/limits.hpp"
#include "schema/schema.hpp"

namespace weir::schema {

/// A place in JSON values, and the type that it is read as.
struct JsonColumn {
  std::string key;
  std::string name;
  duckdb::LogicalType type;
  /// A struct's fields, a list's element or a map's value.
  std::vector<JsonColumn> parts;
};

struct JsonLayout {
  std::vector<JsonColumn> columns;
  /// Unless a key may come twice, reading a record ends at the last wanted column.
  bool repeats_keys = false;
  Limits limits;
};

std::unique_ptr<Decoder> make_json_decoder(const JsonLayout& layout, std::span<const Wanted> wanted,
                                           size_t max_list_bytes);

}  // namespace weir::schema
