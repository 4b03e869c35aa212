// Who is in a group that the server assigns, and what is stored of it.

#include "groups/assigned_group.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/encoding.hpp"
#include "groups/group.hpp"

namespace weir::groups {

namespace {

std::unexpected<Refusal> refuse(Code code, std::string message) {
  return std::unexpected(Refusal{code, std::move(message)});
}

std::optional<ByteView> find_flaw(const Beat& request) {
  const Generation epoch = request.sender.generation;
  const bool is_share = request.type == GroupType::share;
  if (request.rack == "") return "the rack is empty; send none instead";
  if (epoch < (is_share ? leaving_epoch : absent_epoch)) return "no member has such an epoch";
  if (epoch == absent_epoch && request.sender.member.instance.empty()) {
    return "only a member with an instance id can leave for a while";
  }
  if (epoch != joining_epoch) return std::nullopt;
  if (is_share ? !request.names || request.names->empty() : !request.names && !request.pattern) {
    return "a member must give its subscription when it joins";
  }
  if (request.owned && !request.owned->empty())
    return "a member must give up its partitions before it joins";
  return std::nullopt;
}

}  // namespace

AssignedGroup::AssignedGroup(const GroupKey& key, const Directory& directory, GroupType type)
    : key_(key), directory_(directory), type_(type) {}

AssignedGroup::AssignedGroup(const GroupKey& key, const Directory& directory,
                             const DurableState& stored, Instant now)
    : key_(key),
      directory_(directory),
      type_(stored.assigned()->type),
      epoch_(stored.assigned()->epoch),
      assignment_epoch_(epoch_),
      must_save_all_(false) {
  for (const auto& [id, bytes] : stored.assignees()) {
    Member& member = members_[id];
    const bool is_readable = decode(bytes, static_cast<StoredAssignee&>(member));
    WEIR_ASSERT(is_readable);
    if (!member.instance.empty()) instances_[member.instance] = id;
    member.target = member.assigned();
    member.sources = subscriptions_.restore(member.subscription, member.target);
    member.counted_bytes =
        size_of({id, member.instance}, {member.rack, member.profile, member.subscription});
    member_bytes_ += member.counted_bytes;
    keep_alive(now, member);
    if (member.is_revoking()) start_rebalance_timer(now, member);
  }
  follow_catalog(true);
  retarget(now);
}

std::optional<Refusal> AssignedGroup::check(const Beat& request) {
  if (const auto flaw = find_flaw(request))
    return Refusal{Code::invalid_request, std::string(*flaw)};
  if (request.assignor && !consumer_assignor(*request.assignor)) {
    return Refusal{Code::unsupported_assignor, "the server's assignors are uniform and range"};
  }
  return std::nullopt;
}

BeatReply AssignedGroup::beat(Instant now, Beat request, bool may_grow) {
  const Generation epoch = request.sender.generation;
  if (epoch < joining_epoch) return depart(request);
  if (epoch == joining_epoch) {
    // librdkafka leaves these out when it joins again after leaving in the middle of a rebalance,
    // and Kafka's refusal is fatal to it.
    constexpr int32_t usual_rebalance_timeout_ms = 300'000;
    request.rebalance_timeout_ms =
        request.rebalance_timeout_ms.value_or(usual_rebalance_timeout_ms);
    request.owned.emplace();
  }
  // Otherwise the first of several that start together would take all the waiting records.
  if (type_ == GroupType::share && members_.empty()) next_assignment_ = now + Group::gathering_time;
  // A member says everything again when it has missed a reply.
  const bool is_full =
      (request.names || request.pattern) &&
      (type_ == GroupType::share || (request.rebalance_timeout_ms && request.owned));
  const bool had_targets = !needs_targets_;
  const auto seat = find_sender(request).and_then(
      [&](Seat found) { return apply_wishes(found, request, may_grow); });
  if (!seat) return {seat.error()};
  // Changes of subscription come in bursts, and librdkafka stalls for good if it is unsubscribed
  // and subscribed again while it gives up partitions.
  if (type_ == GroupType::consumer && epoch != joining_epoch && had_targets && needs_targets_) {
    next_assignment_ = std::max(next_assignment_, now + Group::gathering_time);
  }

  auto& [id, member] = **seat;
  follow_catalog(may_grow);
  retarget_if_due(now);
  const bool missed_reply = epoch != member.epoch;
  const bool has_news = reconcile(now, *seat, request.owned);
  keep_alive(now, member);
  BeatReply reply{{}, id, member.epoch, interval_for(member)};
  if (is_full || missed_reply || has_news) reply.assignment = member.assigned();
  return reply;
}

BeatReply AssignedGroup::depart(const Beat& request) {
  const auto& [name, epoch, knows_epochs] = request.sender;
  const auto seat = identify(name);
  if (!seat) return {seat.error()};
  if (epoch == leaving_epoch) {
    remove(*seat);
  } else {
    (*seat)->second.epoch = absent_epoch;
    release_revoked((*seat)->second);
    touch(*seat);
  }
  return {{}, name.id, epoch};
}

Code AssignedGroup::leave(const MemberName& name) {
  // An admin client removes a static member by its instance alone.
  const Seat instance = name.id.empty() ? find_instance(name.instance) : members_.end();
  const auto seat = instance != members_.end() ? instance : identify(name);
  if (!seat) return seat.error().code;
  remove(*seat);
  return Code::none;
}

AssignedGroup::Seat AssignedGroup::find_instance(const std::string& instance) {
  const auto found = instances_.find(instance);
  return found == instances_.end() ? members_.end() : members_.find(found->second);
}

auto AssignedGroup::identify(const MemberName& name) -> std::expected<Seat, Refusal> {
  const Seat seat = name.instance.empty() ? members_.find(name.id) : find_instance(name.instance);
  if (seat == members_.end())
    return refuse(Code::unknown_member_id, "the group has no such member; join it again");
  if (seat->first != name.id)
    return refuse(Code::fenced_instance_id, "another member has taken this instance id");
  return seat;
}

/// The seat that a joining member takes over, or the end if it needs a new one.
auto AssignedGroup::find_place(const MemberName& name, bool is_classic)
    -> std::expected<Seat, Refusal> {
  const Seat own = members_.find(name.id);
  const Seat instance = find_instance(name.instance);
  if (instance == members_.end() || instance == own) return own;
  const Member& holder = instance->second;
  // A classic member never says that it is leaving for a while.
  const bool is_released = holder.epoch == absent_epoch || is_classic || holder.is_classic();
  if (is_released && own == members_.end()) return instance;
  return refuse(Code::unreleased_instance_id,
                "another member has this instance id; stop it, or wait for its session to end");
}

auto AssignedGroup::find_sender(const Beat& request) -> std::expected<Seat, Refusal> {
  const auto& [name, epoch, knows_epochs] = request.sender;
  if (epoch == joining_epoch) return find_place(name, false);
  auto seat = identify(name);
  if (!seat) return seat;
  const Member& member = (*seat)->second;
  const auto holds = [&](StreamPartition partition) { return member.find(partition) != nullptr; };
  const auto missed_reply = [&] {
    return epoch == member.previous_epoch && epoch < member.epoch &&
           (type_ == GroupType::share ||
            (request.owned && std::ranges::all_of(*request.owned, holds)));
  };
  if (!member.is_classic() && (epoch == member.epoch || missed_reply())) return seat;
  return refuse(
      Code::fenced_member_epoch,
      fmt::format("the member's epoch is {}, not {}; give up all partitions and join again",
                  member.epoch, epoch));
}

auto AssignedGroup::apply_wishes(Seat seat, Beat& request, bool may_grow)
    -> std::expected<Seat, Refusal> {
  const bool joins = request.sender.generation == joining_epoch;
  if (!joins && !request.rack && !request.rebalance_timeout_ms && !request.names &&
      !request.pattern && !request.assignor) {
    return seat;
  }
  Wishes wishes;
  if (!joins) {
    const Member& member = seat->second;
    wishes = {member.rack, member.profile, member.subscription, member.assignor};
  }
  wishes.profile.client_id = std::move(request.client_id);
  wishes.profile.client_host = std::move(request.client_host);
  if (request.rebalance_timeout_ms)
    wishes.profile.rebalance_timeout_ms = *request.rebalance_timeout_ms;
  if (request.rack) wishes.rack = std::move(*request.rack);
  if (request.names) wishes.subscription.names = std::move(*request.names);
  if (request.pattern) wishes.subscription.pattern = std::move(*request.pattern);
  if (request.assignor) wishes.assignor = std::move(*request.assignor);
  return admit(seat, request.sender.member, std::move(wishes), may_grow);
}

bool AssignedGroup::Member::agrees_with(const MemberName& name, const Wishes& wishes) const {
  return (name.instance.empty() || name.instance == instance) && wishes.rack == rack &&
         wishes.profile == profile && wishes.assignor == assignor;
}

auto AssignedGroup::admit(Seat seat, const MemberName& name, Wishes wishes, bool may_grow)
    -> std::expected<Seat, Refusal> {
  const bool is_new = seat == members_.end();
  const bool resubscribes = is_new || wishes.subscription != seat->second.subscription;
  if (!resubscribes && seat->first == name.id && seat->second.agrees_with(name, wishes))
    return seat;
  const size_t old_bytes = is_new ? 0 : seat->second.counted_bytes;
  const size_t bytes = size_of(
      {name.id, is_new || !name.instance.empty() ? name.instance : seat->second.instance}, wishes);
  if (member_bytes_ - old_bytes + bytes > Group::max_bytes ||
      (is_new && size() >= Group::max_members)) {
    return refuse(Code::group_max_size_reached,
                  fmt::format("a group may have {} members, with {} bytes of subscriptions",
                              Group::max_members, Group::max_bytes));
  }
  if (!may_grow && (resubscribes || bytes > old_bytes + kib)) {
    return refuse(Code::group_max_size_reached,
                  "groups have filled their memory; delete unused ones or raise --memory");
  }
  const auto sources = subscriptions_.add(wishes.subscription);
  if (!sources) return std::unexpected(sources.error());

  if (is_new) {
    seat = members_.try_emplace(name.id).first;
  } else {
    subscriptions_.remove(seat->second.subscription);
  }
  if (seat->first != name.id) {
    unsaved_ids_.insert(seat->first);
    auto node = members_.extract(seat);
    node.key() = name.id;
    seat = members_.insert(std::move(node)).position;
    seat->second.epoch = seat->second.previous_epoch = joining_epoch;
  }
  Member& member = seat->second;
  if (resubscribes || wishes.assignor != member.assignor) raise_epoch();
  if (!name.instance.empty()) {
    instances_.erase(std::exchange(member.instance, name.instance));
    instances_[name.instance] = name.id;
  }
  member.rack = std::move(wishes.rack);
  member.profile = std::move(wishes.profile);
  member.subscription = std::move(wishes.subscription);
  member.assignor = std::move(wishes.assignor);
  member.sources = *sources;
  member_bytes_ += bytes - std::exchange(member.counted_bytes, bytes);
  touch(seat);
  return seat;
}

void AssignedGroup::remove(Seat seat) {
  const Member& member = seat->second;
  for (const Tenure& tenure : member.tenures) set_taken(tenure.partition, false);
  subscriptions_.remove(member.subscription);
  instances_.erase(member.instance);
  member_bytes_ -= member.counted_bytes;
  target_count_ -= member.target.size();
  touch(seat);
  members_.erase(seat);
  raise_epoch();
  if (!members_.empty()) return;
  taken_.clear();
  assignment_epoch_ = epoch_;
  next_assignment_ = {};
}

/// Covers what the member takes in memory and in its record, but for its partitions.
size_t AssignedGroup::size_of(const MemberName& name, const Wishes& wishes) const {
  return Group::size_of(name, wishes.profile) + key_.name.size() + name.id.size() +
         wishes.rack.size() + groups::size_of(wishes.subscription);
}

size_t AssignedGroup::memory_bytes() const {
  return sizeof *this + size() * sizeof(Member) + member_bytes_ + subscriptions_.memory_bytes() +
         target_count_ * (sizeof(StreamPartition) + sizeof(Tenure));
}

Code AssignedGroup::check_commit(const Sender& sender, const Offsets& offsets,
                                 bool in_transaction) const {
  if (type_ == GroupType::share) return Code::group_id_not_found;
  // A consumer that assigns its own partitions, or an admin client.
  if (sender.generation.value < 0 && members_.empty()) return Code::none;
  const auto seat = members_.find(sender.member.id);
  if (seat == members_.end()) return Code::unknown_member_id;
  const Member& member = seat->second;
  if (!member.is_classic() && !in_transaction && !sender.knows_epochs)
    return Code::unsupported_version;
  // An epoch rises at any moment, so an older one is good for a partition held ever since.
  const auto has_held = [&](const auto& offset) {
    const Tenure* tenure = member.find(offset.first);
    return tenure != nullptr && tenure->since <= sender.generation;
  };
  // One that waits for its first target has an epoch from before it joined, in which an earlier
  // member with its id may have held any partition.
  const bool is_newcomer =
      member.previous_epoch == joining_epoch && member.tenures.empty() && member.epoch < epoch_;
  if (sender.generation == member.epoch && !is_newcomer) return Code::none;
  if (sender.generation < member.epoch && std::ranges::all_of(offsets, has_held)) return Code::none;
  return sender.knows_epochs && !member.is_classic() ? Code::stale_member_epoch
                                                     : Code::illegal_generation;
}

Code AssignedGroup::check_fetch(const Sender& sender) const {
  if (type_ == GroupType::share || (sender.member.id.empty() && sender.generation.value < 0))
    return Code::none;
  const auto seat = members_.find(sender.member.id);
  if (seat == members_.end()) return Code::unknown_member_id;
  if (sender.generation == seat->second.epoch) return Code::none;
  return seat->second.is_classic() ? Code::illegal_generation : Code::stale_member_epoch;
}

void AssignedGroup::keep_alive(Instant now, Member& member) {
  member.session_end =
      now + (member.is_classic() ? Milliseconds(member.profile.session_timeout_ms)
                                 : directory_.liveness(key_, type_).session_timeout);
  deadline_ = std::min(deadline_, member.session_end);
  // This repeats a write that failed, before the member is answered.
  save_if_unsaved();
}

void AssignedGroup::start_rebalance_timer(Instant now, Member& member) {
  const Milliseconds timeout =
      std::min(Milliseconds(member.profile.rebalance_timeout_ms), Group::max_rebalance_timeout);
  member.rebalance_end = std::min(member.rebalance_end, now + std::max(timeout, Milliseconds(1)));
  deadline_ = std::min(deadline_, member.rebalance_end);
}

void AssignedGroup::expire(Instant now) {
  deadline_ = Instant::max();
  for (Seat seat = members_.begin(); seat != members_.end();) {
    const Instant end = std::min(seat->second.session_end, seat->second.rebalance_end);
    if (end <= now) {
      remove(seat++);
    } else {
      deadline_ = std::min(deadline_, end);
      ++seat;
    }
  }
  // Members that fall silent together go in a few visits, and not in one visit each.
  deadline_ = std::max(deadline_, now + std::chrono::microseconds(10) * std::ssize(members_));
}

void AssignedGroup::touch(Seat seat) {
  unsaved_ids_.insert(seat->first);
  is_changed_ = true;
}

void AssignedGroup::raise_epoch() {
  epoch_ = epoch_ + 1;
  needs_targets_ = is_changed_ = true;
}

std::vector<Record> AssignedGroup::take_unsaved() {
  std::vector<Record> records;
  if (is_saving_ || !is_changed_) return records;
  if (std::exchange(must_save_all_, false)) {
    records.emplace_back(EpochRecord());
    unsaved_ids_.clear();
    for (const std::string& id : members_ | std::views::keys) unsaved_ids_.insert(id);
  }
  records.emplace_back(EpochRecord{StoredEpoch{type_, epoch_}});
  for (const std::string& id : std::exchange(unsaved_ids_, {})) {
    AssigneeRecord record{id};
    if (const auto seat = members_.find(id); seat != members_.end()) {
      record.value = encode(static_cast<const StoredAssignee&>(seat->second));
    }
    records.emplace_back(std::move(record));
  }
  is_changed_ = false;
  is_saving_ = true;
  awaiting_this_write_ = std::exchange(awaiting_next_write_, {});
  return records;
}

void AssignedGroup::saved(bool durable) {
  is_saving_ = false;
  must_save_all_ |= !durable;
  for (Callback<bool>& done : std::exchange(awaiting_this_write_, {})) done(durable);
}

void AssignedGroup::when_saved(Callback<bool> done) {
  if (is_saved()) return done(true);
  (is_changed_ ? awaiting_next_write_ : awaiting_this_write_).push_back(std::move(done));
}

void AssignedGroup::forget_saved() {
  is_changed_ = false;
  must_save_all_ = true;
  std::ranges::move(std::exchange(awaiting_next_write_, {}),
                    std::back_inserter(awaiting_this_write_));
}

AssignedDescription AssignedGroup::describe() const {
  AssignedDescription description{phase(), epoch_, assignment_epoch_, name_of(elect_assignor())};
  for (const auto& [id, member] : members_) {
    description.members.push_back({{id, member.instance},
                                   member.rack,
                                   member.profile.client_id,
                                   member.profile.client_host,
                                   member.epoch,
                                   member.is_classic(),
                                   member.subscription,
                                   member.assigned(),
                                   member.target});
  }
  return description;
}

}  // namespace weir::groups
