#pragma once

#include <map>

#include "ledger/cluster.hpp"
#include "ledger/task.hpp"

namespace weir::ledger {

/// An owner's hold on one chain: the chain as it has stored it, and the way to its members.
class Custody {
 public:
  /// `on_deposed` is called once, when somebody else turns out to have taken the chain over.
  Custody(Runtime& clock, Executor& owner, Cluster& others, const Options& given, ShardId shard,
          std::function<void()> on_deposed)
      : runtime(clock),
        executor(owner),
        cluster(others),
        options(given),
        shard_(shard),
        on_deposed_(std::move(on_deposed)) {}

  [[nodiscard]] const Chain& chain() const { return stored_.chain; }
  [[nodiscard]] bool is_deposed() const { return is_deposed_; }

  /// Raises the chain's epoch, so that no earlier owner can change it.
  Task<> take();
  /// Stores a change, after those that were begun before it, however many tries that takes. It
  /// never ends once the owner has been deposed.
  Task<> change(std::function<void(Chain&)> edit);
  /// Whether chains can be reached at present.
  Task<bool> can_change();

  [[nodiscard]] Request request(Request::Kind kind, MemberId to, const Ledger& ledger = {}) const {
    return Request::about(shard_, chain(), kind, to, ledger);
  }
  /// `done` is not called once this has been destroyed.
  void send(Request request, Callback<Reply> done);
  Task<Reply> ask(Request request);
  /// Sends them all, and gives the ends of the members that know theirs, once there are `enough` or
  /// the time has run out.
  using Ends = std::map<MemberId, EntryId>;
  Task<Ends> canvass(std::vector<Request> requests, size_t enough, Duration timeout);
  [[nodiscard]] Answer<> sleep(Duration time) const { return {executor, time}; }

  Runtime& runtime;
  Executor& executor;
  Cluster& cluster;
  const Options options;

 private:
  /// Gives what is stored, once that is `proposed` or can no longer become so.
  Task<StoredChain> settle(Chain proposed);
  void depose();

  const ShardId shard_;
  const std::function<void()> on_deposed_;
  StoredChain stored_;
  bool is_changing_ = false;
  bool is_deposed_ = false;
  const Pin life_ = std::make_shared<char>();
};

}  // namespace weir::ledger
