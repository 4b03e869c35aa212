#pragma once

#include <duckdb/common/types.hpp>
#include <generator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dialect/pg_catalog.hpp"
#include "sql_streams/table_names.hpp"
#include "state/store.hpp"
#include "tables/definitions.hpp"

namespace duckdb {
class ClientContext;
class ViewCatalogEntry;
}  // namespace duckdb

namespace weir::sql {

struct CatalogTable;

/// Those of views and schemas lie below this.
constexpr uint32_t first_stream_oid = uint32_t{1} << 30;

[[nodiscard]] inline uint32_t oid_of(const tables::Named& object) {
  return sql_streams::oid_of_object(object.id.value);
}
[[nodiscard]] uint32_t oid_of(tables::RelationId relation);

/// As PostgreSQL's catalog has a type.
struct ListedType {
  uint32_t oid;
  int32_t modifier;
};
[[nodiscard]] ListedType pg_type_of(const duckdb::LogicalType& type);
[[nodiscard]] ListedType pg_type_of(const rows::Type& type);
/// As `attidentity` has it.
[[nodiscard]] std::string_view identity_of(const tables::Column& column);

/// Whatever `pg_class` lists. Its id is the same in every statement.
struct NamedRelation {
  uint32_t oid = 0;
  uint32_t schema_oid = 0;
  std::string schema;
  std::string name;
  /// One of these is set, but that an index has its table too.
  catalog::StreamHandle stream;
  duckdb::ViewCatalogEntry* view = nullptr;
  const CatalogTable* builtin = nullptr;
  const tables::Table* table = nullptr;
  const tables::Index* index = nullptr;
  const tables::Sequence* sequence = nullptr;
  /// Beside its table.
  const tables::View* materialized = nullptr;

  /// As `pg_class` has it.
  [[nodiscard]] std::string kind() const;
  [[nodiscard]] bool has_defaults() const;
  /// Absent unless it is a view.
  [[nodiscard]] std::optional<std::string> view_text() const;
};

struct NamedConstraint {
  uint32_t oid = 0;
  const tables::Table* table = nullptr;
  /// One of the three is set.
  const tables::Index* index = nullptr;
  const tables::Check* check = nullptr;
  const tables::ForeignKey* foreign_key = nullptr;

  [[nodiscard]] const std::string& name() const;
  /// As `pg_constraint` has it.
  [[nodiscard]] char kind() const;
  [[nodiscard]] std::vector<size_t> columns() const;
};

struct Attribute {
  std::string name;
  ListedType type;
  bool is_required = false;
  std::optional<std::string> default_text;
  std::string_view identity;
  bool is_generated = false;
};

/// May have to infer them from the stream's records. None if it has gone since it was listed.
[[nodiscard]] std::vector<Attribute> attributes_of(duckdb::ClientContext& context,
                                                   const NamedRelation& relation);

/// All that a statement can name, found without reading any stream. Streams and their schemas are
/// looked up when they are asked for. Thread-safe, and valid until that statement ends.
class Relations {
 public:
  using Found = std::optional<NamedRelation>;

  /// The first call in a statement lists the views.
  [[nodiscard]] static std::shared_ptr<const Relations> of(duckdb::ClientContext& context);

  explicit Relations(duckdb::ClientContext& context);

  /// The catalog's own come first.
  [[nodiscard]] std::generator<std::string> schemas(sql_streams::NameRange range = {}) const;
  [[nodiscard]] bool has_schema(const std::string& name) const;
  [[nodiscard]] static uint32_t schema_oid(const std::string& name);

  /// In order of id, so the catalog's own come first.
  [[nodiscard]] const std::vector<NamedRelation>& all_but_streams() const { return others_; }
  /// In order of name.
  [[nodiscard]] std::generator<NamedRelation> streams(std::string schema,
                                                      sql_streams::NameRange range) const;

  [[nodiscard]] Found find(int64_t oid) const;
  /// Takes a name as a query would have it, with or without its schema.
  [[nodiscard]] Found find(std::string_view text) const;

  /// Whether the search path finds it by its name alone.
  [[nodiscard]] bool is_visible(const NamedRelation& relation) const;
  /// Quoted as needed, and with its schema unless it is visible.
  [[nodiscard]] std::string shortest_name(const NamedRelation& relation) const;

  [[nodiscard]] const tables::Definitions& definitions() const { return *definitions_; }
  /// Null if there are no definitions.
  [[nodiscard]] const state::Store* store() const { return store_; }
  /// In order of id.
  [[nodiscard]] const std::vector<NamedConstraint>& constraints() const { return constraints_; }
  /// These give null if there is none.
  [[nodiscard]] const NamedConstraint* find_constraint(int64_t oid) const;
  [[nodiscard]] const tables::Routine* find_routine(int64_t oid) const;
  [[nodiscard]] const tables::Trigger* find_trigger(int64_t oid) const;
  [[nodiscard]] std::vector<tables::RoutineHandle> routines_named(const WrittenName& name) const;
  [[nodiscard]] bool is_visible(const tables::Routine& routine) const;
  /// As in PostgreSQL, foreign keys count.
  [[nodiscard]] bool has_triggers(const NamedRelation& relation) const;

 private:
  void add_definitions();
  [[nodiscard]] Found find_exactly(const std::string& schema, const std::string& name) const;
  [[nodiscard]] Found find_in(const std::string& schema, const std::string& name) const;

  sql_streams::TableNames names_;
  const tables::Definitions* definitions_;
  const state::Store* store_;
  std::vector<NamedConstraint> constraints_;
  std::map<uint32_t, tables::ObjectId> ids_;
  std::vector<NamedRelation> others_;
  std::map<std::pair<std::string_view, std::string_view>, const NamedRelation*> by_name_;
  std::vector<std::string> search_path_;
};

}  // namespace weir::sql
