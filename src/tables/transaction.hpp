#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tables/database.hpp"
#include "tables/emissions.hpp"

namespace weir::ingest {
class Staging;
}

namespace weir::tables {

/// What an AFTER COMMIT trigger has to do: one row's change, or one statement's.
struct Followup {
  ObjectId trigger;
  Operation operation = Operation::insert;
  /// Whole rows of the trigger's source, one after another. Either may be empty.
  rows::Row old_rows;
  rows::Row new_rows;
  /// The columns of those rows, which the source may no longer have.
  struct Heading {
    std::vector<rows::Field> columns;
    /// For each, with its origin filled in.
    std::vector<Lineage> lineages;
  };
  std::shared_ptr<const Heading> heading;
};

/// All that a transaction has done and not committed. One object serves one transaction after
/// another, so compiled statements keep a reference to it. A serial one may be a series of *steps*,
/// each a transaction to its user, that are stored together. Failures are raised. Not thread-safe.
class Transaction {
 public:
  Transaction(Database& database, const Caller& caller);
  ~Transaction();

  /// What its owner lends it.
  struct Surroundings {
    /// Raises if the work is to stop. Routines cannot handle that.
    std::function<void()> check_cancel;
    /// Takes a notice. May be empty.
    std::function<void(sql::Failure)> notify;
    /// The batches that a client's transaction has written to streams, which its queries also read.
    std::function<const ingest::Staging*()> staged;
  };
  Surroundings surroundings;

  [[nodiscard]] Database& database() const { return database_; }
  [[nodiscard]] const Caller& caller() const { return caller_; }

  /// Serial. It holds these lanes, and takes others as it needs them. If it begins with none, the
  /// definitions can change before it has one, and `commit` then throws `state::LanesWanted`.
  void begin(state::Lanes lanes);
  /// Optimistic. Without a cut, it reads no stream. One that is read-only raises 25006 on a write.
  void begin(state::Snapshot snapshot, std::optional<streams::Cut> cut, bool is_read_only);
  /// For views; see `state::Draft::begin_deriving`. The helpers begin and end with it. Unless it
  /// `follows_definitions`, it commits even if they have changed.
  void begin_deriving(std::span<state::Draft* const> helpers, bool follows_definitions);
  [[nodiscard]] bool is_open() const { return draft_.is_open(); }
  [[nodiscard]] bool is_serial() const { return draft_.is_serial(); }

  /// Makes an optimistic transaction serial, with `more` lanes, or raises 40001.
  void validate(state::Lanes more = {});
  /// Commits a serial transaction, with `others`, which hold other lanes, and `events`, and ends
  /// them all, whatever the outcome. The version is not durable yet. No follow-up may be left.
  state::Version commit(std::span<Transaction* const> others = {},
                        std::vector<commits::Events> events = {});
  /// Whether the definitions that it began with are no longer the latest.
  [[nodiscard]] bool is_outdated() const;
  /// Harmless if it has not begun.
  void rollback();

  [[nodiscard]] state::Draft& draft() { return draft_; }
  [[nodiscard]] Emissions& emissions() { return emissions_; }
  /// Oldest first. The owner takes them when a step has ended.
  [[nodiscard]] std::vector<Followup>& followups() { return followups_; }
  /// Raises 25006 if the transaction is read-only.
  void check_writable(std::string_view statement) const;
  void set_read_only(bool is_read_only) { is_read_only_ = is_read_only; }

  /// With the transaction's own.
  [[nodiscard]] const DefinitionsHandle& definitions() const { return definitions_; }
  /// Those that it began with.
  [[nodiscard]] const DefinitionsHandle& first_definitions() const { return first_definitions_; }
  /// They are stored at the commit, which needs all lanes.
  void redefine(DefinitionsHandle definitions) { definitions_ = std::move(definitions); }

  /// The cut at which a query reads `stream`, which the commit then needs to have had no other
  /// transaction's events since. A serial transaction takes all lanes for it, and waits for the
  /// log.
  [[nodiscard]] streams::Cut cut_for(StreamId stream);

  /// The same for streams that were read before it began, at `version` or later.
  void depend_on(std::span<const StreamId> streams, state::Version version);

  /// Call it as a view's rows are read. It passes on the view's notices, once, and raises 55000 if
  /// the view has failed.
  void check_view(const Table& view);
  /// A view that has failed can then be read.
  bool allows_stale = false;
  /// It has added to a table's `ChangeQueue`.
  bool has_captured = false;

  struct Mark {
    state::Draft::Mark draft = 0;
    size_t emissions = 0;
    size_t followups = 0;
    /// Null unless the transaction had made definitions.
    DefinitionsHandle definitions;
  };
  [[nodiscard]] Mark mark();
  void undo(const Mark& mark);

  /// What `now()` gives, in microseconds since 1970. `begin` sets it to the present.
  int64_t start_time = 0;
  /// The last value that each sequence gave here, for `currval`, and the very last.
  std::map<ObjectId, int64_t> sequence_values;
  std::optional<int64_t> last_sequence_value;

  /// For every loop to call on each turn. Raises 57014 after a cancel, or past the time limit.
  void poll() {
    if (--polls_left_ == 0) check_time();
  }
  /// The same, with no turns skipped, for after something that may have been slow.
  void check_time();

  /// Lives while a routine or a trigger runs, or a step. The outermost starts the time limit, and
  /// raises 54001 past the limit of its kind's depth.
  class Frame {
   public:
    enum class Kind { step, routine, trigger };
    Frame(Transaction& transaction, Kind kind);
    ~Frame();
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;

   private:
    Transaction& transaction_;
    const Kind kind_;
  };
  /// Whether any frame lives.
  [[nodiscard]] bool is_nested() const { return depth_ > 0; }
  /// For `pg_trigger_depth`.
  [[nodiscard]] unsigned trigger_depth() const { return trigger_depth_; }
  /// Whether a cancel or the time limit has been raised, which no exception block may handle.
  [[nodiscard]] bool is_stopping() const { return is_stopping_; }

 private:
  void open();
  void check_cancel();
  [[nodiscard]] bool is_cancelled() const;
  [[nodiscard]] Result<state::Version> store(std::span<Transaction* const> others,
                                             std::vector<commits::Events> events);

  Database& database_;
  const Caller caller_;
  state::Draft draft_;
  std::span<state::Draft* const> helpers_;
  bool follows_definitions_ = true;
  std::vector<ObjectId> views_read_;
  Emissions emissions_;
  std::vector<Followup> followups_;
  DefinitionsHandle definitions_;
  DefinitionsHandle first_definitions_;
  /// The database's, when they were last known to be the latest.
  std::optional<uint64_t> definitions_version_;
  std::optional<streams::Cut> cut_;
  state::Version read_version_;
  std::vector<StreamId> streams_read_;
  bool is_read_only_ = false;

  const std::chrono::nanoseconds time_limit_ = database_.limits().max_transaction_time;
  const unsigned cascade_limit_ = database_.limits().max_cascade_depth;
  unsigned polls_left_ = 1;
  unsigned depth_ = 0;
  unsigned trigger_depth_ = 0;
  std::chrono::nanoseconds deadline_{0};
  bool is_stopping_ = false;
};

}  // namespace weir::tables
