#include "circuits/groups.hpp"
#include "state/key_sort.hpp"

namespace weir::circuits {
namespace {

/// Of one step's groups, so many are kept for the next: more if that is sure to follow.
constexpr size_t max_idle_groups = 1024;
constexpr size_t max_interim_groups = 16'384;

}  // namespace

Groups::Groups(Part& part, const Aggregation& aggregation)
    : values(part, no_layout_), part_(part), plan_(aggregation) {
  for (const Measure& measure : plan_.measures)
    value_codecs_.emplace_back(std::vector{measure.argument_type});
}

bool Groups::keeps_values() const {
  return std::ranges::any_of(plan_.measures,
                             [this](const Measure& one) { return goes_by_values(one); });
}

Groups::Group& Groups::group_of(size_t row) {
  bytes_.clear();
  size_t last_start = 0;
  for (size_t column = 0; column < plan_.group_count; ++column) {
    last_start = bytes_.size();
    reader_.column(column).append_key(row, bytes_);
  }
  if (const auto found = by_key_.find(bytes_); found != by_key_.end()) return *found->second;
  part_.hold(2 * (sizeof(Group) + bytes_.size()) + plan_.group_count * sizeof(rows::Datum) +
             plan_.measures.size() * sizeof(Total));
  Group& group = size() < groups_.size() ? groups_[size()] : groups_.emplace_back();
  group.key = bytes_;
  group.shared_size = plan_.session_gap ? last_start : bytes_.size();
  group.columns.resize(plan_.group_count);
  for (size_t column = 0; column < plan_.group_count; ++column)
    reader_.column(column).read(row, group.columns[column]);
  group.weight = 0;
  group.totals.clear();
  group.totals.resize(plan_.measures.size());
  by_key_.emplace(group.key, &group);
  return group;
}

void Groups::find_groups(const Batch& batch) {
  row_groups_.resize(batch.size());
  if (plan_.group_count == 0) return row_groups_.assign(batch.size(), &group_of(0));
  duckdb::Vector& first = batch.rows.data.front();
  const duckdb::optional_idx entry_count =
      plan_.group_count == 1 && first.GetVectorType() == duckdb::VectorType::DICTIONARY_VECTOR
          ? duckdb::DictionaryVector::DictionarySize(first)
          : duckdb::optional_idx();
  if (!entry_count.IsValid() || entry_count.GetIndex() > batch.size()) {
    for (size_t row = 0; row < batch.size(); ++row) row_groups_[row] = &group_of(row);
    return;
  }
  entry_groups_.assign(entry_count.GetIndex(), nullptr);
  const duckdb::SelectionVector& entries = duckdb::DictionaryVector::SelVector(first);
  for (size_t row = 0; row < batch.size(); ++row) {
    Group*& group = entry_groups_[entries.get_index(row)];
    if (group == nullptr) group = &group_of(row);
    row_groups_[row] = group;
  }
}

void Groups::add(const Batch& batch) {
  reader_.open(batch.rows);
  find_groups(batch);
  for (size_t row = 0; row < batch.size(); ++row) row_groups_[row]->weight += batch.weights[row];
  for (size_t place = 0; place < plan_.measures.size(); ++place) add_to_totals(place, batch);
}

void Groups::add_to_totals(size_t place, const Batch& batch) {
  const Measure& measure = plan_.measures[place];
  const rows::VectorReader* const filter =
      measure.filter ? &reader_.column(*measure.filter) : nullptr;
  const rows::VectorReader* const argument =
      measure.argument ? &reader_.column(*measure.argument) : nullptr;
  const bool is_by_values = goes_by_values(measure);
  const bool only_counts = measure.kind == Measure::Kind::count && !is_by_values;
  rows::Datum value;
  for (size_t row = 0; row < batch.size(); ++row) {
    if (filter != nullptr) {
      filter->read(row, value);
      if (!value.is_true()) continue;
    }
    if (argument != nullptr && argument->is_null(row)) continue;
    Group& group = *row_groups_[row];
    if (only_counts) {
      group.totals[place].count += batch.weights[row];
      continue;
    }
    argument->read(row, value);
    if (is_by_values) {
      add_value(place, group, value, batch.weights[row]);
    } else {
      group.totals[place].add(measure, value, batch.weights[row]);
    }
  }
}

void Groups::add_value(size_t place, const Group& group, const rows::Datum& value, int64_t weight) {
  bytes_.assign(group.key).append(sizeof(uint16_t), '\0');
  store_big_endian(&bytes_[group.key.size()], static_cast<uint16_t>(place));
  rows::append_key(value, plan_.measures[place].argument_type, false, bytes_);
  const auto row_start = static_cast<uint32_t>(bytes_.size());
  value_codecs_[place].encode({&value, 1}, bytes_);
  values.add({bytes_, static_cast<uint32_t>(group.key.size()), row_start, weight});
}

void Groups::list_for(const Part& part, std::vector<Listed>& to) const {
  for (const Group& group : groups_ | std::views::take(size())) {
    if (part_for(group.shared_key(), part.count) == part.index)
      to.emplace_back(state::head_of(group.key), &group);
  }
}

void Groups::sort(std::span<Listed> listed) {
  state::sort_by_key(listed, [](const Group* group) -> ByteView { return group->key; });
}

void Groups::reset() {
  values.reset();
  const size_t max_kept_groups = part_.step.is_interim ? max_interim_groups : max_idle_groups;
  groups_.resize(std::min(size(), max_kept_groups));
  if (size() > max_kept_groups || by_key_.capacity() > 8 * size()) {
    by_key_.clear();
  } else {
    by_key_.erase(by_key_.begin(), by_key_.end());
  }
}

}  // namespace weir::circuits
