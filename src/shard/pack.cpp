#include "shard/pack.hpp"

#include <zstd.h>

#include <cstring>
#include <memory>

#include "base/document.hpp"
#include "record/repack.hpp"

namespace weir::shard {
namespace {

constexpr DocumentKind pack_kind{"WPAK", 2};
constexpr size_t batch_block_bytes = 256 * kib;
constexpr size_t page_block_bytes = 32 * kib;
/// On events, higher levels take half as long again and save nothing.
constexpr int pack_zstd_level = 1;
/// Far more than the frames of 2 GiB need.
constexpr size_t max_table_bytes = 1 * mib;

/// The table is a frame that zstd skips, so its own tools can decompress a pack.
struct SkippableHeader {
  uint32_t magic = ZSTD_MAGIC_SKIPPABLE_START;
  uint32_t bytes = 0;
};
static_assert(sizeof(SkippableHeader) == PackTable::prefix_bytes);

struct StoredTable {
  uint32_t number = 0;
  uint64_t page_bytes = 0;
  uint64_t batch_bytes = 0;
  std::vector<uint32_t> frame_sizes;
  uint32_t frames_checksum = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.number, self.page_bytes, self.batch_bytes, self.frame_sizes, self.frames_checksum);
  }
};

size_t block_count(uint64_t bytes, size_t block_bytes) {
  return round_up(bytes, block_bytes) / block_bytes;
}

}  // namespace

Result<size_t> PackTable::measure(ByteView prefix, std::string_view name) {
  SkippableHeader header;
  std::memcpy(&header, prefix.data(), sizeof header);
  if (header.bytes > max_table_bytes) return damaged(name, "its table has an impossible size");
  return sizeof header + header.bytes;
}

Result<PackTable> PackTable::parse(ByteView stored, uint32_t number, std::string_view name) {
  WEIR_LET(listed, parse_document<StoredTable>(pack_kind, stored.substr(prefix_bytes), name));
  if (listed.number != number) return damaged(name, "it belongs under another name");
  if (listed.frame_sizes.size() != block_count(listed.page_bytes, page_block_bytes) +
                                       block_count(listed.batch_bytes, batch_block_bytes)) {
    return damaged(name, "its table does not add up");
  }
  PackTable table;
  table.batch_bytes_ = listed.batch_bytes;
  table.page_bytes_ = listed.page_bytes;
  table.frames_checksum_ = listed.frames_checksum;
  table.starts_.reserve(listed.frame_sizes.size() + 1);
  table.starts_.push_back(stored.size());
  for (const uint32_t bytes : listed.frame_sizes)
    table.starts_.push_back(table.starts_.back() + bytes);
  return table;
}

auto PackTable::block_at(uint64_t position) const -> std::optional<Block> {
  const bool is_page = position >= pack_pages_position;
  const uint64_t origin = is_page ? pack_pages_position : 0;
  const uint64_t end = origin + (is_page ? page_bytes_ : batch_bytes_);
  if (position >= end) return std::nullopt;
  const size_t block_bytes = is_page ? page_block_bytes : batch_block_bytes;
  const uint64_t start = position - position % block_bytes;
  const size_t frame =
      (start - origin) / block_bytes + (is_page ? 0 : block_count(page_bytes_, page_block_bytes));
  return Block{start, std::min<size_t>(block_bytes, end - start), starts_[frame],
               starts_[frame + 1] - starts_[frame]};
}

bool decompress_block(ByteView frame, std::span<char> into) {
  using Context = std::unique_ptr<ZSTD_DCtx, decltype([](ZSTD_DCtx* one) { ZSTD_freeDCtx(one); })>;
  thread_local const Context context(ZSTD_createDCtx());
  return ZSTD_decompressDCtx(context.get(), into.data(), into.size(), frame.data(), frame.size()) ==
         into.size();
}

uint32_t PackWriter::add_batch(ByteView bytes) { return batches_.add(bytes, batch_block_bytes); }

uint32_t PackWriter::add_page(ByteView bytes) {
  return pack_pages_position + pages_.add(bytes, page_block_bytes);
}

Bytes PackWriter::finish(uint32_t number) && {
  StoredTable listed{number, pages_.bytes, batches_.bytes};
  for (Section* section : {&pages_, &batches_}) {
    if (!section->pending.empty()) section->compress(section->pending);
    listed.frame_sizes.insert(listed.frame_sizes.end(), section->frame_sizes.begin(),
                              section->frame_sizes.end());
    listed.frames_checksum = crc32c(section->frames, listed.frames_checksum);
  }
  const Bytes table = frame_document(pack_kind, encode(listed));
  const SkippableHeader header{.bytes = static_cast<uint32_t>(table.size())};
  batches_.frames.insert(
      0, Bytes(reinterpret_cast<const char*>(&header), sizeof header) + table + pages_.frames);
  return std::move(batches_.frames);
}

uint32_t PackWriter::Section::add(ByteView more, size_t block_bytes) {
  const uint64_t position = std::exchange(bytes, bytes + more.size());
  WEIR_ASSERT(bytes <= pack_pages_position);
  while (pending.size() + more.size() >= block_bytes) {
    const ByteView part = more.substr(0, block_bytes - pending.size());
    compress(pending.empty() ? part : pending.append(part));
    pending.clear();
    more.remove_prefix(part.size());
  }
  pending.append(more);
  return position;
}

void PackWriter::Section::compress(ByteView block) {
  const size_t start = frames.size();
  record::append_compressed(frames, block, record::Codec::zstd, pack_zstd_level);
  frame_sizes.push_back(frames.size() - start);
}

}  // namespace weir::shard
