#pragma once

#include <string>

#include "base/runtime.hpp"
#include "ledger/protocol.hpp"

namespace weir::ledger {

struct Node {
  MemberId member;
  std::string rack;
};

/// Rises with each change of a chain. One that has never been stored is empty, at revision 0.
using Revision = Quantity<struct RevisionTag, uint64_t>;

struct StoredChain {
  Chain chain;
  Revision revision;
};

/// The rest of the cluster, as a chain's owner reaches it. Each callback runs later on the owner's
/// executor, or never. A call that is not answered may still take effect, at any time.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual void call(Request request, Callback<Reply> done) = 0;

  virtual void load(ShardId shard, Callback<StoredChain> done) = 0;
  /// Stores `chain` if the revision is still `expected`. Either way it gives what is stored then.
  virtual void swap(ShardId shard, Revision expected, Chain chain, Callback<StoredChain> done) = 0;

  /// Those that take new entries. It may be out of date: no safety rests on it.
  [[nodiscard]] virtual std::vector<Node> live_nodes() = 0;
};

struct Options {
  size_t write_quorum = 3;
  size_t ack_quorum = 2;
  /// How long an answer may take before the request is sent again, or to another member.
  Duration patience = std::chrono::milliseconds(500);
  /// How long to wait for more members than are needed, when choosing among them.
  Duration probe_time = std::chrono::milliseconds(100);
  /// How often the members of the open ledger are reviewed, and those of the closed ones.
  Duration review_interval = std::chrono::milliseconds(50);
  Duration repair_interval = std::chrono::seconds(1);
  /// After this a ledger makes way for another, so that new nodes get their share.
  Duration ledger_age = std::chrono::minutes(10);
  size_t max_request_bytes = 4 * mib;
  /// A member for which more than this is held back is left behind.
  size_t max_lag_bytes = 64 * mib;
};

}  // namespace weir::ledger
