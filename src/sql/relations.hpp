#pragma once

#include <duckdb/common/types.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/stream.hpp"

namespace duckdb {
class ClientContext;
class ViewCatalogEntry;
}  // namespace duckdb

namespace weir::sql {

struct CatalogTable;

/// A stream, a view or one of the catalog's own tables. Its id is the same in every statement.
struct NamedRelation {
  uint32_t oid = 0;
  uint32_t schema_oid = 0;
  std::string schema;
  std::string name;
  /// One of the three is set.
  catalog::StreamHandle stream;
  duckdb::ViewCatalogEntry* view = nullptr;
  const CatalogTable* builtin = nullptr;

  /// As `pg_class` has it.
  [[nodiscard]] std::string kind() const;
  [[nodiscard]] bool has_defaults() const;
  /// Absent unless it is a view.
  [[nodiscard]] std::optional<std::string> view_text() const;
};

struct Attribute {
  std::string name;
  duckdb::LogicalType type;
  bool is_required = false;
  std::optional<std::string> default_text;
};

/// May have to infer them from the stream's records. None if it has gone since it was listed.
[[nodiscard]] std::vector<Attribute> attributes_of(duckdb::ClientContext& context,
                                                   const NamedRelation& relation);

/// All that a statement can name, listed without reading any stream. Immutable, and valid until
/// that statement ends.
class Relations {
 public:
  /// The first call in a statement makes the list. Thread-safe.
  [[nodiscard]] static std::shared_ptr<const Relations> of(duckdb::ClientContext& context);

  explicit Relations(duckdb::ClientContext& context);

  /// The id of each.
  [[nodiscard]] const std::map<std::string, uint32_t>& schemas() const { return schemas_; }
  /// In order of id, so the catalog's own come first.
  [[nodiscard]] const std::vector<NamedRelation>& all() const { return all_; }

  /// These give null if there is none.
  [[nodiscard]] const NamedRelation* find(int64_t oid) const;
  /// Takes a name as a query would have it, with or without its schema.
  [[nodiscard]] const NamedRelation* find(std::string_view written) const;

  /// Whether the search path finds it by its name alone.
  [[nodiscard]] bool is_visible(const NamedRelation& relation) const;

 private:
  [[nodiscard]] const NamedRelation* find_in(const std::string& schema,
                                             const std::string& name) const;

  std::map<std::string, uint32_t> schemas_;
  std::vector<NamedRelation> all_;
  std::map<std::pair<std::string_view, std::string_view>, const NamedRelation*> by_name_;
  std::vector<std::string> search_path_;
};

}  // namespace weir::sql
