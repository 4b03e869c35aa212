#include "lake/checked_file.hpp"

#include <algorithm>

#include "base/document.hpp"
#include "base/log.hpp"
#include "tier2/object_store.hpp"

namespace weir::lake {
namespace {

constexpr DocumentKind annex_kind{"WLAN", 1};
/// A column of a row group is read by itself, and may be small.
constexpr size_t block_bytes = 16 * kib;
/// A thread keeps a buffer of up to this size, since fresh memory costs more than the read.
constexpr size_t most_kept_bytes = 2 * mib;

struct Annex {
  Bytes checksums;
  std::vector<Statistics> statistics;

  void fields(this auto& self, auto& visit) { visit(self.checksums, self.statistics); }
};

Bytes checksums_of(ByteView blocks) {
  Bytes checksums;
  for (size_t position = 0; position < blocks.size(); position += block_bytes) {
    checksums.resize(checksums.size() + sizeof(uint32_t));
    store_big_endian(&checksums[checksums.size() - sizeof(uint32_t)],
                     crc32c(blocks.substr(position, block_bytes)));
  }
  return checksums;
}

std::unexpected<Error> condemn(tier2::ObjectStore& store, const File& file, ByteView how) {
  const std::string where = store.describe(file.object.name);
  store.forget(file.object.name);
  if (!file.is_damaged.exchange(true)) {
    log::warning("a Parquet file will be built again", {{"file", where}, {"reason", how}});
  }
  return fail(ErrorCode::damaged, "the Parquet file {} {}; it will be built again from the records",
              where, how);
}

std::unexpected<Error> failed_read(tier2::ObjectStore& store, const File& file, Error error) {
  if (error.code == ErrorCode::not_found) return condemn(store, file, "is missing");
  if (error.code == ErrorCode::damaged) return condemn(store, file, "is cut short");
  return std::unexpected(std::move(error));
}

Result<Annex> annex_in(tier2::ObjectStore& store, const File& file, ByteView tail) {
  if (crc32c(tail) != file.object.tail_checksum) return condemn(store, file, "fails its checksum");
  const ByteView framed = tail.substr(sizeof(uint32_t), load_big_endian<uint32_t>(tail.data()));
  return parse_document<Annex>(annex_kind, framed, file.object.name);
}

}  // namespace

Object seal(Bytes& parquet, const std::vector<Statistics>& statistics) {
  // A file ends with its footer's length and four letters.
  const size_t footer_end = parquet.size() - 2 * sizeof(uint32_t);
  const size_t position =
      footer_end - std::byteswap(load_big_endian<uint32_t>(&parquet[footer_end]));
  const Annex annex{checksums_of(ByteView(parquet).substr(0, position)), statistics};
  Bytes inserted = Bytes(sizeof(uint32_t), '\0') + frame_document(annex_kind, encode(annex));
  store_big_endian(inserted.data(), static_cast<uint32_t>(inserted.size() - sizeof(uint32_t)));
  parquet.insert(position, inserted);
  return {.size_bytes = parquet.size(),
          .tail_position = position,
          .tail_checksum = crc32c(ByteView(parquet).substr(position))};
}

Result<std::shared_ptr<const CheckedFile>> CheckedFile::open(tier2::ObjectStore& store,
                                                             FileHandle file) {
  std::shared_ptr<CheckedFile> opened(new CheckedFile(store, std::move(file)));
  const Object& object = opened->file_->object;
  opened->tail_.resize(object.size_bytes - object.tail_position);
  if (Status read = store.read(object.name, object.tail_position, opened->tail_); !read) {
    return failed_read(store, *opened->file_, std::move(read).error());
  }
  WEIR_LET(annex, annex_in(store, *opened->file_, opened->tail_));
  opened->checksums_ = std::move(annex.checksums);
  opened->statistics_ = std::move(annex.statistics);
  return opened;
}

Status CheckedFile::read(uint64_t position, std::span<char> into) const {
  const Object& object = file_->object;
  if (position > object.size_bytes || into.size() > object.size_bytes - position) {
    return fail(ErrorCode::invalid_argument, "a read goes past the end of {}", object.name);
  }
  const uint64_t end = position + into.size();
  if (end > object.tail_position) {
    const uint64_t from = std::max(position, object.tail_position);
    tail_.copy(into.data() + (from - position), end - from, from - object.tail_position);
    into = into.first(from - position);
  }
  if (into.empty()) return {};

  const uint64_t first = position - position % block_bytes;
  const size_t size =
      std::min(round_up(position + into.size(), block_bytes), object.tail_position) - first;
  thread_local Bytes kept;
  Bytes large;
  Bytes& buffer = size <= most_kept_bytes ? kept : large;
  if (buffer.size() < size) buffer.resize(size);
  if (Status read = store_.read(object.name, first, {buffer.data(), size}); !read) {
    return failed_read(store_, *file_, std::move(read).error());
  }
  const ByteView expected = ByteView(checksums_).substr(first / block_bytes * sizeof(uint32_t));
  if (!expected.starts_with(checksums_of({buffer.data(), size}))) {
    return condemn(store_, *file_, "fails its checksum");
  }
  buffer.copy(into.data(), into.size(), position - first);
  return {};
}

Status check_file(tier2::ObjectStore& store, const File& file) {
  const Result<Bytes> stored = store.get(file.object.name);
  if (!stored) return failed_read(store, file, stored.error());
  if (stored->size() != file.object.size_bytes) return condemn(store, file, "has another size");
  const ByteView bytes = *stored;
  WEIR_LET(annex, annex_in(store, file, bytes.substr(file.object.tail_position)));
  if (checksums_of(bytes.substr(0, file.object.tail_position)) == annex.checksums) return {};
  return condemn(store, file, "fails its checksum");
}

}  // namespace weir::lake
