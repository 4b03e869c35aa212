#pragma once

#include <functional>

#include "lake/table.hpp"
#include "streams/streams.hpp"

namespace weir::lake {
class Lake;
}
namespace weir::registry {
class Service;
}
namespace weir::sql {
class StreamDatabase;
}

/// Keeps streams' Parquet files current.
namespace weir::lake_builder {

struct Options {
  /// A stream gets Parquet unasked once it holds this much.
  uint64_t least_stream_bytes = 64 * mib;
  /// How often new records are written to Parquet.
  Duration interval = std::chrono::seconds(10);
};

/// How closely files must follow their stream. Each level includes those before it.
enum class Depth {
  /// They are intact, know every column, and hold each committed record below the stable offsets
  /// once. They may also hold records that have been trimmed, erased or compacted away.
  complete,
  /// None holds a record that has been erased or compacted away, and small ones are merged.
  exact,
  /// None holds a trimmed record, or a field or a name that the stream no longer has.
  scrubbed,
};

/// A stream's files as of a cut.
struct Built {
  shard::Cut cut;
  /// Its schema has no columns if the stream has none, and then there are no files.
  lake::Present present;
  lake::TableHandle table;
};

/// Asked now and then, on any thread, whether to give up, as `unavailable`.
using Cancelled = std::function<bool()>;

/// Thread-safe. Its calls block.
class Builder {
 public:
  Builder(streams::Streams& streams, const registry::Service& registry,
          sql::StreamDatabase& database, lake::Lake& lake, Options options);
  ~Builder();

  /// Begins to build and to delete in the background. `Lake::keep_named` must come first.
  void start();
  /// Ends all work, and waits for that in the background. Call before `Streams::close`.
  void stop();

  /// From then on the stream's Parquet is kept current. It is cheap if nothing has changed.
  [[nodiscard]] Result<Built> bring_up_to_date(const streams::StreamHandle& stream, Depth depth,
                                               const Cancelled& is_cancelled);

  // Each of these takes one stream, or all of the caller's if it is null.

  /// Looks for missing and damaged files, and makes every stream that has records `exact`.
  [[nodiscard]] Status checkpoint(const Caller& caller, const streams::StreamHandle& stream,
                                  const Cancelled& is_cancelled);
  /// Makes the streams that have Parquet `scrubbed`. With all, dropped ones lose their files.
  [[nodiscard]] Status scrub(const Caller& caller, const streams::StreamHandle& stream,
                             const Cancelled& is_cancelled);
  /// Returns once every object that `scrub` left in no table has been deleted, for which it waits
  /// until running queries end and `Lake::keep_named` lets go.
  [[nodiscard]] Status delete_superseded(const Caller& caller, const streams::StreamHandle& stream,
                                         const Cancelled& is_cancelled);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::lake_builder
