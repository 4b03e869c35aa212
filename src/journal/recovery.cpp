#include "journal/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/document.hpp"
#include "base/log.hpp"
#include "journal/scanner.hpp"

namespace weir::journal {
namespace {

struct ScannedFile {
  FileId id;
  std::shared_ptr<File> file;
  /// Where the last replayed record ends.
  uint64_t records_end = file_header_bytes;
  /// Where the last byte that is not zero ends, if that is further.
  uint64_t written_end = 0;
};

using Apply = std::function<Status(const StoredEntry&)>;

Status apply_entries(const Directory& directory, const Record& record, FileId id, uint64_t position,
                     const Apply& apply) {
  const auto unreadable = [&](std::string_view why) {
    return damaged(directory.path_of(id), fmt::format("at byte {}, {}", position, why));
  };
  for (ByteView rest = record.entries; !rest.empty();) {
    uint32_t length = 0;
    if (rest.size() < entry_header_bytes) return unreadable("an entry is cut short");
    std::memcpy(&length, rest.data() + sizeof(EntryType), sizeof length);
    if (length > rest.size() - entry_header_bytes) return unreadable("an entry is cut short");
    const Status applied =
        apply({static_cast<EntryType>(rest.front()),
               rest.substr(entry_header_bytes, length),
               {id, static_cast<uint32_t>(position + entry_header_bytes), length},
               {record.header.time, record.header.arrival}});
    if (!applied) return unreadable(applied.error().message);
    rest.remove_prefix(entry_header_bytes + length);
    position += entry_header_bytes + length;
  }
  return {};
}

/// Visits a file's intact records, whatever lies between them. A file whose header is damaged has
/// none.
Status visit_intact(Directory& directory, FileId id,
                    const std::function<Status(const Record&, uint64_t position)>& visit) {
  const Result<std::shared_ptr<File>> file = directory.open(id);
  if (!file)
    return file.error().code == ErrorCode::damaged ? Status() : std::unexpected(file.error());
  WEIR_LET(size, (*file)->size());
  Scanner scanner(id, directory.salt(), size, std::bind_front(&File::read, *file));
  for (uint64_t position = file_header_bytes; position < scanner.size();) {
    WEIR_LET(record, scanner.record_at(position));
    if (record) WEIR_TRY(visit(*record, position + sizeof(RecordHeader)));
    // Records need not start a sector, and the length of a damaged one means nothing.
    position += record ? record->header.record_bytes() : 1;
  }
  return {};
}

class Recovery {
 public:
  Recovery(Directory& directory, const Position& checkpointed,
           const std::function<Status(const StoredEntry&)>& apply)
      : directory_(directory), position_(checkpointed), apply_(apply) {}

  Status scan_all() {
    WEIR_LET(ids, directory_.list());
    const FileId first = position_.next_file;
    if (!std::ranges::contains(ids, first)) {
      return damaged(directory_.path_of(first),
                     "it is missing, or tier 2 is older than the journal");
    }
    for (const FileId id : ids) {
      if (id.shard != first.shard) continue;
      if (id < first) {
        archived_.push_back(id);
      } else {
        WEIR_TRY(scan(id));
      }
    }
    return {};
  }

  Result<Position> run() {
    WEIR_TRY(scan_all());
    for (const ScannedFile& scanned : files_) WEIR_TRY(finish(scanned));
    WEIR_TRY(directory_.remove(archived_));
    position_.epoch = position_.epoch + 1;
    return position_;
  }

 private:
  Status scan(FileId id) {
    WEIR_LET(file, directory_.open(id));
    WEIR_LET(size, file->size());
    Scanner scanner(id, directory_.salt(), size, std::bind_front(&File::read, file));
    ScannedFile& scanned = files_.emplace_back(id, file);
    WEIR_TRY(replay(scanner, scanned));
    return examine_rest(scanner, scanned);
  }

  Status replay(Scanner& scanner, ScannedFile& scanned) {
    for (uint64_t position = file_header_bytes;;) {
      WEIR_LET(record, scanner.record_at(position));
      if (record && record->header.sequence == position_.sequence + 1 &&
          record->header.epoch >= position_.epoch) {
        WEIR_TRY(apply_entries(directory_, *record, scanned.id, position + sizeof(RecordHeader),
                               apply_));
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
  std::vector<FileId> archived_;
};

}  // namespace

Result<Position> recover(Directory& directory, const Position& checkpointed,
                         const std::function<Status(const StoredEntry&)>& apply) {
  return Recovery(directory, checkpointed, apply).run();
}

Status rehearse_recovery(Directory& directory, const Position& checkpointed,
                         const std::function<Status(const StoredEntry&)>& apply) {
  return Recovery(directory, checkpointed, apply).scan_all();
}

Result<Position> position_before(Directory& directory, FileId first) {
  WEIR_LET(file, directory.open(first));
  WEIR_LET(size, file->size());
  Scanner scanner(first, directory.salt(), size, std::bind_front(&File::read, file));
  WEIR_LET(record, scanner.record_at(file_header_bytes));
  return Position{.next_file = first,
                  .sequence = Sequence(record ? record->header.sequence.value - 1 : 0)};
}

Status scavenge(Directory& directory, ShardId shard, const Apply& apply,
                const std::function<void()>& on_gap) {
  WEIR_LET(ids, directory.list());
  std::erase_if(ids, [shard](FileId id) { return id.shard != shard; });
  Sequence synced;
  for (const FileId id : ids) {
    WEIR_TRY(visit_intact(directory, id, [&](const Record& record, uint64_t) {
      synced = std::max(synced, record.header.durable);
      return Status();
    }));
  }
  Sequence last;
  for (const FileId id : ids) {
    // Nothing says how much such a file had.
    if (!directory.holds(id)) on_gap();
    WEIR_TRY(visit_intact(directory, id, [&](const Record& record, uint64_t position) {
      if (record.header.sequence != last + 1) {
        if (last >= synced) return Status();
        on_gap();
      }
      last = record.header.sequence;
      return apply_entries(directory, record, id, position, apply);
    }));
  }
  return {};
}

}  // namespace weir::journal
