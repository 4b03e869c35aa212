#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "base/bytes.hpp"
#include "base/disk.hpp"
#include "base/document.hpp"
#include "base/ids.hpp"

/// The journal's records and entries, as docs/storage-format.md describes them.
namespace weir::journal {

/// Counts a shard's records from 1, through all its files and epochs.
using Sequence = Quantity<struct SequenceTag, uint64_t>;

/// A file starts with a document that fills one sector, and its version covers the records too.
constexpr DocumentKind file_kind{"WJNL", 3};
constexpr size_t file_header_bytes = sector_bytes;

constexpr std::array<char, 4> record_magic{'W', 'R', 'E', 'C'};

/// Precedes the entries of a record. Stored as it lies in memory, little-endian.
struct RecordHeader {
  /// Of the entries and then the rest of this header, starting from the data directory's salt.
  uint32_t checksum = 0;
  std::array<char, 4> magic = record_magic;
  uint32_t entries_bytes = 0;
  ShardId shard;
  ShardEpoch epoch;
  uint32_t unused = 0;
  Sequence sequence;
  /// Every record up to this one had been synced before this record's write began.
  Sequence durable;
  LogicalTime time;
  Timestamp arrival;

  [[nodiscard]] static RecordHeader load(const char* from) {
    RecordHeader header;
    std::memcpy(&header, from, sizeof header);
    return header;
  }
  void store(char* to) const { std::memcpy(to, this, sizeof *this); }

  [[nodiscard]] size_t record_bytes() const { return sizeof *this + entries_bytes; }

  [[nodiscard]] uint32_t checksum_after(uint32_t entries_checksum) const {
    const ByteView bytes(reinterpret_cast<const char*>(this), sizeof *this);
    return crc32c(bytes.substr(sizeof checksum), entries_checksum);
  }
};
static_assert(sizeof(RecordHeader) == 56 && std::has_unique_object_representations_v<RecordHeader>);

/// An entry is a one-byte type, a four-byte length and a body. The layer above gives them meaning.
using EntryType = uint8_t;
constexpr size_t entry_header_bytes = sizeof(EntryType) + sizeof(uint32_t);

/// When a record was made. Its entries share the stamp.
struct Stamp {
  LogicalTime time;
  Timestamp arrival;
};

}  // namespace weir::journal
