#include "backup/serving.hpp"

#include "backup/verification.hpp"
#include "lake/lake.hpp"
#include "streams/restore_points.hpp"
#include "streams/streams_state.hpp"

namespace weir::backup {

Result<Offer> Offer::pin(streams::Streams& streams) {
  WEIR_LET(pinned, streams::pin_restore_point(streams));
  Point point{streams.cluster_id(), pinned.point.time};
  for (auto& [name, bytes] : pinned.documents)
    point.documents.push_back({std::move(name), std::move(bytes)});
  return Offer(streams.store().uncached(), std::move(point), std::move(pinned.pin));
}

Result<uint64_t> Offer::read(const std::string& name, uint64_t position, size_t most,
                             Bytes& into) const {
  if (!is_copyable(name)) return fail(ErrorCode::invalid_argument, "no backup holds '{}'", name);
  WEIR_LET(size, store_.size(name));
  const size_t count = std::min<uint64_t>(most, size - std::min(size, position));
  into.resize_and_overwrite(count, [count](char*, size_t) { return count; });
  if (count > 0) WEIR_TRY(store_.read(name, position, into));
  return size;
}

Result<Report> verify_server(streams::Streams& streams, const lake::Lake& lake,
                             const Progress& progress) {
  ReadOnlyStore store(streams.store().uncached());
  Verification verification(store, streams.memory(), progress);
  WEIR_TRY(verification.check_identity(streams.options().data_directory));
  // First, because a new restore point replaces it.
  WEIR_TRY(verification.check_manifest());
  {
    WEIR_LET(pinned, streams::pin_restore_point(streams));
    StoredState state(store, std::move(pinned.point), verification.findings());
    WEIR_TRY(verification.check_indexes(state, store));
    WEIR_TRY(verification.check_raw_objects(streams.state().storage->identity().journal_salt));
  }
  for (const StreamId stream : lake.list()) {
    if (const lake::TableHandle table = lake.find(stream))
      WEIR_TRY(verification.check_parquet(*table));
  }
  return verification.findings().finish(
      [&](StreamId id) { return report_name(id, streams.state().catalog->find(id)); });
}

}  // namespace weir::backup
