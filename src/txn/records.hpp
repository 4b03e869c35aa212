#pragma once

#include <optional>

#include "streams/state_log.hpp"
#include "txn/messages.hpp"

/// What the coordinator stores. docs/transactions.md describes the bytes.
namespace weir::txn {

enum class Stage : uint8_t { empty = 0, ongoing = 1, committed = 2, aborted = 3 };

/// All that is durable of one transactional id.
struct Record {
  Producer holder;
  /// Who the holder was before, if it may not have heard of the change.
  Producer previous;
  int32_t timeout_ms = 0;
  Stage stage = Stage::empty;
  Timestamp began{-1};
  Timestamp updated;
  /// Whose transaction was committed or aborted.
  Producer ended;
  /// What has been added to an ongoing transaction.
  std::vector<PartitionKey> partitions;
  std::vector<std::string> groups;

  [[nodiscard]] bool is_decided() const {
    return stage == Stage::committed || stage == Stage::aborted;
  }
  [[nodiscard]] bool decides(Producer producer) const { return is_decided() && ended == producer; }

  void fields(this auto& self, auto& visit) {
    visit(self.holder, self.previous, self.timeout_ms, self.stage, self.began, self.updated,
          self.ended, self.partitions, self.groups);
  }
};

/// With no record, the change erases the id.
[[nodiscard]] streams::StateChange encode_record(const Key& key,
                                                 const std::optional<Record>& record);
[[nodiscard]] Result<std::pair<Key, std::optional<Record>>> decode_record(
    ByteView key, std::optional<ByteView> value);

/// Which partition of the internal stream holds an id. Stored data depends on the answer.
[[nodiscard]] PartitionId partition_of(const Key& key, int32_t partition_count);

}  // namespace weir::txn
