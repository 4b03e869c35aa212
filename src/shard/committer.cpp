#include "shard/committer.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "record/outbox_producer.hpp"

namespace weir::shard {
namespace {

using journal::Priority;
using journal::Room;

/// The entry's own header, a partition key and two timestamps.
constexpr size_t max_prefix_bytes = journal::entry_header_bytes + 4 * max_varint_bytes;
constexpr std::chrono::milliseconds producer_lifetime = std::chrono::days(1);
/// Replay takes as long to open and close a partition as to read this much, so a file that touches
/// very many is sealed early.
constexpr size_t file_bytes_per_change = 1 * kib;

/// The outbox's numbers have gaps, so they cannot show that the batch before was refused. It sends
/// a partition's batches side by side in one call.
bool would_overtake(const BatchWrite& write, const BatchWrite& before) {
  return !*before.outcome && before.route.key == write.route.key &&
         record::Batch(write.batch).producer_id() == record::outbox_producer;
}

}  // namespace

Committer::Committer(const journal::Surroundings& surroundings, Settings settings, Executor& owner,
                     Executor& disk_thread, journal::Position start, ShardState& state,
                     Archiver& archiver)
    : surroundings_(surroundings),
      settings_(std::move(settings)),
      owner_(owner),
      state_(state),
      archiver_(archiver),
      writer_(surroundings, owner, disk_thread, start, [this] { advance(); }),
      sealed_(start) {}

void Committer::append(std::vector<BatchWrite> writes, Priority priority, Job done) {
  waiting_[std::to_underlying(priority)].emplace_back(
      AppendCall{std::move(writes), std::move(done)});
  advance();
}

void Committer::commit(std::vector<EncodedEntry> entries, Callback<Status> done) {
  waiting_[std::to_underlying(Priority::server)].emplace_back(
      CommitCall{std::move(entries), std::move(done)});
  advance();
}

void Committer::when_durable(Callback<Status> done) {
  unsynced_.emplace_back(writer_.last(), CommitCall{{}, std::move(done)});
  writer_.flush();
  advance();
}

void Committer::seal_file(Callback<Result<Sealed>> done) {
  archiver_.wait_until_all_are_told();
  ++rounds_seen_;
  if (!writer_.is_file_empty() && !writer_.failure()) {
    if (std::exchange(batch_bytes_, 0) < writer_.file_bytes() / 2)
      sparse_bytes_ += writer_.file_bytes();
    sealed_ = writer_.seal();
  }
  const Timestamp idle_cutoff = surroundings_.runtime.wall_time() + -producer_lifetime.count();
  when_durable([sealed = Sealed{sealed_, state_.partitions.take_changes(idle_cutoff)},
                done = std::move(done)](Status status) mutable {
    done(std::move(status).transform([&] { return std::move(sealed); }));
  });
}

void Committer::refuse_more() {
  is_closing_ = true;
  advance();
}

void Committer::advance() {
  publish_durable();
  // Answers go first, so that clients can send more while the next write is being filled.
  answer_durable();
  // None passes a higher one, so a producer's next batch follows the marker of its last
  // transaction.
  for (const Priority priority : {Priority::server, Priority::coordinator, Priority::user}) {
    if (!admit_waiting(priority)) break;
  }
  answer_durable();
  report_failure();
}

void Committer::publish_durable() {
  for (; !unpublished_.empty() && unpublished_.front().sequence <= writer_.durable();
       unpublished_.pop_front()) {
    const auto& [sequence, key, end, stable] = unpublished_.front();
    if (Partition* const partition = state_.partitions.find(key)) {
      partition->durable_end = end;
      partition->durable_stable = stable;
    }
    state_.watches.notify(key, end);
    state_.stable_watches.notify(key, stable);
  }
}

void Committer::answer_durable() {
  const std::optional<Error>& failure = writer_.failure();
  while (!unsynced_.empty() && (failure || unsynced_.front().sequence <= writer_.durable())) {
    Unsynced synced = std::move(unsynced_.front());
    unsynced_.pop_front();
    Status status;
    if (synced.sequence > writer_.durable()) {
      status = fail(ErrorCode::outcome_unknown, "the journal failed during the write: {}",
                    failure->message);
    }
    std::visit([&](auto& call) { finish(call, status); }, synced.call);
  }
}

void Committer::report_failure() {
  const std::optional<Error>& failure = writer_.failure();
  if (failure && !std::exchange(has_reported_failure_, true)) {
    const Error error{failure->code,
                      fmt::format("{}; check the disk, then start the server again to recover",
                                  failure->message)};
    log::error("a journal has failed", {{"shard", writer_.file().shard}, {"error", error.message}});
    if (settings_.on_failure) settings_.on_failure(error);
  }
}

bool Committer::admit_waiting(Priority priority) {
  std::deque<Call>& waiting = waiting_[std::to_underlying(priority)];
  while (!waiting.empty()) {
    const bool is_admitted =
        std::visit([&](auto& call) { return admit(call, priority); }, waiting.front());
    if (is_admitted && may_wait(waiting.front())) {
      writer_.flush_later();
    } else {
      writer_.flush();
    }
    if (!is_admitted) break;
    // A resent batch also waits here, because its original may not be durable yet.
    unsynced_.emplace_back(writer_.last(), std::move(waiting.front()));
    waiting.pop_front();
  }
  return waiting.empty();
}

bool Committer::may_wait(const Call& call) const {
  const auto* const append = std::get_if<AppendCall>(&call);
  return append != nullptr && std::ranges::all_of(append->writes, [this](const BatchWrite& write) {
           const PartitionKey& key = write.route.key;
           return record::Batch(write.batch).is_control() && !state_.watches.has(key) &&
                  !state_.stable_watches.has(key);
         });
}

bool Committer::admit(AppendCall& call, Priority priority) {
  for (; call.admitted < call.writes.size(); ++call.admitted) {
    BatchWrite& write = call.writes[call.admitted];
    if (call.admitted > 0 && would_overtake(write, call.writes[call.admitted - 1])) {
      *write.outcome = *call.writes[call.admitted - 1].outcome;
    } else if (!admit(write, priority)) {
      return false;
    }
  }
  return true;
}

bool Committer::admit(CommitCall& call, Priority priority) {
  for (; call.admitted < call.entries.size(); ++call.admitted) {
    const auto& [type, body] = call.entries[call.admitted];
    const Room room = make_room(journal::entry_header_bytes + body.size(), priority);
    if (room == Room::pending) return false;
    if (room == Room::refused) {
      call.done = [done = std::move(call.done), error = refusal()](const Status&) mutable {
        done(std::unexpected(std::move(error)));
      };
      break;
    }
    const journal::Writer::Entry added = writer_.add(type, body.size());
    body.copy(added.body, body.size());
    WEIR_ASSERT(state_.partitions.apply({type, body, added.location, writer_.stamp()}));
  }
  return true;
}

bool Committer::admit(BatchWrite& write, Priority priority) {
  const auto refuse = [&write](Error error) {
    *write.outcome = std::unexpected(std::move(error));
    return true;
  };
  Partition* const found = state_.partitions.find(write.route.key);
  const Partition& partition = found != nullptr ? *found : state_.partitions.view(write.route.key);
  const auto original = check(write, partition);
  if (!original) return refuse(original.error());
  if (*original) {
    *write.outcome = Appended{**original, partition.start};
    return true;
  }

  const size_t pages_bytes =
      partition.extents.pages_due_after_add() * (max_prefix_bytes + ExtentMap::max_page_bytes);
  const Room room = make_room(max_prefix_bytes + write.batch.size() + pages_bytes, priority);
  if (room == Room::pending) return false;
  if (room == Room::refused) return refuse(refusal());
  store(write, found != nullptr ? *found : state_.partitions.find_or_add(write.route.key));
  return true;
}

Result<std::optional<Offset>> Committer::check(const BatchWrite& write,
                                               const Partition& partition) const {
  const record::Batch batch(write.batch);
  // A dropped stream may be restored, and must then have no transaction that hangs.
  if (batch.is_control() && !state_.fences.is_purged(write.route.key)) return std::nullopt;
  WEIR_TRY(state_.fences.check(write.route));
  WEIR_LET(original, partition.producers.check(batch));
  if (original) return original;
  WEIR_TRY(partition.transactions.check(batch));
  if (write.expected_offset && write.expected_offset != partition.end) {
    return fail(ErrorCode::unexpected_offset,
                "the batch was to start at offset {}, but the partition's next offset is {}",
                *write.expected_offset, partition.end);
  }
  return std::nullopt;
}

void Committer::store(BatchWrite& write, Partition& partition) {
  *write.outcome = Appended{partition.end, partition.start};
  const entry::Batch prefix{write.route.key, write.timestamps};
  const auto [bytes, location] = add_entry(prefix, write.batch);
  store_big_endian(bytes + record::layout::base_offset, partition.end.value);
  store_big_endian(bytes + record::layout::leader_epoch, write.route.leader_epoch.value);
  state_.partitions.add_batch(partition, prefix, record::Batch({bytes, location.length}), location,
                              writer_.stamp());
  unpublished_.push_back({writer_.last(), write.route.key, partition.end, partition.stable()});
  batch_bytes_ += write.batch.size();

  while (!partition.extents.due_page().empty()) {
    std::array<char, ExtentMap::max_page_bytes> buffer;
    const ByteView page(buffer.data(), encode_extents(partition.extents.due_page(), buffer.data()));
    partition.extents.fold(add_entry(entry::Page{write.route.key}, page).location, page);
  }
}

template <typename Entry>
journal::Writer::Entry Committer::add_entry(const Entry& prefix, ByteView rest) {
  prefix_.clear();
  prefix_(prefix);
  journal::Writer::Entry added = writer_.add(Entry::type, prefix_.size() + rest.size());
  added.body += prefix_.view().copy(added.body, prefix_.size());
  added.location.position += prefix_.size();
  added.location.length = rest.copy(added.body, rest.size());
  return added;
}

Room Committer::make_room(size_t bytes, Priority priority) {
  if (is_closing_) return Room::refused;
  const bool starts_file = writer_.is_file_empty();
  if (writer_.file_bytes() >= surroundings_.file_bytes && !starts_file && !writer_.failure()) {
    archiver_.request_round(rounds_seen_);
    return Room::pending;
  }
  if (state_.partitions.changed_count() > surroundings_.file_bytes / file_bytes_per_change)
    archiver_.request_round(rounds_seen_);
  const Room room = writer_.make_room(bytes, priority);
  if (starts_file && room == Room::ready) {
    owner_.post_after(settings_.file_age, [this, file = writer_.file()] {
      if (writer_.file() == file) archiver_.request_round(rounds_seen_);
    });
  }
  return room;
}

Error Committer::refusal() const {
  if (is_closing_) return {ErrorCode::unavailable, "the server is stopping"};
  return writer_.refusal();
}

void Committer::finish(AppendCall& call, const Status& status) {
  if (!status) {
    for (const BatchWrite& write : call.writes) {
      if (*write.outcome) *write.outcome = std::unexpected(status.error());
    }
  }
  call.done();
}

void Committer::finish(CommitCall& call, const Status& status) { call.done(status); }

}  // namespace weir::shard
