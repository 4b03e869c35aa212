#include "sql/relations.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/planner/binder.hpp>

#include "dialect/catalog_tables.hpp"
#include "dialect/conversion.hpp"
#include "dialect/functions.hpp"
#include "dialect/lexer.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/pg_types.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::sql {
namespace {

constexpr uint32_t catalog_schema_oid = 11;
constexpr uint32_t standard_schema_oid = 13'000;
constexpr uint32_t first_builtin_view_oid = 12'000;
/// They end where those of `oid_of_object` begin, with room for the ones that clash to move up.
constexpr uint32_t first_constraint_oid = uint32_t{1} << 26;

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
    attributes.push_back({names[index], pg_type_of(types[index])});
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
    Attribute& attribute = attributes.emplace_back(column.Name(), pg_type_of(column.Type()));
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

std::vector<Attribute> table_attributes(const tables::Table& table) {
  std::vector<Attribute> attributes;
  for (const tables::Column& column : std::span(table.columns).first(table.visible_count())) {
    Attribute& attribute =
        attributes.emplace_back(column.name, pg_type_of(column.type), column.is_not_null);
    attribute.identity = identity_of(column);
    attribute.is_generated = column.generation == tables::Column::Generation::stored;
    if (attribute.identity.empty() && !column.default_expression.empty()) {
      attribute.default_text = column.default_expression;
    }
  }
  return attributes;
}

std::vector<Attribute> index_attributes(const tables::Table& table, const tables::Index& index) {
  std::vector<Attribute> attributes;
  for (const tables::Index::Part& part : index.parts) {
    if (part.column) {
      attributes.push_back(
          {table.columns[*part.column].name, pg_type_of(table.columns[*part.column].type)});
    } else {
      // The type of an expression is not kept.
      attributes.push_back({"expr", pg_type_of(duckdb::LogicalType(duckdb::LogicalType::VARCHAR))});
    }
  }
  return attributes;
}

/// The ids of views and constraints are hashes of their names, so two can be the same.
template <typename Object>
void sort_and_part_ids(std::vector<Object>& objects) {
  std::ranges::stable_sort(objects, {}, &Object::oid);
  for (uint32_t least = 0; Object& object : objects) {
    object.oid = std::max(object.oid, least);
    least = object.oid + 1;
  }
}

template <typename Handle>
auto* object_with(const std::map<tables::ObjectId, Handle>& objects,
                  const std::map<uint32_t, tables::ObjectId>& ids, int64_t oid) {
  const auto id = std::in_range<uint32_t>(oid) ? ids.find(static_cast<uint32_t>(oid)) : ids.end();
  const auto found = id == ids.end() ? objects.end() : objects.find(id->second);
  return found == objects.end() ? nullptr : found->second.get();
}

const tables::Definitions& definitions_of(const sql_streams::Statement& statement) {
  static const tables::Definitions none;
  return statement.access() == nullptr ? none : statement.access()->definitions();
}

NamedRelation relation_of(const std::string& schema, sql_streams::NamedStream named) {
  return {static_cast<uint32_t>(first_stream_oid + named.stream->id.value),
          Relations::schema_oid(schema), schema, std::move(named.table), std::move(named.stream)};
}

bool is_builtin_schema(const std::string& name) {
  return name == catalog_schema || name == standard_schema;
}

}  // namespace

uint32_t oid_of(tables::RelationId relation) {
  return relation.is_stream ? static_cast<uint32_t>(first_stream_oid + relation.value)
                            : sql_streams::oid_of_object(relation.value);
}

ListedType pg_type_of(const duckdb::LogicalType& type) {
  return {oid_of(client_type(type)), type_modifier(type)};
}

ListedType pg_type_of(const rows::Type& type) {
  const std::optional<uint32_t> oid = find_type_oid(type.name);
  if (!oid) return pg_type_of(type.logical);
  const size_t bracket = type.name.find('(');
  if (bracket == std::string::npos) return {*oid, -1};
  if (!type.name.starts_with("character")) return {*oid, type_modifier(type.logical)};
  return {*oid, std::stoi(type.name.substr(bracket + 1)) + modifier_base};
}

std::string_view identity_of(const tables::Column& column) {
  using enum tables::Column::Generation;
  return column.generation == identity_always       ? "a"
         : column.generation == identity_by_default ? "d"
                                                    : "";
}

const std::string& NamedConstraint::name() const {
  return index != nullptr ? index->name : check != nullptr ? check->name : foreign_key->name;
}

char NamedConstraint::kind() const {
  if (index == nullptr) return check != nullptr ? 'c' : 'f';
  return index == table->indexes.data() ? 'p' : 'u';
}

std::vector<size_t> NamedConstraint::columns() const {
  if (foreign_key != nullptr) return foreign_key->columns;
  std::vector<size_t> places;
  if (index != nullptr) {
    for (const tables::Index::Part& part : index->parts) places.push_back(part.column.value());
    return places;
  }
  Lexer tokens(check->expression);
  for (Token token = tokens.next(); token.kind != Token::Kind::end; token = tokens.next()) {
    if (token.kind > Token::Kind::quoted_name) continue;
    const size_t place = std::ranges::find(table->columns, token.value(), &tables::Column::name) -
                         table->columns.begin();
    if (place < table->columns.size() && !std::ranges::contains(places, place))
      places.push_back(place);
  }
  return places;
}

std::string NamedRelation::kind() const {
  if (index != nullptr) return "i";
  if (sequence != nullptr) return "S";
  if (materialized != nullptr) return "m";
  return stream || table != nullptr || (builtin != nullptr && builtin->oid != 0) ? "r" : "v";
}

bool NamedRelation::has_defaults() const {
  if (table != nullptr) return index == nullptr;
  return stream && stream->declaration && !stream->declaration->defaults.empty();
}

std::optional<std::string> NamedRelation::view_text() const {
  if (materialized != nullptr) return materialized->query;
  if (kind() != "v") return std::nullopt;
  return view != nullptr ? view->ToSQL() : builtin->query();
}

std::vector<Attribute> attributes_of(duckdb::ClientContext& context,
                                     const NamedRelation& relation) {
  if (relation.sequence != nullptr) return {};
  if (relation.index != nullptr) return index_attributes(*relation.table, *relation.index);
  if (relation.table != nullptr) return table_attributes(*relation.table);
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
      definitions_(&definitions_of(*sql_streams::Statement::current(context))),
      store_(sql_streams::Statement::current(context)->store),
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
  add_definitions();
  sort_and_part_ids(others_);
  sort_and_part_ids(constraints_);
  for (const NamedRelation& relation : others_)
    by_name_[{relation.schema, relation.name}] = &relation;
}

void Relations::add_definitions() {
  const auto add = [&](uint32_t oid, const std::string& schema, const std::string& name) -> auto& {
    return others_.emplace_back(oid, schema_oid(schema), schema, name);
  };
  for (const auto& [id, table] : definitions_->tables) {
    NamedRelation& own = add(oid_of(*table), table->schema, table->name);
    own.table = table.get();
    if (table->is_view) own.materialized = definitions_->views.at(id).get();
    const auto add_constraint = [&](const std::string& name) -> auto& {
      const uint32_t hash = crc32c(name, crc32c(std::to_string(id.value)));
      return constraints_.emplace_back(first_constraint_oid + hash % (first_constraint_oid / 2),
                                       table.get());
    };
    for (const tables::Index& index :
         std::span(table->indexes).subspan(table->has_hidden_key ? 1 : 0)) {
      NamedRelation& named =
          add(sql_streams::oid_of_object(index.id.value), table->schema, index.name);
      named.table = table.get();
      named.index = &index;
      if (index.is_constraint) add_constraint(index.name).index = &index;
    }
    for (const tables::Check& check : table->checks) add_constraint(check.name).check = &check;
    for (const auto& key : table->foreign_keys) add_constraint(key.name).foreign_key = &key;
  }
  for (const auto& [id, sequence] : definitions_->sequences) {
    add(oid_of(*sequence), sequence->schema, sequence->name).sequence = sequence.get();
  }
  for (const auto& [id, routine] : definitions_->routines) ids_[oid_of(*routine)] = id;
  for (const auto& [id, trigger] : definitions_->triggers) ids_[oid_of(*trigger)] = id;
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
  for (sql_streams::NamedStream named : names_.walk_tables(schema, std::move(range))) {
    if (!names_.find_keyed(schema, named.table)) co_yield relation_of(schema, std::move(named));
  }
}

auto Relations::find(int64_t oid) const -> Found {
  if (oid >= first_stream_oid && oid <= UINT32_MAX) {
    auto place = names_.place_of(static_cast<uint32_t>(oid - first_stream_oid));
    if (!place || names_.find_keyed(place->first, place->second.table)) return std::nullopt;
    return relation_of(place->first, std::move(place->second));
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
    for (sql_streams::NamedStream& named : names_.tables_like(home, name)) {
      if (!names_.find_keyed(home, named.table))
        alike.push_back(relation_of(home, std::move(named)));
    }
  }
  return alike.size() == 1 ? Found(alike.front()) : std::nullopt;
}

bool Relations::is_visible(const NamedRelation& relation) const {
  const auto home = std::ranges::find_if(search_path_, [&](const std::string& schema) {
    return schema == relation.schema || find_exactly(schema, relation.name);
  });
  return home != search_path_.end() && *home == relation.schema;
}

std::string Relations::shortest_name(const NamedRelation& relation) const {
  return (is_visible(relation) ? "" : quote_identifier(relation.schema) + ".") +
         quote_identifier(relation.name);
}

const NamedConstraint* Relations::find_constraint(int64_t oid) const {
  const auto found = std::ranges::lower_bound(constraints_, oid, {}, &NamedConstraint::oid);
  return found != constraints_.end() && found->oid == oid ? &*found : nullptr;
}

const tables::Routine* Relations::find_routine(int64_t oid) const {
  return object_with(definitions_->routines, ids_, oid);
}

const tables::Trigger* Relations::find_trigger(int64_t oid) const {
  return object_with(definitions_->triggers, ids_, oid);
}

std::vector<tables::RoutineHandle> Relations::routines_named(const WrittenName& name) const {
  return sql_streams::routines_named(
      *definitions_, name.schema ? std::vector{*name.schema} : search_path_, name.name);
}

bool Relations::is_visible(const tables::Routine& routine) const {
  return std::ranges::contains(routines_named({std::nullopt, routine.name}), routine.id,
                               &tables::Routine::id);
}

bool Relations::has_triggers(const NamedRelation& relation) const {
  if (relation.stream) return !definitions_->triggers_on({true, relation.stream->id.value}).empty();
  const tables::Table* const table = relation.table;
  return table != nullptr && relation.index == nullptr &&
         !(table->foreign_keys.empty() && definitions_->children_of(table->id).empty() &&
           definitions_->triggers_on(table->relation()).empty());
}

}  // namespace weir::sql
