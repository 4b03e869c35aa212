#include <algorithm>

#include "rows/column_casts.hpp"
#include "sql/target.hpp"
#include "tables/emissions.hpp"

namespace weir::sql {

Misfit to_misfit(const ingest::Refusal& refusal) {
  return {refusal.row, tables::to_failure(refusal)};
}

Outcome<WritePlan> WritePlan::make(std::shared_ptr<const Target> target,
                                   std::span<const StreamName::Part> names,
                                   std::optional<size_t> width) {
  std::vector<std::string> texts(names.size());
  std::ranges::transform(names, texts.begin(), &StreamName::Part::text);
  WEIR_LET(written, choose_columns(*target, texts, width));
  WritePlan plan;
  plan.target_ = std::move(target);
  plan.columns_ = std::move(written.columns);
  plan.given_count_ = written.given_count;
  for (const TargetColumn& column : plan.columns_) plan.inputs_.push_back(column.input);
  return plan;
}

void WritePlan::bind_defaults(duckdb::ClientContext& context, uint64_t epoch) const {
  for (const TargetColumn& column : columns_) {
    if (column.default_value) column.default_value->bind(context, epoch, {}, {});
  }
}

std::expected<void, Misfit> WritePlan::add_defaults(duckdb::ClientContext& context,
                                                    duckdb::DataChunk& chunk) const {
  for (const TargetColumn& column : std::span(columns_).subspan(given_count_)) {
    duckdb::Vector values = column.default_value->evaluate(context, chunk.size());
    WEIR_LET(converted, rows::convert_for(context, column.cast_target(), values, chunk.size()));
    chunk.data.push_back(std::move(converted));
  }
  return {};
}

}  // namespace weir::sql
