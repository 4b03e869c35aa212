#include <deque>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/table_filter.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include "sql/conversion.hpp"
#include "sql/duckdb_errors.hpp"
#include "sql/pg_catalog.hpp"
#include "sql/pg_types.hpp"
#include "sql/relations.hpp"
#include "sql/settings.hpp"
#include "sql/system_catalog.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::Value;

using CatalogRow = std::vector<Value>;
using CatalogRows = std::deque<CatalogRow>;
using Heading = std::vector<std::pair<std::string, LogicalType>>;

enum class Listed { schemas, relations, columns, types, settings };
constexpr std::string_view listed_names[] = {"schemas", "relations", "columns", "types",
                                             "settings"};

/// The first columns of `columns` are those of `relations`.
constexpr size_t relation_width = 7;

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
                  {"has_defaults", flag}, {"column_name", text}, {"place", small},
                  {"type_oid", oid_type()}, {"type_name", text}, {"type_bytes", small},
                  {"modifier", LogicalType::INTEGER}, {"is_array", flag}, {"is_text", flag},
                  {"is_required", flag}, {"default_text", text}};
  // clang-format on
  if (listed == Listed::relations) heading.resize(relation_width);
  return heading;
}

std::string array_name(const PgType& type) { return "_" + std::string(type.name); }

CatalogRow relation_row(const NamedRelation& relation) {
  return {Value::BIGINT(relation.oid),
          Value::BIGINT(relation.schema_oid),
          Value(relation.schema),
          Value(relation.name),
          Value(relation.kind()),
          Value::BOOLEAN(relation.builtin != nullptr),
          Value::BOOLEAN(relation.has_defaults())};
}

CatalogRows column_rows(ClientContext& context, const NamedRelation& relation) {
  CatalogRows rows;
  for (const Attribute& attribute : attributes_of(context, relation)) {
    const Type type = client_type(attribute.type);
    const PgType& element = *find_pg_type(oid_of(type));
    CatalogRow& row = rows.emplace_back(relation_row(relation));
    row.insert(row.end(),
               {Value(attribute.name), Value::SMALLINT(static_cast<int16_t>(rows.size())),
                Value::BIGINT(oid_of(type)),
                Value(is_array(type) ? array_name(element) : std::string(element.name)),
                Value::SMALLINT(is_array(type) ? int16_t{-1} : element.bytes),
                Value::INTEGER(type_modifier(attribute.type)), Value::BOOLEAN(is_array(type)),
                Value::BOOLEAN(element.category == 'S'), Value::BOOLEAN(attribute.is_required),
                attribute.default_text ? Value(*attribute.default_text) : Value()});
  }
  return rows;
}

CatalogRows first_rows(ClientContext& context, Listed listed) {
  CatalogRows rows;
  if (listed == Listed::types) {
    for (const PgType& type : pg_types()) {
      const Value none = Value::BIGINT(0);
      const Value is_text = Value::BOOLEAN(type.category == 'S');
      rows.push_back({Value::BIGINT(type.oid), Value(std::string(type.name)),
                      Value::SMALLINT(type.bytes), Value(std::string(1, type.category)), none,
                      Value::BIGINT(type.array_oid), is_text});
      rows.push_back({Value::BIGINT(type.array_oid), Value(array_name(type)), Value::SMALLINT(-1),
                      Value("A"), Value::BIGINT(type.oid), none, is_text});
    }
  } else if (listed == Listed::settings) {
    for (size_t setting = 0; setting < Settings::count(); ++setting) {
      rows.push_back({Value(std::string(Settings::name(setting))), Value(Settings()[setting])});
    }
  } else if (const auto relations = Relations::of(context); listed == Listed::schemas) {
    for (const auto& [name, oid] : relations->schemas()) {
      rows.push_back({Value::BIGINT(oid), Value(name)});
    }
  } else {
    for (const NamedRelation& relation : relations->all()) rows.push_back(relation_row(relation));
  }
  return rows;
}

struct ListingPlan final : duckdb::TableFunctionData {
  Listed listed = Listed::schemas;
};

/// Applies the filters that DuckDB pushes down, those from the other side of a join too. The ones
/// about relations come first, so that only the streams which a query asks about are inferred.
class Listing final : public duckdb::GlobalTableFunctionState {
 public:
  Listing(ClientContext& context, const duckdb::TableFunctionInitInput& input)
      : context_(context), column_ids_(input.column_ids) {
    const Listed listed = input.bind_data->Cast<ListingPlan>().listed;
    const Heading heading = heading_of(listed);
    for (const duckdb::column_t id : column_ids_) types_.push_back(heading[id].second);
    if (input.filters) {
      for (const auto& [place, filter] : input.filters->filters) {
        filters_.emplace(
            place, filter->ToExpression(duckdb::BoundReferenceExpression(types_[place], place)));
      }
    }
    (listed == Listed::columns ? undescribed_ : ready_) = keep_matches(first_rows(context, listed));
  }

  /// Describes one relation at a time, as the query may want no more.
  void next(duckdb::DataChunk& output) {
    for (; ready_.empty() && !undescribed_.empty(); undescribed_.pop_front()) {
      if (context_.IsInterrupted()) throw duckdb::InterruptException();
      const auto relations = Relations::of(context_);
      const NamedRelation* relation = relations->find(undescribed_.front()[0].GetValue<int64_t>());
      ready_ = keep_matches(column_rows(context_, *relation));
    }
    const auto count = static_cast<ptrdiff_t>(fill(output, ready_));
    ready_.erase(ready_.begin(), ready_.begin() + count);
  }

 private:
  /// Takes as many rows as fit. They may lack the last columns.
  size_t fill(duckdb::DataChunk& chunk, const CatalogRows& rows) const {
    chunk.SetCardinality(std::min<size_t>(rows.size(), STANDARD_VECTOR_SIZE));
    for (size_t place = 0; place < column_ids_.size(); ++place) {
      for (size_t row = 0; row < chunk.size() && column_ids_[place] < rows[row].size(); ++row) {
        Value value = rows[row][column_ids_[place]];
        value.Reinterpret(types_[place]);
        chunk.SetValue(place, row, value);
      }
    }
    return chunk.size();
  }

  [[nodiscard]] CatalogRows keep_matches(CatalogRows rows) const {
    if (filters_.empty()) return rows;
    CatalogRows kept;
    while (!rows.empty()) {
      duckdb::DataChunk chunk;
      chunk.Initialize(context_, types_);
      std::vector<bool> is_match(fill(chunk, rows), true);
      for (const auto& [place, filter] : filters_) {
        if (column_ids_[place] >= rows.front().size()) continue;
        duckdb::Vector verdicts(LogicalType::BOOLEAN);
        duckdb::ExpressionExecutor(context_, *filter).ExecuteExpression(chunk, verdicts);
        for (size_t row = 0; row < is_match.size(); ++row) {
          const Value verdict = verdicts.GetValue(row);
          if (verdict.IsNull() || !duckdb::BooleanValue::Get(verdict)) is_match[row] = false;
        }
      }
      for (const bool matches : is_match) {
        if (matches) kept.push_back(std::move(rows.front()));
        rows.pop_front();
      }
    }
    return kept;
  }

  ClientContext& context_;
  std::vector<duckdb::column_t> column_ids_;
  duckdb::vector<LogicalType> types_;
  std::map<size_t, duckdb::unique_ptr<duckdb::Expression>> filters_;
  CatalogRows undescribed_;
  CatalogRows ready_;
};

duckdb::unique_ptr<duckdb::FunctionData> bind_listing(ClientContext& /*context*/,
                                                      duckdb::TableFunctionBindInput& input,
                                                      duckdb::vector<LogicalType>& types,
                                                      duckdb::vector<std::string>& names) {
  const auto* name = std::ranges::find(listed_names, input.inputs[0].ToString());
  if (name == std::end(listed_names)) {
    raise(refuse(Condition::invalid_parameter_value,
                 "weir_catalog has no such list; read the tables of pg_catalog"));
  }
  auto plan = duckdb::make_uniq<ListingPlan>();
  plan->listed = static_cast<Listed>(name - listed_names);
  for (auto& [column, type] : heading_of(plan->listed)) {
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
}

}  // namespace weir::sql
