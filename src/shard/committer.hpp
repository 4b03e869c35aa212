#pragma once

#include <array>
#include <deque>
#include <variant>
#include <vector>

#include "journal/writer.hpp"
#include "shard/archiver.hpp"
#include "shard/fences.hpp"
#include "shard/partitions.hpp"
#include "shard/watches.hpp"

namespace weir::shard {

/// A validated batch on its way to a partition. Its bytes and `outcome` outlive the call.
struct BatchWrite {
  Route route;
  ByteView batch;
  record::TimestampRange timestamps;
  Result<Appended>* outcome;
  /// Refuses the batch unless its first record gets this offset.
  std::optional<Offset> expected_offset;
};

/// Any entry but a batch or a page, encoded.
struct EncodedEntry {
  journal::EntryType type;
  Bytes body;

  template <typename Entry>
  explicit EncodedEntry(const Entry& entry) : type(Entry::type), body(encode(entry)) {}
};

/// What a shard holds in memory. Only the shard's thread touches it.
struct ShardState {
  Partitions partitions;
  Fences fences;
  Watches watches;
  /// Those that wait for an offset to become stable.
  Watches stable_watches;
};

/// A shard's one write path: it admits changes as the journal has room, applies them, and answers
/// when they are durable. When a file is full or old, it asks the archiver for a round.
/// Not thread-safe: `owner` runs every call and callback.
class Committer {
 public:
  struct Settings {
    Duration file_age;
    std::function<void(const Error&)> on_failure;
  };

  Committer(const journal::Surroundings& surroundings, Settings settings, Executor& owner,
            Executor& disk_thread, journal::Position start, ShardState& state, Archiver& archiver);

  /// Sets every outcome, then calls `done`.
  void append(std::vector<BatchWrite> writes, journal::Priority priority, Job done);
  /// Each entry is atomic, but the list is not.
  void commit(std::vector<EncodedEntry> entries, Callback<Status> done);

  /// Completes once all that has been admitted is durable.
  void when_durable(Callback<Status> done);
  /// Takes part in one of the archiver's rounds: ends the file, unless it is empty, and completes
  /// once that is durable.
  void seal_file(Callback<Result<Sealed>> done);
  /// Refuses what has not been admitted yet, and everything from now on.
  void refuse_more();
  [[nodiscard]] bool has_ended() const { return is_closing_ || writer_.failure(); }

  /// The size of the files sealed since the last call that are mostly padding.
  [[nodiscard]] uint64_t take_sparse_bytes() { return std::exchange(sparse_bytes_, 0); }

 private:
  struct AppendCall {
    std::vector<BatchWrite> writes;
    Job done;
    size_t admitted = 0;
  };
  struct CommitCall {
    std::vector<EncodedEntry> entries;
    Callback<Status> done;
    size_t admitted = 0;
  };
  using Call = std::variant<AppendCall, CommitCall>;

  struct Unsynced {
    journal::Sequence sequence;
    Call call;
  };

  /// A partition's end, which readers may see once the record is durable.
  struct Unpublished {
    journal::Sequence sequence;
    PartitionKey key;
    Offset end;
    Offset stable;
  };

  void advance();
  void publish_durable();
  void answer_durable();
  void report_failure();

  /// False if any must still wait.
  bool admit_waiting(journal::Priority priority);
  /// Markers that no reader is waiting for share a sync with whatever comes next, which is often
  /// their producer's next transaction.
  [[nodiscard]] bool may_wait(const Call& call) const;
  /// False if the call must wait for room.
  bool admit(AppendCall& call, journal::Priority priority);
  bool admit(CommitCall& call, journal::Priority priority);
  bool admit(BatchWrite& write, journal::Priority priority);
  /// Nothing if the batch is to be stored, and its first offset if it already is.
  [[nodiscard]] Result<std::optional<Offset>> check(const BatchWrite& write,
                                                    const Partition& partition) const;
  void store(BatchWrite& write, Partition& partition);
  /// Adds an entry made of `prefix` and `rest`, and returns where `rest` went.
  template <typename Entry>
  journal::Writer::Entry add_entry(const Entry& prefix, ByteView rest);

  journal::Room make_room(size_t bytes, journal::Priority priority);
  [[nodiscard]] Error refusal() const;

  void finish(AppendCall& call, const Status& status);
  void finish(CommitCall& call, const Status& status);

  const journal::Surroundings surroundings_;
  const Settings settings_;
  Executor& owner_;
  ShardState& state_;
  Archiver& archiver_;
  journal::Writer writer_;
  /// Where the open file begins.
  journal::Position sealed_;
  uint64_t rounds_seen_ = 0;

  /// By priority, so that the server's own writes pass users' that wait for space.
  std::array<std::deque<Call>, 3> waiting_;
  std::deque<Unsynced> unsynced_;
  std::deque<Unpublished> unpublished_;
  Encoder prefix_;
  /// The size of the batches in the open file.
  uint64_t batch_bytes_ = 0;
  uint64_t sparse_bytes_ = 0;
  bool is_closing_ = false;
  bool has_reported_failure_ = false;
};

}  // namespace weir::shard
