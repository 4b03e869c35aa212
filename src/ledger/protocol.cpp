#include "ledger/protocol.hpp"

#include <algorithm>

#include "base/document.hpp"

namespace weir::ledger {

Entry Entry::make(EntryId id, ByteView bytes, Pin owner) {
  return {bytes, std::move(owner), crc32c(bytes, static_cast<uint32_t>(id.value))};
}

bool Entry::is_intact(EntryId id) const { return make(id, bytes, nullptr).checksum == checksum; }

void Chain::close(EntryId at, std::vector<MemberId> holders) {
  Ledger& last = ledgers.back();
  last.is_closed = true;
  last.end = end = at;
  last.members = std::move(holders);
  trim(trimmed);
}

void Chain::trim(EntryId before) {
  trimmed = std::max(trimmed, before);
  std::erase_if(ledgers, [this](const Ledger& one) {
    return one.is_closed && one.end <= std::max(one.first, trimmed);
  });
}

Request Request::about(ShardId shard, const Chain& chain, Kind kind, MemberId to,
                       const Ledger& ledger) {
  return {.kind = kind,
          .to = to,
          .shard = shard,
          .epoch = chain.epoch,
          .trimmed = chain.trimmed,
          .oldest_ledger = chain.ledgers.empty() ? chain.next_ledger : chain.ledgers.front().id,
          .ledger = ledger.id,
          .ledger_first = ledger.first};
}

}  // namespace weir::ledger
