#pragma once

#include <deque>

#include "ledger/custody.hpp"

namespace weir::ledger {

/// Sends entries to the members of a chain's open ledger, without waiting for earlier ones, and
/// opens another ledger when one of those is slow or gone. The chain must have been recovered.
class Appender {
 public:
  Appender(Custody& custody, std::function<void()> on_acknowledged);

  /// Opens the first ledger, and each later one. It never ends.
  Task<> keep_open();

  EntryId append(ByteView bytes, Pin owner);
  /// The entries before this are each on an ack quorum.
  [[nodiscard]] EntryId acknowledged() const { return acknowledged_; }
  [[nodiscard]] size_t held_bytes() const {
    return bytes_before(end()) - bytes_before(first_held_);
  }

 private:
  struct Follower {
    MemberId member;
    /// It has those before `durable`, and has been sent those before `sent`.
    EntryId durable;
    EntryId sent;
    /// When it last had all, or got further; and when it was last sent what it lacks.
    Instant heard;
    Instant resent;
    /// Nothing more is sent to it, or held back for it.
    bool is_left_behind = false;
  };
  struct Held {
    Entry entry;
    /// Of all the entries up to it.
    uint64_t total_bytes;
  };

  [[nodiscard]] EntryId end() const { return first_held_ + held_.size(); }
  [[nodiscard]] uint64_t bytes_before(EntryId id) const;
  void send_all();
  void send_to(Follower& follower);
  void hear(LedgerId ledger, MemberId member, const Reply& reply);
  void release();

  /// Sends again what may have been lost, and says whether a member is slow or gone.
  bool review(std::span<const Node> live);
  Task<std::vector<MemberId>> choose_members(std::vector<Node> live);
  Task<> open_ledger(std::vector<MemberId> members);

  Custody& custody_;
  const Options& options_ = custody_.options;
  const std::function<void()> on_acknowledged_;

  /// Of the open ledger. There are none while the next is being opened.
  std::vector<Follower> followers_;
  Ledger ledger_;
  Instant opened_;
  EntryId acknowledged_ = custody_.chain().end;
  EntryId first_held_ = acknowledged_;
  std::deque<Held> held_;
  uint64_t released_bytes_ = 0;
  bool is_send_posted_ = false;
  const Pin life_ = std::make_shared<char>();
};

}  // namespace weir::ledger
