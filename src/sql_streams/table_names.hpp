#pragma once

#include <functional>
#include <generator>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "streams/streams.hpp"

namespace weir::tables {
struct Table;
}

namespace weir::sql_streams {

class TableAccess;

struct NamedStream {
  std::string table;
  streams::StreamHandle stream;
};

struct NamedView {
  std::string table;
  streams::ObjectHandle view;
};

/// Both ends are included.
struct NameRange {
  std::string least;
  std::optional<std::string> greatest;

  [[nodiscard]] bool ends_before(std::string_view name) const {
    return greatest && *greatest < name;
  }
};

/// What a new stream or view of this schema and table is called in the catalog.
[[nodiscard]] std::string full_name(const std::string& schema, const std::string& table);

/// The same in every statement, and clear of DuckDB's ids and those of tables.
[[nodiscard]] uint32_t oid_of_schema(std::string_view name);

/// For a table, an index, a sequence, a routine or a trigger, from its id. It is clear of DuckDB's
/// ids and those of views, schemas and streams.
[[nodiscard]] constexpr uint32_t oid_of_object(uint64_t id) {
  constexpr uint32_t first = uint32_t{1} << 27;
  return first + static_cast<uint32_t>(id % first);
}

/// Gives the stream that has this name in Kafka, or null.
using StreamFinder = std::function<streams::StreamHandle(const std::string&)>;

/// The stream whose schema and table are spelled exactly so, or null.
[[nodiscard]] streams::StreamHandle find_exactly(const StreamFinder& find,
                                                 const std::string& schema,
                                                 const std::string& table);

/// Maps streams and views to schemas and tables, as one caller sees them. A look-up prefers the
/// exact case, and otherwise takes the only name that differs in case alone.
class TableNames {
 public:
  /// With `access` it also knows of tables, and of the schemas that hold only what they define.
  TableNames(const streams::Streams& streams, const Caller& caller, TableAccess* access = nullptr)
      : streams_(streams), caller_(caller), access_(access) {}

  [[nodiscard]] std::set<std::string> schemas() const;
  /// In order of their tables' names, which is also what the page goes by.
  [[nodiscard]] std::vector<NamedStream> tables(const std::string& schema,
                                                streams::Page page = {}) const;
  /// These are in order, look no further than they are read, and may outlive this object.
  [[nodiscard]] std::generator<std::string> walk_schemas(NameRange range = {}) const;
  [[nodiscard]] std::generator<NamedStream> walk_tables(std::string schema,
                                                        NameRange range = {}) const;

  /// These give every name that is the same but for case.
  [[nodiscard]] std::set<std::string> schemas_like(const std::string& name) const;
  [[nodiscard]] std::vector<NamedStream> tables_like(const std::string& schema,
                                                     const std::string& name) const;
  /// The stream that is listed under just this name, or null.
  [[nodiscard]] streams::StreamHandle listed_as(const std::string& schema,
                                                const std::string& name) const;
  /// The schema and table of the stream whose id has these low 32 bits.
  [[nodiscard]] std::optional<std::pair<std::string, NamedStream>> place_of(
      uint32_t short_id) const;

  [[nodiscard]] std::optional<std::string> find_schema(const std::string& name) const;
  [[nodiscard]] std::optional<NamedStream> find_table(const std::string& schema,
                                                      const std::string& name) const;
  /// A table or a window, which hides a stream of its name. Null if there is none.
  [[nodiscard]] std::shared_ptr<const tables::Table> find_keyed(const std::string& schema,
                                                                const std::string& name) const;

  [[nodiscard]] std::set<std::string> schemas_with_views() const;
  [[nodiscard]] std::vector<NamedView> views(const std::string& schema) const;
  [[nodiscard]] std::optional<NamedView> find_view(const std::string& schema,
                                                   const std::string& name) const;

 private:
  [[nodiscard]] StreamFinder finder() const;
  [[nodiscard]] bool has_streams(const std::string& schema) const;
  /// Those that exist whether or not they have streams.
  [[nodiscard]] std::set<std::string> standing_schemas() const;

  const streams::Streams& streams_;
  Caller caller_;
  TableAccess* access_;
};

}  // namespace weir::sql_streams
