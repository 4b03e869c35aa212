#include "ledger/copying.hpp"

#include <algorithm>
#include <ranges>

#include "ledger/placement.hpp"

namespace weir::ledger {
namespace {

/// A probe may be lost, so members are told again after so many repairs, even if nothing is new.
constexpr int repairs_per_reminder = 30;

/// Gives the members that have answered, once too few others are left to acknowledge an entry.
Task<Custody::Ends> fence(Custody& custody, const Ledger& ledger) {
  const size_t enough = ledger.members.size() - ledger.ack_quorum + 1;
  while (true) {
    std::vector<Request> reads;
    reads.reserve(ledger.members.size());
    for (const MemberId member : ledger.members)
      reads.push_back(custody.request(Request::Kind::read, member, ledger));
    Custody::Ends ends =
        co_await custody.canvass(std::move(reads), enough, custody.options.patience);
    if (ends.size() >= enough) co_return ends;
  }
}

Task<> repair(Custody& custody, Ledger ledger) {
  const std::vector<Node> live = custody.cluster.live_nodes();
  const auto is_live = [&](MemberId member) {
    return std::ranges::contains(live, member, &Node::member);
  };
  const std::vector<MemberId> before = ledger.members;
  std::ranges::stable_partition(ledger.members, is_live);
  std::vector<MemberId> holders;
  for (const MemberId member : place(live, before, custody.runtime)) {
    if (holders.size() == custody.options.write_quorum) break;
    if (!std::ranges::contains(before, member) && !co_await copy_to(custody, ledger, member))
      continue;
    holders.push_back(member);
  }
  // Those that are away may come back, so they count until there are enough without them.
  if (holders.size() < custody.options.write_quorum)
    std::ranges::remove_copy_if(before, std::back_inserter(holders), is_live);
  if (std::ranges::is_permutation(holders, before)) co_return {};
  co_return co_await custody.change([&](Chain& chain) {
    const auto found = std::ranges::find(chain.ledgers, ledger.id, &Ledger::id);
    if (found != chain.ledgers.end()) found->members = holders;
  });
}

}  // namespace

Task<std::vector<Entry>> fetch(Custody& custody, Ledger& ledger, EntryId from) {
  for (auto member = ledger.members.begin(); member != ledger.members.end(); ++member) {
    Request read = custody.request(Request::Kind::read, *member, ledger);
    read.from = from;
    read.wanted_bytes = custody.options.max_request_bytes;
    std::vector<Entry> entries = (co_await custody.ask(std::move(read))).entries;
    size_t count = 0;
    // A member may have entries past the end, which were never acknowledged.
    while (count < entries.size() && from + count < ledger.end &&
           entries[count].is_intact(from + count))
      ++count;
    if (count == 0) continue;
    entries.resize(count);
    std::ranges::rotate(ledger.members.begin(), member, member + 1);
    co_return entries;
  }
  co_return {};
}

Task<bool> copy_to(Custody& custody, Ledger ledger, MemberId target) {
  // The first append is empty, and finds out how much it has.
  for (Request append = custody.request(Request::Kind::append, target, ledger);;) {
    const EntryId from = append.from;
    const bool had_entries = !append.entries.empty();
    const Reply reply = co_await custody.ask(std::move(append));
    if (reply.verdict != Reply::Verdict::known || (had_entries && reply.end <= from))
      co_return false;
    if (reply.end >= ledger.end) co_return true;
    append = custody.request(Request::Kind::append, target, ledger);
    append.from = reply.end;
    append.entries = co_await fetch(custody, ledger, reply.end);
    if (append.entries.empty()) co_return false;
  }
}

Task<> recover(Custody& custody) {
  while (const Ledger* const open = custody.chain().open_ledger()) {
    Ledger ledger = *open;
    Custody::Ends ends = co_await fence(custody, ledger);
    // Members keep no gaps, so each of these denies every entry from here on.
    ledger.end = std::ranges::max(ends | std::views::values);
    // So no time is spent on a member that hangs, unless it is needed.
    std::ranges::stable_sort(ledger.members, std::greater(), [&](MemberId member) {
      return ends.contains(member) ? std::optional(ends[member]) : std::nullopt;
    });
    std::vector<MemberId> targets(ledger.members.begin(),
                                  ledger.members.begin() + std::ssize(ends));
    for (const MemberId member : place(custody.cluster.live_nodes(), targets, custody.runtime)) {
      if (!std::ranges::contains(targets, member)) targets.push_back(member);
    }
    std::vector<MemberId> holders;
    for (const MemberId target : targets) {
      if (holders.size() < ledger.ack_quorum && co_await copy_to(custody, ledger, target))
        holders.push_back(target);
    }
    if (holders.size() < ledger.ack_quorum) {
      co_await custody.sleep(custody.options.review_interval);
    } else {
      co_await custody.change([&](Chain& chain) { chain.close(ledger.end, holders); });
    }
  }
  co_return {};
}

Task<> keep_repaired(Custody& custody) {
  for (EntryId told;;) {
    for (int round = 0; round < repairs_per_reminder && told == custody.chain().trimmed; ++round) {
      co_await custody.sleep(custody.options.repair_interval);
      const std::vector<Ledger> ledgers = custody.chain().ledgers;
      for (const Ledger& ledger : ledgers) {
        if (ledger.is_closed) co_await repair(custody, ledger);
      }
    }
    told = custody.chain().trimmed;
    for (const Node& node : custody.cluster.live_nodes())
      custody.send(custody.request(Request::Kind::probe, node.member), [](const Reply&) {});
  }
}

}  // namespace weir::ledger
