#pragma once

#include <functional>
#include <memory>
#include <string>

#include "iceberg/options.hpp"
#include "streams/streams.hpp"

namespace weir::lake {
class Lake;
}
namespace weir::lake_builder {
class Builder;
}
namespace weir::sql {
class Engine;
}

namespace weir::iceberg {

/// They outlive the service's `stop`.
struct Sources {
  streams::Streams& streams;
  lake::Lake& lake;
  lake_builder::Builder& builder;
  sql::Engine& engine;
};

struct Loaded {
  /// Of the metadata file, and its JSON.
  std::string location;
  std::string metadata;
};

/// Keeps a table for each stream that has been loaded or checkpointed. Thread-safe. Calls block,
/// and give up as `unavailable` once `is_cancelled` says so.
class Service {
 public:
  /// Call before the builder starts, which would otherwise delete the files of old snapshots.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(Sources sources, Options options);
  ~Service();

  /// Call once no other call is under way, and before the builder stops.
  void stop();

  /// Publishes what was acknowledged before the call. If that is slow, or is asked for too often,
  /// the last snapshot will do, unless records have been erased since. A stream without columns is
  /// an `unknown_stream`.
  [[nodiscard]] Result<Loaded> load(const streams::StreamHandle& stream,
                                    const std::function<bool()>& is_cancelled);

  // These two take one stream, or all of the caller's if it is null.

  /// Publishes the streams that have Parquet, and replaces whatever is damaged.
  [[nodiscard]] Status checkpoint(const Caller& caller, const streams::StreamHandle& stream,
                                  const std::function<bool()>& is_cancelled);
  /// Leaves nothing of the tables but the streams' present files and columns.
  [[nodiscard]] Status scrub(const Caller& caller, const streams::StreamHandle& stream,
                             const std::function<bool()>& is_cancelled);

 private:
  struct State;
  explicit Service(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::iceberg
