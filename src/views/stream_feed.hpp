#pragma once

#include "views/record_columns.hpp"
#include "views/running_view.hpp"

namespace weir::views {

/// Reads and decodes a stream once for the views that have got equally far in it, and pushes its
/// records to their circuits. Failures are thrown as a `Mishap`. Not thread-safe.
class StreamFeed {
 public:
  /// For the view's input at this place.
  StreamFeed(Workbench& bench, RunningView& view, size_t input);
  ~StreamFeed();

  /// Takes on a further view, if it can. Call it before the first round.
  [[nodiscard]] bool try_adding(RunningView& view, size_t input);

  /// Pushes about a step's worth of what the cut has. True if there is no more.
  bool push_round(const streams::Cut& cut);
  /// Where the next records will be. Call it after a round.
  void add_awaited(std::vector<streams::Awaited>& to) const;
  /// One of them may commit, and be acknowledged, before its marker is stored.
  [[nodiscard]] bool has_open_transactions() const;
  /// What the last round has read.
  [[nodiscard]] size_t round_bytes() const { return round_bytes_; }

  /// While it is false, no watermark moves.
  bool closes_windows = true;

 private:
  class Subscriber;
  class Share;

  [[nodiscard]] size_t place_for(const View::Input::Column& column);
  void follow_stream();
  void push_pieces(const Round& round);

  Workbench& bench_;
  RunningView& first_;
  const View::Input& pinned_;
  StreamReader reader_;
  streams::StreamHandle stream_;
  std::optional<std::pair<uint64_t, uint64_t>> followed_versions_;
  std::vector<View::Input::Column> columns_;
  std::optional<size_t> dedupe_place_;
  std::vector<std::unique_ptr<Subscriber>> subscribers_;
  /// One for each part.
  std::vector<std::unique_ptr<Share>> shares_;
  size_t round_bytes_ = 0;
};

}  // namespace weir::views
