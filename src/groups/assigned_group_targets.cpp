// Which partitions each member should have, and how it comes to have them.

#include <algorithm>
#include <ranges>

#include "base/log.hpp"
#include "groups/assigned_group.hpp"

namespace weir::groups {

bool AssignedGroup::Member::is_revoking() const {
  return std::ranges::any_of(tenures, &Tenure::is_revoked);
}

const Tenure* AssignedGroup::Member::find(StreamPartition partition) const {
  const auto found = std::ranges::lower_bound(tenures, partition, {}, &Tenure::partition);
  return found != tenures.end() && found->partition == partition ? &*found : nullptr;
}

Partitions AssignedGroup::Member::assigned() const {
  Partitions partitions;
  for (const Tenure& tenure : tenures) {
    if (!tenure.is_revoked) partitions.push_back(tenure.partition);
  }
  return partitions;
}

void AssignedGroup::follow_catalog(bool may_grow) {
  const Subscriptions::Change change = subscriptions_.refresh(may_grow);
  if (change == Subscriptions::Change::none) return;
  needs_targets_ = true;
  const bool was_outgrown = std::exchange(is_outgrown_, change == Subscriptions::Change::too_large);
  if (is_outgrown_ && !was_outgrown) {
    log::warning(
        "a group's streams have outgrown its limits or the memory for groups, so new partitions "
        "are not assigned; divide the streams among several groups or raise --memory",
        {{"group", key_.name}, {"max_partitions", Subscriptions::max_partitions}});
  }
}

void AssignedGroup::retarget_if_due(Instant now) {
  if (needs_targets_ && now >= next_assignment_) retarget(now);
}

void AssignedGroup::retarget(Instant now) {
  std::vector<Candidate> candidates;
  candidates.reserve(size());
  taken_.clear();
  for (const Member& member : members_ | std::views::values) {
    candidates.emplace_back(member.sources, member.target);
    for (const Tenure& tenure : member.tenures) set_taken(tenure.partition, true);
  }
  assign(elect_assignor(), candidates);

  target_count_ = 0;
  bool differs = false;
  for (auto candidate = candidates.begin(); Member& member : members_ | std::views::values) {
    differs |= member.target != candidate->partitions;
    member.target = std::move(candidate++->partitions);
    target_count_ += member.target.size();
  }
  if (differs && assignment_epoch_ == epoch_) raise_epoch();
  assignment_epoch_ = epoch_;
  needs_targets_ = false;
  // In a large group, members that arrive together share an assignment, which bounds its share of
  // the thread's time.
  constexpr int64_t negligible_steps = 1000;
  const int64_t steps = std::ssize(members_) + static_cast<int64_t>(target_count_);
  next_assignment_ = steps < negligible_steps ? now : now + std::chrono::microseconds(10) * steps;
}

Assignor AssignedGroup::elect_assignor() const {
  if (type_ == GroupType::share) return Assignor::simple;
  std::map<std::optional<Assignor>, size_t> votes;
  for (const Member& member : members_ | std::views::values)
    ++votes[consumer_assignor(member.assignor)];
  return votes[Assignor::range] > votes[Assignor::uniform] ? Assignor::range : Assignor::uniform;
}

bool AssignedGroup::reconcile(Instant now, Seat seat, const std::optional<Partitions>& owned) {
  Member& member = seat->second;
  if (is_at_target(member)) return false;
  const auto may_read_revoked = [&] {
    return type_ == GroupType::consumer &&
           std::ranges::any_of(member.tenures, [&](const Tenure& tenure) {
             return tenure.is_revoked &&
                    (!owned || std::ranges::binary_search(*owned, tenure.partition));
           });
  };
  if (may_read_revoked()) return false;

  const Partitions before = member.assigned();
  const bool was_revoking = before.size() != member.tenures.size();
  const Generation old_epoch = member.epoch;
  release_revoked(member);
  for (Tenure& tenure : member.tenures)
    tenure.is_revoked = !std::ranges::binary_search(member.target, tenure.partition);
  if (may_read_revoked()) {
    start_rebalance_timer(now, member);
    // A commit from before the partitions that it has just let go must not pass for a current one.
    if (was_revoking && member.epoch + 1 < assignment_epoch_) member.epoch = member.epoch + 1;
  } else {
    release_revoked(member);
    member.epoch = assignment_epoch_;
    take_free(member);
    // As from Kafka, a newcomer gets the streams that it names before those that its pattern
    // matches.
    const auto& [names, pattern] = member.subscription;
    if (old_epoch == joining_epoch && before.empty() && !names.empty() && !pattern.empty()) {
      for (Tenure& tenure : member.tenures) {
        const StreamHandle stream = directory_.find(key_.tenant, tenure.partition.stream);
        tenure.is_revoked = !stream || !std::ranges::binary_search(names, stream->name);
      }
      release_revoked(member);
    }
  }
  if (member.epoch != old_epoch) member.previous_epoch = old_epoch;
  const bool has_news = member.assigned() != before;
  if (has_news || was_revoking || member.epoch != old_epoch) touch(seat);
  return has_news;
}

void AssignedGroup::release_revoked(Member& member) {
  for (const Tenure& tenure : member.tenures) {
    if (tenure.is_revoked) set_taken(tenure.partition, false);
  }
  std::erase_if(member.tenures, std::mem_fn(&Tenure::is_revoked));
  member.rebalance_end = Instant::max();
}

/// The member has no tenure outside its target.
void AssignedGroup::take_free(Member& member) {
  std::vector<Tenure> tenures;
  tenures.reserve(member.target.size());
  for (auto held = member.tenures.begin(); const StreamPartition partition : member.target) {
    if (held != member.tenures.end() && held->partition == partition) {
      tenures.push_back(*held++);
    } else if (!is_taken(partition)) {
      set_taken(partition, true);
      tenures.emplace_back(partition, member.epoch);
    }
  }
  member.tenures = std::move(tenures);
}

/// A member takes an epoch only once it has no tenure outside that epoch's target.
bool AssignedGroup::is_at_target(const Member& member) const {
  return member.epoch == assignment_epoch_ && member.tenures.size() == member.target.size();
}

bool AssignedGroup::is_taken(StreamPartition partition) const {
  const auto stream = taken_.find(partition.stream);
  const auto index = static_cast<size_t>(partition.partition.value);
  return stream != taken_.end() && index < stream->second.size() && stream->second[index];
}

void AssignedGroup::set_taken(StreamPartition partition, bool is_taken) {
  if (type_ == GroupType::share) return;
  std::vector<bool>& flags = taken_[partition.stream];
  const auto index = static_cast<size_t>(partition.partition.value);
  if (index >= flags.size()) flags.resize(index + 1);
  flags[index] = is_taken;
}

/// A member that waits for partitions asks again soon, so that they go unread for less time.
Milliseconds AssignedGroup::interval_for(const Member& member) const {
  const Milliseconds usual = directory_.liveness(key_, type_).heartbeat_interval;
  if (!needs_targets_ && is_at_target(member)) return usual;
  constexpr Milliseconds soon{200};
  return std::min(usual, soon + Milliseconds(size()));
}

Phase AssignedGroup::phase() const {
  if (members_.empty()) return Phase::empty;
  if (type_ == GroupType::share) return Phase::stable;
  if (needs_targets_) return Phase::assigning;
  const auto is_settled = [this](const Member& member) { return is_at_target(member); };
  return std::ranges::all_of(members_ | std::views::values, is_settled) ? Phase::stable
                                                                        : Phase::reconciling;
}

}  // namespace weir::groups
