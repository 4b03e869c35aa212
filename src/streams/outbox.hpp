#pragma once

#include "streams/streams.hpp"

/// What the log of commits needs of storage, beyond what any writer may do.
namespace weir::streams {

enum class DiskReserve {
  /// As for users' records, which also wait while tier 2 is far behind.
  spared,
  /// As for the coordinators' records.
  shared,
};

/// As `Streams::append`, to the streams of any tenant.
void append_as_server(Streams& streams, const std::vector<Append>& appends, DiskReserve reserve,
                      Callback<std::vector<Result<Appended>>> done);

/// Fails if the append could never succeed, even from the outbox.
[[nodiscard]] Status check_for_outbox(const Append& append);

/// The stream as it is now, even if it is dropped, and then appends to it still succeed. Null if it
/// has been purged.
[[nodiscard]] StreamHandle find_unless_purged(const Streams& streams, StreamId id);

/// Fails as `disk_full` until a disk that has filled up has room again. Blocks briefly.
[[nodiscard]] Status check_disk_space(Streams& streams);

}  // namespace weir::streams
