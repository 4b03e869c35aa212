#pragma once

#include <duckdb/common/types.hpp>
#include <generator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql_streams/table_names.hpp"

namespace duckdb {
class ClientContext;
class ViewCatalogEntry;
}  // namespace duckdb

namespace weir::sql {

struct CatalogTable;

/// Those of views and schemas lie below this.
constexpr uint32_t first_stream_oid = uint32_t{1} << 30;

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

 private:
  [[nodiscard]] Found find_exactly(const std::string& schema, const std::string& name) const;
  [[nodiscard]] Found find_in(const std::string& schema, const std::string& name) const;

  sql_streams::TableNames names_;
  std::vector<NamedRelation> others_;
  std::map<std::pair<std::string_view, std::string_view>, const NamedRelation*> by_name_;
  std::vector<std::string> search_path_;
};

}  // namespace weir::sql
