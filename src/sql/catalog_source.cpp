#include <deque>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/planner/expression.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "dialect/conversion.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/pg_types.hpp"
#include "dialect/psql_patterns.hpp"
#include "dialect/settings.hpp"
#include "dialect/system_catalog.hpp"
#include "sql/catalog_objects.hpp"
#include "sql_streams/pushed_filters.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::Value;
using sql_streams::PushedFilters;

using CatalogRows = std::deque<CatalogRow>;

enum class Listed { schemas, relations, columns, types, settings, objects };
constexpr std::string_view listed_names[] = {"schemas", "relations", "columns", "types",
                                             "settings"};

/// The first columns of `columns` are those of `relations`.
constexpr size_t relation_width = 11;
enum RelationColumn {
  oid_place,
  schema_oid_place,
  schema_place,
  name_place,
  kind_place,
  builtin_place,
  defaults_place
};
constexpr size_t name_place_of_schemas = 1;

Heading heading_of(Listed listed) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType flag = LogicalType::BOOLEAN;
  const LogicalType small = LogicalType::SMALLINT;
  // clang-format off
  switch (listed) {
    case Listed::schemas: return {{"oid", oid_type()}, {"name", text}};
    case Listed::settings: return {{"name", text}, {"initial", text}};
    case Listed::types:
      return {{"oid", oid_type()}, {"name", text}, {"bytes", small}, {"category", character_type()},
              {"element_oid", oid_type()}, {"array_oid", oid_type()}, {"is_text", flag}};
    default: break;
  }
  Heading heading{{"oid", oid_type()}, {"schema_oid", oid_type()}, {"schema_name", text},
                  {"name", text}, {"kind", character_type()}, {"is_builtin", flag},
                  {"has_defaults", flag}, {"is_keyed", flag}, {"has_indexes", flag},
                  {"has_triggers", flag}, {"check_count", small}, {"column_name", text}, {"place", small},
                  {"type_oid", oid_type()}, {"type_name", text}, {"type_bytes", small},
                  {"modifier", LogicalType::INTEGER}, {"is_array", flag}, {"is_text", flag},
                  {"is_required", flag}, {"default_text", text},
                  {"identity_kind", character_type()}, {"is_generated", flag}};
  // clang-format on
  if (listed == Listed::relations) heading.resize(relation_width);
  return heading;
}

std::string array_name(const PgType& type) { return "_" + std::string(type.name); }

CatalogRow relation_row(const Relations& relations, const NamedRelation& relation) {
  const tables::Table* const table = relation.index == nullptr ? relation.table : nullptr;
  return {
      Value::BIGINT(relation.oid),
      Value::BIGINT(relation.schema_oid),
      Value(relation.schema),
      Value(relation.name),
      Value(relation.kind()),
      Value::BOOLEAN(relation.builtin != nullptr),
      Value::BOOLEAN(relation.has_defaults()),
      Value::BOOLEAN(table != nullptr),
      Value::BOOLEAN(table != nullptr && table->indexes.size() > (table->has_hidden_key ? 1U : 0U)),
      Value::BOOLEAN(relations.has_triggers(relation)),
      Value::SMALLINT(static_cast<int16_t>(table != nullptr ? table->checks.size() : 0))};
}

CatalogRows column_rows(ClientContext& context, const NamedRelation& relation) {
  CatalogRows rows;
  const CatalogRow shared = relation_row(*Relations::of(context), relation);
  for (const Attribute& attribute : attributes_of(context, relation)) {
    const PgType& element = *find_pg_type(attribute.type.oid);
    const bool is_list = element.oid != attribute.type.oid;
    CatalogRow& row = rows.emplace_back(shared);
    row.insert(row.end(),
               {Value(attribute.name), Value::SMALLINT(static_cast<int16_t>(rows.size())),
                Value::BIGINT(attribute.type.oid),
                Value(is_list ? array_name(element) : std::string(element.name)),
                Value::SMALLINT(is_list ? int16_t{-1} : element.bytes),
                Value::INTEGER(attribute.type.modifier), Value::BOOLEAN(is_list),
                Value::BOOLEAN(element.category == 'S'), Value::BOOLEAN(attribute.is_required),
                attribute.default_text ? Value(*attribute.default_text) : Value(),
                Value(std::string(attribute.identity)), Value::BOOLEAN(attribute.is_generated)});
  }
  return rows;
}

CatalogRows fixed_rows(Listed listed) {
  CatalogRows rows;
  if (listed == Listed::types) {
    for (const PgType& type : pg_types()) {
      const Value none = Value::BIGINT(0);
      const Value is_text = Value::BOOLEAN(type.category == 'S');
      rows.push_back({Value::BIGINT(type.oid), Value(std::string(type.name)),
                      Value::SMALLINT(type.bytes), Value(std::string(1, type.category)), none,
                      Value::BIGINT(type.array_oid), is_text});
      if (type.array_oid == 0) continue;
      rows.push_back({Value::BIGINT(type.array_oid), Value(array_name(type)), Value::SMALLINT(-1),
                      Value("A"), Value::BIGINT(type.oid), none, is_text});
    }
  } else {
    for (size_t setting = 0; setting < Settings::count(); ++setting) {
      rows.push_back({Value(std::string(Settings::name(setting))), Value(Settings()[setting])});
    }
  }
  return rows;
}

sql_streams::NameRange range_of(const sql_streams::Allowed<std::string>& names) {
  if (!names.choices || names.choices->empty()) return {names.least.value_or(""), names.greatest};
  return {*names.choices->begin(), *names.choices->rbegin()};
}

/// The ids of streams that may be wanted, if they are few.
std::optional<std::set<int64_t>> few_stream_oids(const sql_streams::Allowed<int64_t>& oids) {
  constexpr int64_t most = 10'000;
  if (oids.choices)
    return std::set(oids.choices->lower_bound(first_stream_oid), oids.choices->end());
  const int64_t least = std::max<int64_t>(oids.least.value_or(0), first_stream_oid);
  if (!oids.greatest || (*oids.greatest > least && *oids.greatest - least > most))
    return std::nullopt;
  std::set<int64_t> few;
  for (int64_t oid = *oids.greatest; oid >= least; --oid) few.insert(oid);
  return few;
}

/// Leaves out most of those that the filters would, and looks at few of them.
std::generator<NamedRelation> wanted_streams(const Relations& relations,
                                             const PushedFilters& wanted) {
  if (!wanted.allowed<std::string>(kind_place).admits("r") ||
      !wanted.allowed<int64_t>(builtin_place).admits(0)) {
    co_return;
  }
  if (const auto oids = few_stream_oids(wanted.allowed<int64_t>(oid_place))) {
    for (const int64_t oid : *oids) {
      if (Relations::Found found = relations.find(oid)) co_yield std::move(*found);
    }
    co_return;
  }
  const auto schema_oids = wanted.allowed<int64_t>(schema_oid_place);
  const auto schemas = wanted.allowed<std::string>(schema_place);
  const auto names = wanted.allowed<std::string>(name_place);
  const auto defaults = wanted.allowed<int64_t>(defaults_place);
  for (const std::string& schema : relations.schemas(range_of(schemas))) {
    if (!schemas.admits(schema) || !schema_oids.admits(Relations::schema_oid(schema))) continue;
    for (NamedRelation relation : relations.streams(schema, range_of(names))) {
      if (names.admits(relation.name) && defaults.admits(relation.has_defaults() ? 1 : 0))
        co_yield std::move(relation);
    }
  }
}

struct ListingPlan final : duckdb::TableFunctionData {
  [[nodiscard]] Heading heading() const {
    return listed == Listed::objects ? objects->heading : heading_of(listed);
  }

  Listed listed = Listed::objects;
  const ObjectList* objects = nullptr;
};

std::generator<CatalogRow> first_rows(const PushedFilters& wanted, const ListingPlan& plan) {
  const Listed listed = plan.listed;
  if (listed == Listed::types || listed == Listed::settings) {
    for (CatalogRow& row : fixed_rows(listed)) co_yield std::move(row);
    co_return;
  }
  const auto relations = Relations::of(wanted.context());
  if (listed == Listed::objects) {
    for (CatalogRow row : plan.objects->rows(*relations)) co_yield std::move(row);
    co_return;
  }
  if (listed == Listed::schemas) {
    const auto oids = wanted.allowed<int64_t>(oid_place);
    for (const std::string& name :
         relations->schemas(range_of(wanted.allowed<std::string>(name_place_of_schemas)))) {
      const uint32_t oid = Relations::schema_oid(name);
      if (!oids.admits(oid)) continue;
      CatalogRow row{Value::BIGINT(oid), Value(name)};
      co_yield std::move(row);
    }
    co_return;
  }
  for (const NamedRelation& other : relations->all_but_streams())
    co_yield relation_row(*relations, other);
  for (const NamedRelation& stream : wanted_streams(*relations, wanted))
    co_yield relation_row(*relations, stream);
}

/// Applies the filters that DuckDB pushes down, those from the other side of a join too. The ones
/// about relations come first, so that only the streams which a query asks about are inferred.
class Listing final : public duckdb::GlobalTableFunctionState {
 public:
  Listing(ClientContext& context, const duckdb::TableFunctionInitInput& input)
      : plan_(input.bind_data->Cast<ListingPlan>()), wanted_(context, input, types_of(plan_)) {}

  /// Lists a chunk, and describes a relation, at a time, as the query may want no more.
  void next(duckdb::DataChunk& output) {
    while (ready_.empty() && !(undescribed_.empty() && next_ == rows_.end())) {
      if (wanted_.context().IsInterrupted()) throw duckdb::InterruptException();
      if (undescribed_.empty()) {
        list_more();
      } else {
        describe_next();
      }
    }
    const auto count = static_cast<ptrdiff_t>(fill(output, ready_));
    ready_.erase(ready_.begin(), ready_.begin() + count);
  }

 private:
  static duckdb::vector<LogicalType> types_of(const ListingPlan& plan) {
    duckdb::vector<LogicalType> types;
    for (auto& [name, type] : plan.heading()) types.push_back(std::move(type));
    return types;
  }

  void list_more() {
    CatalogRows rows;
    for (; rows.size() < STANDARD_VECTOR_SIZE && next_ != rows_.end(); ++next_)
      rows.push_back(*next_);
    (plan_.listed == Listed::columns ? undescribed_ : ready_) = keep_matches(std::move(rows));
  }

  void describe_next() {
    const Relations::Found relation =
        Relations::of(wanted_.context())->find(undescribed_.front()[oid_place].GetValue<int64_t>());
    undescribed_.pop_front();
    if (relation) ready_ = keep_matches(column_rows(wanted_.context(), *relation));
  }

  /// Takes as many rows as fit. They may lack the last columns.
  size_t fill(duckdb::DataChunk& chunk, const CatalogRows& rows) const {
    chunk.SetCardinality(std::min<size_t>(rows.size(), STANDARD_VECTOR_SIZE));
    const std::vector<duckdb::column_t>& columns = wanted_.columns();
    for (size_t place = 0; place < columns.size(); ++place) {
      for (size_t row = 0; row < chunk.size() && columns[place] < rows[row].size(); ++row) {
        Value value = rows[row][columns[place]];
        value.Reinterpret(wanted_.types()[place]);
        chunk.SetValue(place, row, value);
      }
    }
    return chunk.size();
  }

  [[nodiscard]] CatalogRows keep_matches(CatalogRows rows) const {
    if (!wanted_.has_filters()) return rows;
    CatalogRows kept;
    while (!rows.empty()) {
      duckdb::DataChunk chunk;
      chunk.Initialize(wanted_.context(), wanted_.types());
      const auto count = static_cast<ptrdiff_t>(fill(chunk, rows));
      for (const size_t row : wanted_.matches(chunk, rows.front().size()))
        kept.push_back(std::move(rows[row]));
      rows.erase(rows.begin(), rows.begin() + count);
    }
    return kept;
  }

  const ListingPlan& plan_;
  const PushedFilters wanted_;
  std::generator<CatalogRow> rows_ = first_rows(wanted_, plan_);
  std::ranges::iterator_t<std::generator<CatalogRow>> next_ = rows_.begin();
  CatalogRows undescribed_;
  CatalogRows ready_;
};

duckdb::unique_ptr<duckdb::FunctionData> bind_listing(ClientContext& /*context*/,
                                                      duckdb::TableFunctionBindInput& input,
                                                      duckdb::vector<LogicalType>& types,
                                                      duckdb::vector<std::string>& names) {
  const std::string wanted = input.inputs[0].ToString();
  auto plan = duckdb::make_uniq<ListingPlan>();
  if (const auto* name = std::ranges::find(listed_names, wanted); name != std::end(listed_names)) {
    plan->listed = static_cast<Listed>(name - listed_names);
  } else if (const auto list = std::ranges::find(object_lists(), wanted, &ObjectList::name);
             list != object_lists().end()) {
    plan->objects = &*list;
  } else {
    raise(refuse(Condition::invalid_parameter_value,
                 "weir_catalog has no such list; read the tables of pg_catalog"));
  }
  for (auto& [column, type] : plan->heading()) {
    names.push_back(std::move(column));
    types.push_back(std::move(type));
  }
  return plan;
}

}  // namespace

void install_catalog_source(duckdb::DatabaseInstance& database) {
  duckdb::TableFunction function(
      "weir_catalog", {LogicalType::VARCHAR},
      [](ClientContext&, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
        input.global_state->Cast<Listing>().next(output);
      },
      bind_listing,
      [](ClientContext& context, duckdb::TableFunctionInitInput& input)
          -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
        return duckdb::make_uniq<Listing>(context, input);
      });
  function.projection_pushdown = true;
  function.filter_pushdown = true;
  function.pushdown_expression = [](ClientContext&, const duckdb::LogicalGet&,
                                    duckdb::Expression& filter) { return !filter.IsVolatile(); };
  // A join hands the keys of its smaller side to the larger, which `columns` must always be.
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* plan) {
    const bool is_costly = plan->Cast<ListingPlan>().listed == Listed::columns;
    return duckdb::make_uniq<duckdb::NodeStatistics>(is_costly ? 10'000'000 : 100);
  };
  SystemCatalog(database).add(duckdb::CreateTableFunctionInfo(std::move(function)));
  install_psql_patterns(database);
}

}  // namespace weir::sql
