#pragma once

#include <absl/container/flat_hash_set.h>

#include <duckdb/common/types.hpp>
#include <duckdb/common/types/value.hpp>

#include "schema/schema.hpp"

namespace weir::schema {

/// A field at the top of a record, as SQL sees it.
struct Column {
  /// As the schema spells it. Two may differ in case alone.
  std::string key;
  duckdb::LogicalType type;
  /// It is never NULL.
  bool is_required = false;
  /// What a record reads as whose writer had no such field. NULL if the schema gives nothing.
  duckdb::Value fallback = duckdb::Value();
  /// The keys that it had before it was renamed.
  std::vector<std::string> former_keys;
};

/// Gives keys names that differ in more than case, which is all that DuckDB tells apart. A name
/// depends only on the keys before it.
class Namer {
 public:
  /// `reserved` are in lower case.
  explicit Namer(std::span<const ByteView> reserved = {})
      : taken_(reserved.begin(), reserved.end()) {}

  [[nodiscard]] std::string name(ByteView key);

 private:
  absl::flat_hash_set<std::string> taken_;
};

/// The struct of some fields, at least one, given by key. Notes how it has named them.
[[nodiscard]] duckdb::LogicalType make_struct_type(duckdb::child_list_t<duckdb::LogicalType> fields,
                                                   std::vector<Schema::Spelling>& spellings);

}  // namespace weir::schema
