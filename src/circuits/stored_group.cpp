#include "circuits/stored_group.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::circuits {
namespace {

using rows::Datum;

Types stored_types(const Aggregation& aggregation) {
  Types types(aggregation.input.begin(), aggregation.input.begin() + aggregation.group_count);
  types.emplace_back(duckdb::LogicalType::BIGINT);
  for (const Measure& measure : aggregation.measures) Total::add_stored_types(measure, types);
  return types;
}

}  // namespace

StoredGroup::StoredGroup(Part& part, const Aggregation& aggregation)
    : totals(aggregation.measures.size()),
      part_(part),
      plan_(aggregation),
      codec_(stored_types(aggregation)),
      row_(plan_.group_count + 1 + totals.size() * Total::stored_width) {}

std::span<Datum> StoredGroup::stored_total(size_t measure) {
  return std::span(row_).subspan(plan_.group_count + 1 + measure * Total::stored_width,
                                 Total::stored_width);
}

void StoredGroup::load(std::optional<ByteView> stored) {
  if (stored) {
    codec_.decode(*stored, row_);
  } else {
    std::ranges::fill(row_, Datum());
  }
  weight = stored ? row_[plan_.group_count].integer() : 0;
  for (size_t place = 0; place < totals.size(); ++place)
    totals[place].load(plan_.measures[place], stored_total(place));
}

ByteView StoredGroup::encode() {
  row_[plan_.group_count] = Datum(weight);
  for (size_t place = 0; place < totals.size(); ++place)
    totals[place].store(plan_.measures[place], stored_total(place));
  bytes_.clear();
  codec_.encode(row_, bytes_);
  return bytes_;
}

void StoredGroup::add(int64_t more_weight, std::span<const Total> more_totals) {
  weight += more_weight;
  for (size_t place = 0; place < totals.size(); ++place)
    totals[place].add(plan_.measures[place], more_totals[place]);
}

void StoredGroup::add(const Groups::Group& change) { add(change.weight, change.totals); }

void StoredGroup::add(const StoredGroup& other) { add(other.weight, other.totals); }

void StoredGroup::compute(bool exists, Result& result) const {
  result.measures.clear();
  result.failure.reset();
  result.copies = exists ? 1 : 0;
  if (!exists) return;
  if (plan_.copies != nullptr) {
    result.copies = plan_.copies(totals[0].count, totals[1].count);
    return;
  }
  try {
    for (size_t place = 0; place < totals.size(); ++place)
      result.measures.push_back(totals[place].result(plan_.measures[place]));
  } catch (const std::exception& exception) {
    result.failure = sql::translate(exception, {});
  }
}

void StoredGroup::give(const Result& result, int64_t sign, const Heading& heading,
                       BatchWriter& output) {
  if (result.copies == 0) return;
  if (result.failure) return part_.note_fault(*result.failure, heading, columns(), sign);
  output.put(columns()).put(result.measures).end_row(sign * result.copies);
}

}  // namespace weir::circuits
