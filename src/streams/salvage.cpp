#include "streams/salvage.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "catalog/catalog.hpp"
#include "journal/recovery.hpp"
#include "record/cursor.hpp"
#include "shard/entries.hpp"
#include "shard/marker.hpp"
#include "streams/adoption_report.hpp"
#include "streams/data_directory.hpp"

namespace weir::streams {
namespace {

using JournalVisit = std::function<Status(const PartitionKey&, const record::Batch&)>;

/// Visits one shard's batches, from the file `first` on.
Status read_shard_journal(journal::Directory& directory, journal::FileId first,
                          const JournalVisit& visit) {
  WEIR_LET(before, journal::position_before(directory, first));
  std::optional<Error> stopped;
  const Status read =
      journal::rehearse_recovery(directory, before, [&](const journal::StoredEntry& stored) {
        if (stored.type != shard::entry::Batch::type) return Status();
        shard::entry::Batch entry;
        Decoder decoder(stored.body);
        decoder(entry);
        Status visited = visit(entry.key, record::Batch(decoder.rest()));
        if (!visited) stopped = visited.error();
        return visited;
      });
  // Recovery would report the visitor's failure as damage.
  return stopped ? std::unexpected(*stopped) : read;
}

Status read_journal(journal::Directory& directory, const JournalVisit& visit) {
  WEIR_LET(files, directory.list());
  const auto follows = [](journal::FileId one, journal::FileId next) { return one.next() == next; };
  for (const auto run : files | std::views::chunk_by(follows))
    WEIR_TRY(read_shard_journal(directory, run.front(), visit));
  return {};
}

/// What a first reading of the journal tells of its batches.
class JournalFacts {
 public:
  Status learn(const PartitionKey& key, const record::Batch& batch) {
    if (batch.is_control())
      aborts_[{key, batch.producer_id(), batch.base_offset()}] = shard::is_abort_marker(batch);
    if (key.stream != catalog::catalog_stream_id) return {};
    record::Cursor cursor(batch, batch.payload());
    for (record::Record record; cursor.next(record);)
      WEIR_TRY(catalog_.apply(record.key.value_or(ByteView()), record.value));
    return {};
  }

  /// Null unless it is a user's stream that was created or changed in the journal.
  [[nodiscard]] StreamHandle find(StreamId id) const {
    StreamHandle stream = catalog_.find(id);
    return stream && stream->tenant != catalog::system_tenant ? stream : nullptr;
  }

  /// Whether the batch's transaction was aborted, if the journal says.
  [[nodiscard]] std::optional<bool> is_aborted(const PartitionKey& key,
                                               const record::Batch& batch) const {
    if (!batch.is_transactional()) return false;
    const auto marker = aborts_.lower_bound({key, batch.producer_id(), batch.base_offset()});
    if (marker == aborts_.upper_bound({key, batch.producer_id(), Offset::max()}))
      return std::nullopt;
    return marker->second;
  }

 private:
  catalog::Catalog catalog_;
  /// Whether each marker aborts.
  std::map<std::tuple<PartitionKey, ProducerId, Offset>, bool> aborts_;
};

}  // namespace

Status visit_lost_batches(Disk& disk, const std::string& data_directory,
                          const std::string& report_path,
                          const std::function<Status(const LostBatch&)>& visit) {
  const std::string identity_path = data_directory + "/identity";
  WEIR_LET(stored, disk.read_file(identity_path));
  WEIR_LET(identity, parse_document<Identity>(identity_kind, stored, identity_path));
  WEIR_LET(recovered, read_adoption_report(disk, report_path, identity.cluster_id));
  const Result<Pin> lock = disk.lock(data_directory + "/lock");
  if (!lock) return fail(lock.error().code, "{}; stop its server first", lock.error().message);

  journal::Directory directory(disk, data_directory + "/journal", identity.journal_salt, 0);
  JournalFacts facts;
  WEIR_TRY(read_journal(directory, std::bind_front(&JournalFacts::learn, &facts)));
  return read_journal(directory, [&](const PartitionKey& key, const record::Batch& batch) {
    const auto kept = recovered.find(key);
    const bool is_kept = kept != recovered.end();
    const StreamHandle stream = facts.find(key.stream);
    const std::optional<bool> is_aborted = facts.is_aborted(key, batch);
    if (batch.is_control() || is_aborted == true ||
        (is_kept ? batch.base_offset() < kept->second.end : !stream)) {
      return Status();
    }
    return visit({is_kept ? kept->second.stream : stream->name, key.partition, batch, !is_aborted});
  });
}

}  // namespace weir::streams
