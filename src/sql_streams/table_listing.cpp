#include "sql_streams/table_listing.hpp"

#include "sql_streams/keyed_table.hpp"
#include "sql_streams/pushed_filters.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::Value;

SystemRows table_rows(const streams::Streams& streams, const Statement& statement) {
  if (statement.access() == nullptr || statement.store == nullptr) co_return;
  const auto count = [](uint64_t number) { return Value::BIGINT(static_cast<int64_t>(number)); };
  for (const auto& [id, table] : statement.access()->definitions().tables) {
    const state::Store::Size whole = total_size_of(*statement.store, *table);
    duckdb::vector<Value> key;
    for (const size_t column : table->partition_key) key.emplace_back(table->columns[column].name);
    const streams::StreamHandle published =
        table->published_as ? streams.find(statement.caller(), *table->published_as) : nullptr;
    std::vector<Value> row{full_name(table->schema, table->name),
                           table->is_view  ? "materialized view"
                           : table->window ? "window"
                                           : "table",
                           count(whole.keys),
                           count(whole.bytes),
                           count(whole.resident_bytes),
                           key.empty() ? Value::INTEGER(table->lane.value) : Value(),
                           key.empty() ? Value() : Value::LIST(key),
                           published ? Value(published->name) : Value()};
    co_yield std::move(row);
  }
}

}  // namespace

SystemTable table_listing(const sql::Services& services) {
  using enum duckdb::LogicalTypeId;
  return {"weir_tables",
          [&services](const PushedFilters& wanted) {
            return table_rows(services.streams, *Statement::current(wanted.context()));
          },
          {{"name", VARCHAR},
           {"kind", VARCHAR},
           {"rows", BIGINT},
           {"bytes", BIGINT},
           {"resident_bytes", BIGINT},
           {"lane", INTEGER},
           {"partitioned_by", duckdb::LogicalType::LIST(VARCHAR)},
           {"published_as", VARCHAR}}};
}

}  // namespace weir::sql_streams
