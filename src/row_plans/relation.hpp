#pragma once

#include "row_plans/machine.hpp"

namespace weir::sql {
struct StreamTarget;
}

namespace weir::row_plans {

/// A table, a window or a stream, as statements write it and triggers see its rows.
struct Relation {
  tables::RelationId id;
  std::string schema;
  std::string name;
  /// A table's end with its hidden key, if it has one. A stream's leave out its system columns.
  std::vector<tables::Column> columns;
  size_t visible_count = 0;
  /// Just one of these is set.
  tables::TableHandle table;
  streams::StreamHandle stream;
  /// For a stream: each column's name in its records.
  std::vector<std::string> keys;
  /// Its columns are not those of a schema.
  bool is_inferred = false;
  /// For a stream: how to write it.
  std::shared_ptr<const sql::StreamTarget> target;
};

/// An empty `schema` is looked for along the scope's path. It raises 42P01 if there is none, and
/// 42809 for a view. The machine's generation follows what it finds. A stream that is among
/// `Definitions::inferred_columns` has those columns.
[[nodiscard]] Relation find_relation(Machine& machine, const std::string& schema,
                                     const std::string& name, const Scope& scope);
[[nodiscard]] Relation find_relation(Machine& machine, tables::RelationId id);

}  // namespace weir::row_plans
