#include "journal/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/document.hpp"
#include "base/log.hpp"

namespace weir::journal {
namespace {

struct Record {
  RecordHeader header;
  ByteView entries;
};

/// Finds intact records in one file through a window of bounded size.
class Scanner {
 public:
  Scanner(Directory& directory, FileId id, File& file, uint64_t file_bytes)
      : directory_(directory),
        id_(id),
        file_(file),
        size_(file_bytes - file_bytes % sector_bytes) {}

  [[nodiscard]] uint64_t size() const { return size_; }

  /// The bytes must lie within the file. The view lasts until the next call.
  Result<ByteView> view(uint64_t position, size_t length) {
    if (position < window_position_ || position + length > window_position_ + window_bytes_) {
      window_position_ = position - position % sector_bytes;
      const size_t wanted = std::max(round_up(length, sector_bytes) + sector_bytes, 4 * mib);
      window_bytes_ = std::min<uint64_t>(wanted, size_ - window_position_);
      if (window_.size() < window_bytes_) window_ = Buffer(window_bytes_);
      WEIR_TRY(file_.read(window_position_, {window_.data(), window_bytes_}));
    }
    return ByteView(window_.data() + (position - window_position_), length);
  }

  Result<std::optional<Record>> record_at(uint64_t position) {
    if (position + sizeof(RecordHeader) > size_) return std::nullopt;
    WEIR_LET(header_bytes, view(position, sizeof(RecordHeader)));
    const RecordHeader header = RecordHeader::load(header_bytes.data());
    if (header.magic != record_magic || header.shard != id_.shard ||
        position + header.record_bytes() > size_) {
      return std::nullopt;
    }
    WEIR_LET(entries, view(position + sizeof header, header.entries_bytes));
    if (header.checksum != header.checksum_after(crc32c(entries, directory_.salt()))) {
      return std::nullopt;
    }
    return Record{header, entries};
  }

 private:
  Directory& directory_;
  const FileId id_;
  File& file_;
  const uint64_t size_;
  Buffer window_;
  uint64_t window_position_ = 0;
  size_t window_bytes_ = 0;
};

struct ScannedFile {
  FileId id;
  std::shared_ptr<File> file;
  /// Where the last replayed record ends.
  uint64_t records_end = file_header_bytes;
  /// Where the last byte that is not zero ends, if that is further.
  uint64_t written_end = 0;
};

class Recovery {
 public:
  Recovery(Directory& directory, const Position& checkpointed,
           const std::function<Status(const StoredEntry&)>& apply)
      : directory_(directory), position_(checkpointed), apply_(apply) {}

  Result<Position> run() {
    WEIR_LET(ids, directory_.list());
    const FileId first = position_.next_file;
    if (!std::ranges::contains(ids, first)) {
      return damaged(directory_.path_of(first),
                     "it is missing, or tier 2 is older than the journal");
    }
    std::vector<FileId> archived;
    for (const FileId id : ids) {
      if (id.shard != first.shard) continue;
      if (id < first) {
        archived.push_back(id);
      } else {
        WEIR_TRY(scan(id));
      }
    }
    for (const ScannedFile& scanned : files_) WEIR_TRY(finish(scanned));
    WEIR_TRY(directory_.remove(archived));
    position_.epoch = position_.epoch + 1;
    return position_;
  }

 private:
  Status scan(FileId id) {
    WEIR_LET(file, directory_.open(id));
    WEIR_LET(size, file->size());
    Scanner scanner(directory_, id, *file, size);
    ScannedFile& scanned = files_.emplace_back(id, file);
    WEIR_TRY(replay(scanner, scanned));
    return examine_rest(scanner, scanned);
  }

  Status replay(Scanner& scanner, ScannedFile& scanned) {
    for (uint64_t position = file_header_bytes;;) {
      WEIR_LET(record, scanner.record_at(position));
      if (record && record->header.sequence == position_.sequence + 1 &&
          record->header.epoch >= position_.epoch) {
        WEIR_TRY(apply_entries(*record, scanned.id, position + sizeof(RecordHeader)));
        const RecordHeader& header = record->header;
        position_ = {scanned.id.next(), header.epoch, header.sequence, header.time};
        scanned.records_end = position += header.record_bytes();
      } else if (position % sector_bytes != 0) {
        position = round_up(position, sector_bytes);
      } else {
        return {};
      }
    }
  }

  Status apply_entries(const Record& record, FileId id, uint64_t position) {
    const auto unreadable = [&](std::string_view why) {
      return damaged(directory_.path_of(id), fmt::format("at byte {}, {}", position, why));
    };
    for (ByteView rest = record.entries; !rest.empty();) {
      uint32_t length = 0;
      if (rest.size() < entry_header_bytes) return unreadable("an entry is cut short");
      std::memcpy(&length, rest.data() + sizeof(EntryType), sizeof length);
      if (length > rest.size() - entry_header_bytes) return unreadable("an entry is cut short");
      const Status applied =
          apply_({static_cast<EntryType>(rest.front()),
                  rest.substr(entry_header_bytes, length),
                  {id, static_cast<uint32_t>(position + entry_header_bytes), length},
                  {record.header.time, record.header.arrival}});
      if (!applied) return unreadable(applied.error().message);
      rest.remove_prefix(entry_header_bytes + length);
      position += entry_header_bytes + length;
    }
    return {};
  }

  /// Every write starts a sector, so only those places can hold proof of damage.
  Status examine_rest(Scanner& scanner, ScannedFile& scanned) {
    static constexpr std::array<char, sector_bytes> zeros{};
    for (uint64_t position = scanned.records_end; position < scanner.size();) {
      const uint64_t sector_end = round_up(position + 1, sector_bytes);
      WEIR_LET(bytes, scanner.view(position, sector_end - position));
      if (bytes != ByteView(zeros.data(), bytes.size())) {
        scanned.written_end = sector_end;
        WEIR_LET(record, scanner.record_at(position));
        if (record && record->header.durable > position_.sequence) return report_damage();
      }
      position = sector_end;
    }
    return {};
  }

  [[nodiscard]] Status report_damage() const {
    const Sequence missing = position_.sequence + 1;
    const auto torn = std::ranges::find_if(files_, &ScannedFile::written_end);
    if (torn->id > position_.next_file) {
      return damaged(directory_.path_of(position_.next_file),
                     fmt::format("it is missing or empty, and record {} was synced", missing));
    }
    return damaged(directory_.path_of(torn->id),
                   fmt::format("record {}, expected after byte {}, was synced but cannot be read",
                               missing, torn->records_end));
  }

  Status finish(const ScannedFile& scanned) {
    if (scanned.written_end != 0) {
      const Location torn{scanned.id, static_cast<uint32_t>(scanned.records_end),
                          static_cast<uint32_t>(scanned.written_end - scanned.records_end)};
      WEIR_LET(path, directory_.set_aside(torn));
      log::warning("set aside the end of a journal file, which a crash left unfinished",
                   {{"file", path}, {"bytes", torn.length}});
    }
    // After a crash of the process alone, the last records may still be only in a volatile cache.
    WEIR_TRY(scanned.file->truncate(round_up(scanned.records_end, sector_bytes)));
    return scanned.file->sync();
  }

  Directory& directory_;
  Position position_;
  const std::function<Status(const StoredEntry&)>& apply_;
  std::vector<ScannedFile> files_;
};

}  // namespace

Result<Position> recover(Directory& directory, const Position& checkpointed,
                         const std::function<Status(const StoredEntry&)>& apply) {
  return Recovery(directory, checkpointed, apply).run();
}

}  // namespace weir::journal
