#include "backup/findings.hpp"

namespace weir::backup {
namespace {

constexpr size_t max_lost_ranges = 100'000;
/// Follows the name in what `damaged` says.
constexpr std::string_view damage_lead = " is damaged: ";

/// Without the object's name and the advice, which a report gives once.
std::string problem_of(const Error& error) {
  if (error.code == ErrorCode::not_found) return "it is missing";
  const size_t found = error.message.find(damage_lead);
  if (found == std::string::npos) return error.message;
  const std::string problem = error.message.substr(found + damage_lead.size());
  return problem.substr(0, problem.rfind("; "));
}

}  // namespace

bool is_fault_of_object(const Error& error) {
  return error.code == ErrorCode::damaged || error.code == ErrorCode::not_found ||
         error.code == ErrorCode::io;
}

Status Findings::note(const std::string& object, const Status& checked, bool is_derived) {
  if (checked || !is_fault_of_object(checked.error())) return checked;
  if (!has(object)) found_[object].damage = {object, problem_of(checked.error()), is_derived};
  return {};
}

Status Findings::note_named(const std::string& otherwise, const Status& checked) {
  if (checked) return {};
  const std::string& message = checked.error().message;
  const size_t name_end = message.find(damage_lead);
  return note(name_end == std::string::npos ? otherwise : message.substr(0, name_end), checked);
}

void Findings::add_loss(const std::string& object, const shard::PartitionKey& key,
                        shard::OffsetRange offsets) {
  auto& [damage, ranges] = found_.at(object);
  range_count_ -= ranges.size();
  auto next = ranges.upper_bound({key, offsets.end});
  while (next != ranges.begin()) {
    const auto& [start, end] = *std::prev(next);
    if (start.first != key || end < offsets.first) break;
    offsets = {std::min(start.second, offsets.first), std::max(end, offsets.end)};
    ranges.erase(std::prev(next));
  }
  if (range_count_ + ranges.size() < max_lost_ranges) {
    ranges.emplace_hint(next, std::pair(key, offsets.first), offsets.end);
  } else {
    damage.has_more_losses = true;
  }
  range_count_ += ranges.size();
}

Report Findings::finish(const NameOf& name_of) const {
  Report report = totals;
  for (const auto& [object, found] : found_) {
    Damage& damage = report.damage.emplace_back(found.damage);
    for (const auto& [start, end] : found.ranges) {
      const auto& [key, first] = start;
      damage.losses.push_back({key.stream, name_of(key.stream), key.partition, first, end + -1});
    }
  }
  return report;
}

}  // namespace weir::backup
