#include "journal/scanner.hpp"

#include <algorithm>

namespace weir::journal {

Result<ByteView> Scanner::view(uint64_t position, size_t length) {
  if (position < window_position_ || position + length > window_position_ + window_bytes_) {
    window_position_ = position - position % sector_bytes;
    const size_t wanted = std::max(round_up(length, sector_bytes) + sector_bytes, 4 * mib);
    window_bytes_ = std::min<uint64_t>(wanted, size_ - window_position_);
    if (window_.size() < window_bytes_) window_ = Buffer(window_bytes_);
    WEIR_TRY(read_(window_position_, {window_.data(), window_bytes_}));
  }
  return ByteView(window_.data() + (position - window_position_), length);
}

Result<std::optional<Record>> Scanner::record_at(uint64_t position) {
  if (position + sizeof(RecordHeader) > size_) return std::nullopt;
  WEIR_LET(header_bytes, view(position, sizeof(RecordHeader)));
  const RecordHeader header = RecordHeader::load(header_bytes.data());
  if (header.magic != record_magic || header.shard != id_.shard ||
      position + header.record_bytes() > size_) {
    return std::nullopt;
  }
  WEIR_LET(entries, view(position + sizeof header, header.entries_bytes));
  if (header.checksum != header.checksum_after(crc32c(entries, salt_))) return std::nullopt;
  return Record{header, entries};
}

}  // namespace weir::journal
