#include "reactions/refit.hpp"

#include <algorithm>
#include <duckdb/common/types/value.hpp>

#include "rows/vectors.hpp"

namespace weir::reactions {

Refit::Refit(std::vector<rows::Field> from, std::span<const tables::Column> to)
    : from_(std::move(from)), changes_nothing_(from_.size() == to.size()) {
  for (size_t place = 0; place < to.size(); ++place) {
    Origin& origin = origins_.emplace_back(std::nullopt, to[place].type.logical);
    const auto found = std::ranges::find(from_, to[place].name, &rows::Field::name);
    if (found != from_.end()) {
      origin.place = found - from_.begin();
    } else if (from_.size() == to.size() && from_[place].type.logical == origin.type &&
               !std::ranges::contains(to, from_[place].name, &tables::Column::name)) {
      // A new name in the place and with the type of one that has gone is a renaming.
      origin.place = place;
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
