#include "ledger/appender.hpp"

#include <algorithm>

#include "ledger/placement.hpp"

namespace weir::ledger {

Appender::Appender(Custody& custody, std::function<void()> on_acknowledged)
    : custody_(custody), on_acknowledged_(std::move(on_acknowledged)) {}

uint64_t Appender::bytes_before(EntryId id) const {
  return id <= first_held_ ? released_bytes_ : held_[id - first_held_ - 1].total_bytes;
}

EntryId Appender::append(ByteView bytes, Pin owner) {
  const EntryId id = end();
  held_.push_back({Entry::make(id, bytes, std::move(owner)), bytes_before(id) + bytes.size()});
  if (!std::exchange(is_send_posted_, true)) {
    // Entries that are added by the same job go in one request.
    custody_.executor.post([this, life = std::weak_ptr(life_)] {
      if (!life.expired()) send_all();
    });
  }
  return id;
}

void Appender::send_all() {
  is_send_posted_ = false;
  for (Follower& follower : followers_) send_to(follower);
}

void Appender::send_to(Follower& follower) {
  if (follower.is_left_behind || custody_.is_deposed()) return;
  if (follower.durable == follower.sent) follower.heard = follower.resent = custody_.runtime.now();
  while (follower.sent < end()) {
    Request request = custody_.request(Request::Kind::append, follower.member, ledger_);
    request.from = follower.sent;
    const uint64_t limit = bytes_before(follower.sent) + options_.max_request_bytes;
    for (; follower.sent < end() && bytes_before(follower.sent) < limit;
         follower.sent = follower.sent + 1)
      request.entries.push_back(held_[follower.sent - first_held_].entry);
    custody_.send(std::move(request),
                  std::bind_front(&Appender::hear, this, ledger_.id, follower.member));
  }
}

void Appender::hear(LedgerId ledger, MemberId member, const Reply& reply) {
  const auto follower = std::ranges::find(followers_, member, &Follower::member);
  if (ledger != ledger_.id || follower == followers_.end() ||
      reply.verdict != Reply::Verdict::known || reply.end <= follower->durable)
    return;
  follower->durable = reply.end;
  follower->sent = std::max(follower->sent, reply.end);
  follower->heard = follower->resent = custody_.runtime.now();
  EntryId reached = acknowledged_;
  for (const Follower& one : followers_) {
    const auto has_as_much = [&](const Follower& other) { return other.durable >= one.durable; };
    if (std::cmp_greater_equal(std::ranges::count_if(followers_, has_as_much), ledger_.ack_quorum))
      reached = std::max(reached, one.durable);
  }
  const bool has_moved = std::exchange(acknowledged_, reached) != reached;
  release();
  if (has_moved) on_acknowledged_();
}

void Appender::release() {
  EntryId needed = acknowledged_;
  for (Follower& follower : followers_) {
    follower.is_left_behind |=
        follower.durable < acknowledged_ &&
        bytes_before(acknowledged_) - bytes_before(follower.durable) > options_.max_lag_bytes;
    if (!follower.is_left_behind) needed = std::min(needed, follower.durable);
  }
  released_bytes_ = bytes_before(needed);
  for (; first_held_ < needed; first_held_ = first_held_ + 1) held_.pop_front();
}

bool Appender::review(std::span<const Node> live) {
  const Instant now = custody_.runtime.now();
  bool is_troubled = followers_.empty();
  for (Follower& follower : followers_) {
    const bool is_waited_for = follower.durable < end();
    is_troubled |= follower.is_left_behind ||
                   !std::ranges::contains(live, follower.member, &Node::member) ||
                   (is_waited_for && now > follower.heard + options_.patience);
    if (!is_waited_for || now < follower.resent + options_.patience / 2) continue;
    const Instant heard = follower.heard;
    follower.sent = follower.durable;
    send_to(follower);
    follower.heard = heard;
  }
  return is_troubled;
}

Task<std::vector<MemberId>> Appender::choose_members(std::vector<Node> live) {
  std::vector<Request> probes;
  probes.reserve(live.size());
  for (const Node& node : live)
    probes.push_back(custody_.request(Request::Kind::probe, node.member));
  Custody::Ends quick = co_await custody_.canvass(probes, live.size(), options_.probe_time);
  if (quick.size() < options_.ack_quorum)
    quick = co_await custody_.canvass(probes, options_.ack_quorum, options_.patience);
  std::erase_if(live, [&](const Node& node) { return !quick.contains(node.member); });
  std::vector<MemberId> members = place(std::move(live), {}, custody_.runtime);
  members.resize(std::min(members.size(), options_.write_quorum));
  co_return members;
}

Task<> Appender::open_ledger(std::vector<MemberId> members) {
  co_await custody_.change([&](Chain& chain) {
    // From now on the old ledger acknowledges nothing, since it may be closed at any moment.
    std::vector<MemberId> holders;
    for (const Follower& follower : std::exchange(followers_, {})) {
      if (follower.durable >= acknowledged_) holders.push_back(follower.member);
    }
    if (chain.open_ledger() != nullptr) chain.close(acknowledged_, std::move(holders));
    chain.ledgers.push_back({.id = std::exchange(chain.next_ledger, chain.next_ledger + 1),
                             .first = acknowledged_,
                             .members = members,
                             .ack_quorum = options_.ack_quorum});
  });
  ledger_ = custody_.chain().ledgers.back();
  opened_ = custody_.runtime.now();
  for (const MemberId member : members)
    followers_.push_back({member, acknowledged_, acknowledged_});
  release();
  send_all();
  co_return {};
}

Task<> Appender::keep_open() {
  for (;; co_await custody_.sleep(options_.review_interval)) {
    const std::vector<Node> live = custody_.cluster.live_nodes();
    const bool is_old = live.size() > options_.write_quorum &&
                        custody_.runtime.now() > opened_ + options_.ledger_age;
    const bool is_short = followers_.size() < std::min(live.size(), options_.write_quorum);
    if (!review(live) && !is_old && !is_short) continue;
    std::vector<MemberId> members = co_await choose_members(live);
    if (members.size() < options_.ack_quorum) continue;
    const bool is_better = members.size() > followers_.size() ||
                           (is_old && members.size() == followers_.size()) ||
                           review(custody_.cluster.live_nodes());
    // Acknowledgements wait for the change, so it is not begun while it could not be stored.
    if (is_better && co_await custody_.can_change()) co_await open_ledger(std::move(members));
  }
}

}  // namespace weir::ledger
