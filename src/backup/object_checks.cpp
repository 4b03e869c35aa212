#include "backup/object_checks.hpp"

#include <fmt/format.h>

#include "journal/scanner.hpp"
#include "shard/object_names.hpp"
#include "shard/objects.hpp"

namespace weir::backup {
namespace {

Status read_sectors(tier2::ObjectStore& store, const std::string& name, uint64_t position,
                    std::span<char> into) {
  WEIR_LET(count, store.read_bulk(name, position, into));
  if (count < into.size()) return damaged(store.describe(name), "it is cut short");
  return {};
}

Status check_journal_header(journal::Scanner& scanner, journal::FileId file, uint32_t salt,
                            const std::string& description) {
  WEIR_LET(header, scanner.view(0, journal::file_header_bytes));
  WEIR_LET(body, unframe_document(journal::file_kind, header, description));
  if (body.starts_with(encode(salt, file.shard, file.number))) return {};
  return damaged(description, "it belongs under another name, or to another server");
}

Status check_journal_records(journal::Scanner& scanner, const std::string& description) {
  std::optional<journal::RecordHeader> last;
  for (uint64_t position = journal::file_header_bytes; position < scanner.size();) {
    WEIR_LET(record, scanner.record_at(position));
    if (record) {
      if (last && record->header.sequence != last->sequence + 1)
        return damaged(description, fmt::format("a record is missing before byte {}", position));
      last = record->header;
      position += last->record_bytes();
      continue;
    }
    const uint64_t sector_end = round_up(position + 1, sector_bytes);
    // Recovery cuts a torn record off at the end of the sector in which it begins.
    const bool may_be_torn = sector_end == scanner.size() && position % sector_bytes != 0 && last &&
                             last->entries_bytes > 0;
    WEIR_LET(padding, scanner.view(position, sector_end - position));
    static constexpr std::array<char, sector_bytes> zeros{};
    if (!may_be_torn && padding != ByteView(zeros.data(), padding.size())) {
      return damaged(
          description,
          fmt::format("what lies at byte {} is neither an intact record nor padding", position));
    }
    position = sector_end;
  }
  return {};
}

Status check_journal_object(tier2::ObjectStore& store, journal::FileId file, uint32_t salt,
                            uint64_t bytes) {
  const std::string name = shard::object_name(file);
  const std::string description = store.describe(name);
  if (bytes < journal::file_header_bytes || bytes % sector_bytes != 0)
    return damaged(description, "it does not end at the end of a sector");
  journal::Scanner scanner(file, salt, bytes, std::bind_front(read_sectors, std::ref(store), name));
  WEIR_TRY(check_journal_header(scanner, file, salt, description));
  return check_journal_records(scanner, description);
}

Status check_pack(tier2::ObjectStore& store, journal::FileId file, uint64_t bytes) {
  MemoryBudget memory(mib);
  shard::Objects objects(store, memory);
  WEIR_LET(table, objects.table_of(file));
  if (table->stored_bytes() != bytes)
    return damaged(objects.describe(file), "its size is not the one in its table");
  const auto first = table->block_at(table->page_bytes() > 0 ? shard::pack_pages_position : 0);
  WEIR_LET(checksum, checksum_object(store, shard::object_name(file),
                                     first ? first->stored_position : bytes, bytes));
  if (checksum == table->frames_checksum()) return {};
  return damaged(objects.describe(file), "its checksum is wrong");
}

Status check_plain_pack(tier2::ObjectStore& store, journal::FileId file) {
  const std::string name = shard::object_name(file);
  const Bytes expected = frame_document({"WPAK", 1}, encode(file.number));
  Bytes header(expected.size(), '\0');
  WEIR_TRY(store.read(name, 0, header));
  return header == expected ? Status() : damaged(store.describe(name), "its header is wrong");
}

}  // namespace

Status check_raw_object(tier2::ObjectStore& store, journal::FileId file, uint32_t salt,
                        uint64_t bytes) {
  if (shard::is_compressed(file)) return check_pack(store, file, bytes);
  if (file.shard == shard::plain_pack_shard) return check_plain_pack(store, file);
  return check_journal_object(store, file, salt, bytes);
}

Result<uint32_t> checksum_object(tier2::ObjectStore& store, const std::string& name, uint64_t first,
                                 uint64_t end) {
  const Buffer buffer(std::min<uint64_t>(round_up(end + 1, sector_bytes), 4 * mib));
  uint32_t checksum = 0;
  for (uint64_t position = first - first % sector_bytes; position < end;) {
    const size_t wanted = std::min<uint64_t>(buffer.size(), end - position);
    const bool has_sector = wanted >= sector_bytes;
    const std::span part(buffer.data(), has_sector ? wanted - wanted % sector_bytes : wanted);
    WEIR_TRY(has_sector ? read_sectors(store, name, position, part)
                        : store.read(name, position, part));
    const size_t lead = std::min<uint64_t>(part.size(), first - std::min(first, position));
    checksum = crc32c({part.data() + lead, part.size() - lead}, checksum);
    position += part.size();
  }
  return checksum;
}

}  // namespace weir::backup
