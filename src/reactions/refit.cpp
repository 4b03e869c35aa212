#include "reactions/refit.hpp"

#include <algorithm>
#include <duckdb/common/types/value.hpp>

#include "dialect/duckdb_errors.hpp"
#include "rows/vectors.hpp"

namespace weir::reactions {

std::shared_ptr<const tables::Followup::Heading> heading_of(
    std::span<const tables::Column> columns) {
  auto heading = std::make_shared<tables::Followup::Heading>();
  for (const tables::Column& column : columns) {
    heading->columns.push_back(column);
    heading->lineages.push_back({column.origin(), column.lineage.conversions});
  }
  return heading;
}

Refit::Refit(const tables::Followup::Heading& from, std::span<const tables::Column> to)
    : from_(from.columns), changes_nothing_(from_.size() == to.size()) {
  for (size_t place = 0; place < to.size(); ++place) {
    Origin& origin = origins_.emplace_back(std::nullopt, to[place].type.logical);
    const auto found =
        std::ranges::find(from.lineages, to[place].origin(), &tables::Lineage::origin);
    if (found != from.lineages.end()) origin.place = found - from.lineages.begin();
    if (origin.place && found->conversions != to[place].lineage.conversions) {
      sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                             R"(the change is from before column "{}" was converted with USING)",
                             to[place].name));
    }
    changes_nothing_ &= origin.place == place && from_[place].type.logical == origin.type;
  }
}

rows::Row Refit::apply(rows::RowView cells) const {
  rows::Row refitted;
  for (; !cells.empty(); cells = cells.subspan(from_.size())) {
    for (const auto& [place, type] : origins_) {
      rows::Datum& cell = refitted.emplace_back(place ? cells[*place] : rows::Datum());
      if (place && from_[*place].type.logical != type)
        cell = rows::to_datum(rows::to_value(cell, from_[*place].type.logical).DefaultCastAs(type));
    }
  }
  return refitted;
}

}  // namespace weir::reactions
