#pragma once

#include <map>
#include <variant>

#include "base/memory.hpp"
#include "txn/records.hpp"

namespace weir::txn {

/// What a coordinator asks of its host, which must keep trying until each is done. An id has one
/// under way at most.
namespace effect {

/// Answered by `Coordinator::drawn`.
struct DrawProducerId {};

/// Answered by `Coordinator::stored`.
struct Store {
  streams::StateChange change;
};

/// Carries out a durable decision. Answered by `Coordinator::finished`, once the groups have stored
/// it and storage has been told. The id's next `Store` must wait until the markers are durable.
struct Finish {
  shard::Marker marker;
  Participants participants;
  /// If set, to be called once storage and the groups have been told.
  Job announce;
};

}  // namespace effect

struct Effect {
  Key key;
  std::variant<effect::DrawProducerId, effect::Store, effect::Finish> action;
};

/// What storage and the groups hold of a transaction that has not ended there.
struct Remnant {
  Participants participants;
  /// When its first batch arrived, if it has one.
  std::optional<Timestamp> began;
  /// Of its groups.
  TenantId tenant;
};
using Remnants = std::map<Producer, Remnant>;

/// The transactional ids of one internal partition, as a state machine with no I/O. Its host gives
/// it messages and the time; after each call it carries out `take_effects()`, and it calls `expire`
/// at `deadline()`. A reply may come before its call returns, and must not call the coordinator.
///
/// An id does one thing at a time, and requests that arrive meanwhile wait their turn. So a write
/// that failed is repeated before anything else is decided.
class Coordinator {
 public:
  /// How long an id is kept after its last change.
  static constexpr Milliseconds idle_lifetime = std::chrono::days(7);
  static constexpr Milliseconds idle_lifetime_when_short = std::chrono::hours(1);
  static constexpr size_t max_waiting_requests = 64;

  /// With half of `memory` spent, idle ids expire sooner. From `bytes_for_ids` no new id is taken,
  /// and with all of it spent no transaction grows.
  ///
  /// Producers below `first_own_producer` are from before an adoption of tier 2, which may have
  /// lost any part of their transactions. So those are aborted, and they must get new ids.
  explicit Coordinator(MemoryBudget& memory, ProducerId first_own_producer = {})
      : memory_(memory), first_own_producer_(first_own_producer) {}
  [[nodiscard]] static size_t bytes_for_ids(const MemoryBudget& memory) {
    return memory.capacity_bytes() / 4 * 3;
  }

  /// Replays a stored change. `start` follows the last.
  [[nodiscard]] Status load(ByteView key, std::optional<ByteView> value);
  /// Takes the remnants of its own transactions, which it continues or finishes.
  void start(Timestamp now, Remnants& remnants);
  /// Every durable record.
  [[nodiscard]] std::vector<streams::StateChange> snapshot() const;

  /// Gives the id to the sender, and aborts what its last holder left open. A sender that names no
  /// producer fences that holder; one that does must be the holder.
  void initialize(Timestamp now, Sender sender, Milliseconds timeout, Callback<Granted> reply);
  /// Protocol v1's adding, which is durable before it is answered.
  void add(Timestamp now, Sender sender, Participants added, Callback<Code> reply);
  /// Lets a write begin. Unless the reply is an error, `leave` must follow once the write has
  /// ended, and the transaction is not decided before then.
  void admit(Timestamp now, Sender sender, Protocol protocol, Participants written,
             Callback<Admission> reply);
  void leave(const Key& key);
  void end(Timestamp now, Sender sender, Protocol protocol, bool commits, Callback<Granted> reply);

  /// Who has the producer id in an ongoing transaction that holds any of the partitions.
  [[nodiscard]] std::optional<Key> find_ongoing(TenantId tenant, ProducerId producer,
                                                const std::set<PartitionKey>& partitions) const;
  /// Aborts the sender's transaction as a time-out does, and replies once it has ended everywhere.
  void abort(Timestamp now, Sender sender, Callback<Code> reply);
  [[nodiscard]] std::optional<Description> describe(const Key& key) const;
  [[nodiscard]] std::vector<Listing> list(TenantId tenant) const;

  [[nodiscard]] std::vector<Effect> take_effects() { return std::exchange(effects_, {}); }
  void drawn(const Key& key, ProducerId id);
  void stored(Timestamp now, const Key& key);
  void finished(Timestamp now, const Key& key);
  /// The id's effect has failed and will be tried again. Until it is done, requests for the id get
  /// an error on which clients retry.
  void delayed(Timestamp now, const Key& key);

  void expire(Timestamp now);
  [[nodiscard]] Timestamp deadline() const;

 private:
  /// Runs a request again, or refuses it with the code.
  using Waiter = std::move_only_function<void(Timestamp now, Code refusal)>;

  struct Transaction {
    ProducerId producer;
    Timestamp began;
    Participants participants;
    size_t bytes = 0;
    size_t writes_under_way = 0;

    void include(const Participants& more);
  };

  struct Change {
    enum class Step { drawing, draining, storing, finishing };

    /// Nothing erases the id.
    std::optional<Record> record;
    Callback<Granted> reply;
    Step step = Step::draining;
    bool is_delayed = false;
    std::vector<Waiter> waiters;
    /// After a crash, the transaction that had begun before this one's markers were durable.
    std::optional<Remnant> next;
  };

  struct Entry {
    /// Its holder is nobody until it is first stored.
    Record record;
    /// From its first participant until it is finished.
    std::unique_ptr<Transaction> transaction;
    std::unique_ptr<Change> change;
    /// Its place in `timeouts_` or `idle_`, where it is only while it has no change.
    Timestamp due;
    Reservation memory;

    [[nodiscard]] bool is_stored() const { return record.holder != Producer(); }
    [[nodiscard]] Listing listing(const Key& key) const;
  };
  using Entries = std::map<Key, Entry>;
  using Place = Entries::iterator;
  using Schedule = std::set<std::pair<Timestamp, const Key*>>;

  [[nodiscard]] bool is_outdated(Producer producer) const {
    return producer.id < first_own_producer_;
  }
  [[nodiscard]] Producer successor(Producer producer) const;
  [[nodiscard]] Code check(const Entry& entry, Producer sender) const;
  /// Has the request wait for the entry's change.
  static void wait(Timestamp now, Entry& entry, Waiter waiter);
  [[nodiscard]] Code check_room(const Entry& entry, const Participants& added) const;
  void include(Timestamp now, Place place, const Participants& added);
  void store_ongoing(Timestamp now, Place place, Callback<Granted> reply);
  void decide(Timestamp now, Place place, Protocol protocol, bool commits, Callback<Granted> reply);

  void begin_change(Timestamp now, Place place, std::optional<Record> record,
                    Callback<Granted> reply);
  void store_if_drained(Place place);
  void finish(Place place);
  void end_change(Timestamp now, Place place);

  void schedule(Place place);
  void unschedule(Place place);
  void count_memory(Place place);
  [[nodiscard]] bool has_spent(size_t bytes) const { return memory_.used_bytes() >= bytes; }
  [[nodiscard]] Timestamp next_expiry() const;

  MemoryBudget& memory_;
  const ProducerId first_own_producer_;
  Entries entries_;
  /// Ongoing transactions by their deadlines, and other ids by their last changes.
  Schedule timeouts_;
  Schedule idle_;
  std::map<ProducerId, Place> transacting_;
  size_t erasures_under_way_ = 0;
  std::vector<Effect> effects_;
};

}  // namespace weir::txn
