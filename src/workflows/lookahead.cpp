#include "workflows/lookahead.hpp"

#include "rows/codec.hpp"

namespace weir::workflows {
namespace {

const duckdb::LogicalType& type_of(const tables::Table& table, const tables::Index::Part& part) {
  return table.columns[part.column.value()].type.logical;
}

bool have_same_keys(const duckdb::LogicalType& one, const duckdb::LogicalType& other) {
  const auto is_integer = [](const duckdb::LogicalType& type) {
    return type == duckdb::LogicalType::INTEGER || type == duckdb::LogicalType::BIGINT;
  };
  return one == other || (is_integer(one) && is_integer(other));
}

}  // namespace

void Lookahead::add(const Survey::Lookup& lookup, const row_plans::Relation& stream) {
  const std::vector<tables::Index::Part>& parts = lookup.table->indexes[lookup.index].parts;
  for (size_t part = 0; part < parts.size(); ++part) {
    if (!have_same_keys(type_of(*lookup.table, parts[part]),
                        stream.columns[lookup.columns[part]].type.logical)) {
      return;
    }
  }
  if (!std::ranges::contains(lookups_, lookup)) lookups_.push_back(lookup);
}

void Lookahead::fetch(state::Store& store, const DecodedEvents& events, size_t first, size_t end) {
  const std::span<Bytes> keys = std::span(keys_).first(std::min(end - first, events_at_once));
  for (const auto& [table, number, columns] : lookups_) {
    const tables::Index& index = table->indexes[number];
    for (size_t place = 0; place < keys.size(); ++place) {
      keys[place].clear();
      for (size_t part = 0; part < columns.size(); ++part) {
        rows::append_key(events.row(first + place)[columns[part]],
                         type_of(*table, index.parts[part]), index.parts[part].is_descending,
                         keys[place]);
      }
    }
    std::array<ByteView, events_at_once> views;
    store.prefetch({index.space, table->lane},
                   {views.begin(), std::ranges::copy(keys, views.begin()).out});
  }
}

}  // namespace weir::workflows
