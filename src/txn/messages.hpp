#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "kafka_wire/code.hpp"
#include "shard/partition_key.hpp"

/// What producers and admin clients tell a transaction's coordinator, and what they hear back. The
/// protocol is Kafka's own, so outcomes are Kafka's codes.
namespace weir::txn {

using kafka_wire::Code;
using shard::PartitionKey;
using Milliseconds = std::chrono::milliseconds;

constexpr Milliseconds max_timeout = std::chrono::hours(24);
/// Every addition under protocol v1 stores all of a transaction's groups again.
constexpr size_t max_groups = 100;

/// A transactional id.
struct Key {
  TenantId tenant;
  std::string name;

  void fields(this auto& self, auto& visit) { visit(self.tenant, self.name); }
  friend auto operator<=>(const Key&, const Key&) = default;
};

/// The default is nobody.
struct Producer {
  ProducerId id{-1};
  ProducerEpoch epoch{-1};

  void fields(this auto& self, auto& visit) { visit(self.id, self.epoch); }
  friend auto operator<=>(const Producer&, const Producer&) = default;
};

/// In the first, a client adds partitions and groups before it writes to them. In the second
/// (KIP-890) a write adds them, and every transaction has an epoch of its own.
enum class Protocol { v1, v2 };

/// Where a transaction writes. The groups are those of the transactional id's tenant.
struct Participants {
  std::set<PartitionKey> partitions;
  std::set<std::string> groups;
};

struct Sender {
  Key key;
  Producer producer;
};

/// Who holds the transactional id after a call, if it succeeded.
struct Granted {
  Code code = Code::none;
  Producer producer;
};

struct Admission {
  Code code = Code::none;
  /// Those of a v1 write that were never added. The others are admitted all the same.
  Participants strays;
};

enum class Phase { empty, ongoing, committing, aborting, committed, aborted };

struct Listing {
  std::string name;
  Producer producer;
  Phase phase = Phase::empty;
  Milliseconds timeout{};
  /// Of the latest transaction, or -1.
  Timestamp began{-1};
};

struct Description {
  Listing listing;
  std::set<PartitionKey> partitions;
};

}  // namespace weir::txn
