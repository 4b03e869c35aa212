#pragma once

#include "base/result.hpp"
#include "protobuf/model.hpp"
#include "schema/column.hpp"

namespace weir::protobuf {

/// A column, or a part of one. A box has no node: its field stands in its place.
struct Node {
  duckdb::LogicalType type;
  /// Of a column, a struct's field, or a map's key or value.
  const Field* field = nullptr;
  /// Where the values come from, inside any boxes.
  const Field* content = nullptr;
  /// A struct's fields, a list's element, or a map's key and value.
  std::vector<Node> parts;
  bool is_required = false;
  /// What it reads as if the writer has such a field and has not set it, and if it has none.
  duckdb::Value unset = duckdb::Value();
  duckdb::Value fallback = duckdb::Value();
};

/// A message as columns. One without fields has the single JSON column `value`.
struct Table {
  const Message* message = nullptr;
  /// Its parts are the columns.
  Node root;
  std::vector<schema::Column> columns;
  std::vector<duckdb::LogicalType> types;
  std::vector<schema::Schema::Spelling> spellings;
  bool is_record = true;
};

/// `message` is null for a file that has none.
[[nodiscard]] Result<Table> make_table(const Message* message, const Limits& limits);

/// The type that values of `field`, a scalar or a well-known message, have without `weir.type`.
[[nodiscard]] duckdb::LogicalType natural_type(const Field& field);

/// A type that Protobuf lacks, and the type of the field that holds it.
struct Annotation {
  /// For `weir.type`.
  ByteView name;
  duckdb::LogicalTypeId id;
  ByteView spelling;
  Type type;
  Meaning meaning = Meaning::scalar;
};
/// Null if the type needs none.
[[nodiscard]] const Annotation* annotation_for(const duckdb::LogicalType& type);

}  // namespace weir::protobuf
