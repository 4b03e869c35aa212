#pragma once

#include <condition_variable>
#include <map>
#include <set>

#include "lake_builder/workshop.hpp"

namespace weir::lake_builder {

/// Lets one thread at a time change each stream's table. Thread-safe.
class Gate {
 public:
  /// Waits for the stream, which is the caller's while the pin lives.
  [[nodiscard]] Result<Pin> enter(StreamId stream, const Cancelled& is_cancelled);
  /// Whether somebody waits for the stream.
  [[nodiscard]] bool is_awaited(StreamId stream) const;
  [[nodiscard]] std::vector<StreamId> entered() const;

  /// Only for the thread that has entered the stream. See `Goal::published`.
  [[nodiscard]] LogicalTime published(StreamId stream) const;
  /// A time of zero forgets the stream.
  void note_published(StreamId stream, LogicalTime time);

 private:
  mutable std::mutex mutex_;
  std::condition_variable left_;
  std::set<StreamId> entered_;
  std::multiset<StreamId> awaited_;
  std::map<StreamId, LogicalTime> published_;
};

}  // namespace weir::lake_builder
