#include "sql/relations.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/planner/binder.hpp>

#include "dialect/catalog_tables.hpp"
#include "dialect/functions.hpp"
#include "dialect/lexer.hpp"
#include "dialect/pg_catalog.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::sql {
namespace {

constexpr uint32_t catalog_schema_oid = 11;
constexpr uint32_t standard_schema_oid = 13'000;
constexpr uint32_t first_builtin_view_oid = 12'000;

struct ListedRelations final : duckdb::ClientContextState {
  void QueryEnd(duckdb::ClientContext& /*context*/) override {
    const std::scoped_lock lock(mutex);
    relations.reset();
  }

  std::mutex mutex;
  std::weak_ptr<sql_streams::Statement> statement;
  std::shared_ptr<const Relations> relations;
};

std::vector<Attribute> plain_attributes(const std::vector<std::string>& names,
                                        const std::vector<duckdb::LogicalType>& types) {
  std::vector<Attribute> attributes;
  attributes.reserve(names.size());
  for (size_t index = 0; index < names.size(); ++index) {
    attributes.push_back({names[index], types[index]});
  }
  return attributes;
}

std::vector<Attribute> stream_attributes(duckdb::ClientContext& context,
                                         const NamedRelation& relation) {
  const auto entry = duckdb::Catalog::GetEntry<duckdb::TableCatalogEntry>(
      context, database_name, relation.schema, relation.name, duckdb::OnEntryNotFound::RETURN_NULL);
  if (!entry) return {};
  std::vector<Attribute> attributes;
  for (const duckdb::ColumnDefinition& column : entry->GetColumns().Logical()) {
    Attribute& attribute = attributes.emplace_back(column.Name(), column.Type());
    if (!relation.has_defaults()) continue;
    for (const auto& [name, text] : relation.stream->declaration->defaults) {
      if (name == column.Name()) attribute.default_text = text;
    }
  }
  for (const auto& constraint : entry->GetConstraints()) {
    if (constraint->type != duckdb::ConstraintType::NOT_NULL) continue;
    attributes[constraint->Cast<duckdb::NotNullConstraint>().index.index].is_required = true;
  }
  return attributes;
}

NamedRelation relation_of(const std::string& schema, sql_streams::NamedStream named) {
  return {static_cast<uint32_t>(first_stream_oid + named.stream->id.value),
          Relations::schema_oid(schema), schema, std::move(named.table), std::move(named.stream)};
}

bool is_builtin_schema(const std::string& name) {
  return name == catalog_schema || name == standard_schema;
}

}  // namespace

std::string NamedRelation::kind() const {
  return stream || (builtin != nullptr && builtin->oid != 0) ? "r" : "v";
}

bool NamedRelation::has_defaults() const {
  return stream && stream->declaration && !stream->declaration->defaults.empty();
}

std::optional<std::string> NamedRelation::view_text() const {
  if (kind() != "v") return std::nullopt;
  return view != nullptr ? view->ToSQL() : builtin->query();
}

std::vector<Attribute> attributes_of(duckdb::ClientContext& context,
                                     const NamedRelation& relation) {
  try {
    if (relation.stream) return stream_attributes(context, relation);
    if (relation.view != nullptr) {
      relation.view->BindView(context);
      const auto columns = relation.view->GetColumnInfo();
      std::vector<std::string> names = columns->names;
      const auto& aliases = relation.view->aliases;
      std::copy_n(aliases.begin(), std::min(aliases.size(), names.size()), names.begin());
      return plain_attributes(names, columns->types);
    }
    const auto definition = parse_catalog_query(relation.builtin->query());
    const duckdb::BoundStatement bound =
        duckdb::Binder::CreateBinder(context)->Bind(definition->Cast<duckdb::SQLStatement>());
    return plain_attributes(bound.names, bound.types);
  } catch (const duckdb::Exception& failure) {
    if (duckdb::ErrorData(failure).Type() != duckdb::ExceptionType::CATALOG) throw;
    return {};
  }
}

std::shared_ptr<const Relations> Relations::of(duckdb::ClientContext& context) {
  const auto listed = context.registered_state->GetOrCreate<ListedRelations>("weir_relations");
  const auto statement = sql_streams::Statement::current(context)->shared_from_this();
  const std::scoped_lock lock(listed->mutex);
  if (!listed->relations || listed->statement.lock() != statement) {
    listed->relations = std::make_shared<Relations>(context);
    listed->statement = statement;
  }
  return listed->relations;
}

Relations::Relations(duckdb::ClientContext& context)
    : names_(sql_streams::Statement::current(context)->names()),
      search_path_(published_settings(context).search_path()) {
  search_path_.emplace(search_path_.begin(), catalog_schema);
  for (uint32_t view_oid = first_builtin_view_oid; const CatalogTable& table : catalog_tables()) {
    const std::string schema(table.schema);
    others_.push_back({.oid = table.oid != 0 ? table.oid : view_oid++,
                       .schema_oid = schema_oid(schema),
                       .schema = schema,
                       .name = std::string(table.name),
                       .builtin = &table});
  }
  duckdb::Catalog& database = duckdb::Catalog::GetCatalog(context, database_name);
  for (const std::string& name : names_.schemas_with_views()) {
    auto schema = database.GetSchema(context, name, duckdb::OnEntryNotFound::RETURN_NULL);
    if (!schema) continue;
    schema->Scan(context, duckdb::CatalogType::VIEW_ENTRY, [&](duckdb::CatalogEntry& view) {
      others_.push_back({static_cast<uint32_t>(view.oid), schema_oid(name), name, view.name,
                         nullptr, &view.Cast<duckdb::ViewCatalogEntry>()});
    });
  }
  std::ranges::stable_sort(others_, {}, &NamedRelation::oid);
  for (uint32_t least = 0; NamedRelation& relation : others_) {
    // The ids of views are hashes of their names, so two can be the same.
    relation.oid = std::max(relation.oid, least);
    least = relation.oid + 1;
    by_name_[{relation.schema, relation.name}] = &relation;
  }
}

std::generator<std::string> Relations::schemas(sql_streams::NameRange range) const {
  co_yield std::string(standard_schema);
  co_yield std::string(catalog_schema);
  for (std::string name : names_.walk_schemas(std::move(range))) {
    if (!is_builtin_schema(name)) co_yield std::move(name);
  }
}

bool Relations::has_schema(const std::string& name) const {
  return is_builtin_schema(name) || names_.find_schema(name) == name;
}

uint32_t Relations::schema_oid(const std::string& name) {
  if (name == catalog_schema) return catalog_schema_oid;
  return name == standard_schema ? standard_schema_oid : sql_streams::oid_of_schema(name);
}

std::generator<NamedRelation> Relations::streams(std::string schema,
                                                 sql_streams::NameRange range) const {
  for (sql_streams::NamedStream named : names_.walk_tables(schema, std::move(range)))
    co_yield relation_of(schema, std::move(named));
}

auto Relations::find(int64_t oid) const -> Found {
  if (oid >= first_stream_oid && oid <= UINT32_MAX) {
    auto place = names_.place_of(static_cast<uint32_t>(oid - first_stream_oid));
    return place ? Found(relation_of(place->first, std::move(place->second))) : std::nullopt;
  }
  const auto found = std::ranges::lower_bound(others_, oid, {}, &NamedRelation::oid);
  return found != others_.end() && found->oid == oid ? Found(*found) : std::nullopt;
}

auto Relations::find(std::string_view text) const -> Found {
  const std::optional<WrittenName> written = read_relation_name(text);
  if (!written) return std::nullopt;
  if (written->schema) return find_in(*written->schema, written->name);
  for (const std::string& schema : search_path_) {
    if (Found found = find_in(schema, written->name)) return found;
  }
  return std::nullopt;
}

auto Relations::find_exactly(const std::string& schema, const std::string& name) const -> Found {
  if (const auto other = by_name_.find({schema, name}); other != by_name_.end())
    return *other->second;
  streams::StreamHandle stream = names_.listed_as(schema, name);
  return stream ? Found(relation_of(schema, {name, std::move(stream)})) : std::nullopt;
}

/// As in a query: the exact case, or else the only name that differs in case alone.
auto Relations::find_in(const std::string& schema, const std::string& name) const -> Found {
  if (Found exact = find_exactly(schema, name)) return exact;
  std::vector<NamedRelation> alike;
  std::ranges::copy_if(others_, std::back_inserter(alike), [&](const NamedRelation& relation) {
    return equal_ignoring_case(relation.name, name) && equal_ignoring_case(relation.schema, schema);
  });
  for (const std::string& home : names_.schemas_like(schema)) {
    for (sql_streams::NamedStream& named : names_.tables_like(home, name))
      alike.push_back(relation_of(home, std::move(named)));
  }
  return alike.size() == 1 ? Found(alike.front()) : std::nullopt;
}

bool Relations::is_visible(const NamedRelation& relation) const {
  const auto home = std::ranges::find_if(search_path_, [&](const std::string& schema) {
    return schema == relation.schema || find_exactly(schema, relation.name);
  });
  return home != search_path_.end() && *home == relation.schema;
}

}  // namespace weir::sql
