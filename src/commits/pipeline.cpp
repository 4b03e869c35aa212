#include "commits/pipeline.hpp"

#include <ranges>

#include "base/log.hpp"
#include "streams/outbox.hpp"

namespace weir::commits {
namespace {

/// More would hold up the shard or the client whose thread it is.
constexpr size_t max_inline_bytes = 64 * kib;
constexpr auto retry_delay = std::chrono::milliseconds(250);
constexpr size_t max_spare_rounds = 3;

Error server_is_stopping() { return {ErrorCode::unavailable, "the server is stopping"}; }

}  // namespace

Pipeline::Pipeline(const Storage& storage, state::Store& store, Executor& thread)
    : storage_(storage),
      store_(store),
      thread_(thread),
      sleepers_(std::make_shared<Sleepers>(storage.streams.runtime(), thread)),
      max_queued_bytes_(std::min(16 * mib, storage.streams.memory().capacity_bytes() / 32)) {}

void Pipeline::start(Recovered recovered, Observer observer) {
  Lock lock(mutex_);
  observer_ = std::move(observer);
  summary_ = std::move(recovered.summary);
  latest_ = published_ = last_stored_ = summary_.version;
  next_batch_number_ = summary_.next_batch_number;
  const std::set<Version>& used = recovered.void_versions;
  next_version_ = std::max(last_stored_, used.empty() ? Version() : *used.rbegin()) + 1;
  if (!recovered.undelivered.empty()) {
    published_ = recovered.delivered;
    Round& round = *stored_.emplace_back(std::make_unique<Round>());
    round.header.version = last_stored_;
    round.next_batch_number = next_batch_number_;
    round.events = std::move(recovered.undelivered);
  }
  advance(std::move(lock));
}

void Pipeline::refuse_more() {
  const Lock lock(mutex_);
  closing_ = server_is_stopping();
}

void Pipeline::halt() { break_down(Lock(mutex_), server_is_stopping()); }

const std::optional<Error>& Pipeline::refusal() const {
  for (const auto* reason : {&failure_, &write_trouble_, &delivery_trouble_, &closing_}) {
    if (*reason) return *reason;
  }
  return shortage_;
}

std::unexpected<Error> Pipeline::refused() const {
  const auto& [code, message] = *refusal();
  return fail(code == ErrorCode::disk_full ? code : ErrorCode::unavailable, "{}", message);
}

Result<Version> Pipeline::commit(std::span<state::Draft* const> drafts, std::vector<Events> events,
                                 const Log::Condition& condition) {
  for (const auto& [stream, partition, batch] : events)
    WEIR_TRY(streams::check_for_outbox({{stream.get(), partition}, batch}));
  thread_local Changes changes;
  const Result<Round*> queued =
      changes.encode(drafts).and_then([&] { return queue(changes, std::move(events), condition); });
  changes.clear();
  WEIR_LET(round, queued);
  if (round == nullptr) return latest();

  const Version version = round->header.version;
  try {
    for (const state::Draft* draft : drafts) store_.apply(*draft, version);
  } catch (const std::exception& cause) {
    // Only recovery can make the store agree with the log again.
    const Error error{ErrorCode::outcome_unknown,
                      std::string(cause.what()) + "; start the server again to recover"};
    break_down(Lock(mutex_), error);
    if (const auto& tell = storage_.streams.options().on_failure) tell(error);
    return std::unexpected(error);
  }
  Lock lock(mutex_);
  --round->applying;
  advance(std::move(lock));
  return version;
}

Result<Round*> Pipeline::queue(const Changes& changes, std::vector<Events> events,
                               const Log::Condition& condition) {
  if (changes.lanes.none() && changes.dropped.empty() && events.empty() &&
      !store_.has_changed_counters()) {
    return nullptr;
  }
  const Lock lock(mutex_);
  if (refusal()) return refused();
  for (const StreamId stream : condition.streams) {
    const auto last = last_emissions_.find(stream);
    if (last != last_emissions_.end() && last->second > condition.since)
      return fail(ErrorCode::concurrent_change, "another transaction has written to the stream");
  }
  if (!open_) {
    if (spares_.empty()) spares_.push_back(std::make_unique<Round>());
    open_ = std::move(spares_.back());
    spares_.pop_back();
    latest_ = open_->header.version = std::exchange(next_version_, next_version_ + 1);
  }
  for (const Events& some : events) last_emissions_[some.stream->id] = open_->header.version;
  const size_t bytes_before = open_->bytes;
  open_->add(changes, std::move(events));
  queued_bytes_ += open_->bytes - bytes_before;
  ++open_->applying;
  return open_.get();
}

void Pipeline::advance(Lock lock) {
  if (failure_) return;
  const auto is_applied = [](const std::unique_ptr<Round>& round) { return round->applying == 0; };
  while (!stored_.empty() && !delivery_ && is_applied(stored_.front()) &&
         stored_.front()->events.empty()) {
    publish(1);
  }
  const bool delivers = !delivery_ && !stored_.empty() && is_applied(stored_.front());
  if (delivers) {
    delivery_.emplace();
    for (const auto& round : stored_ | std::views::take_while(is_applied)) delivery_->add(*round);
    is_delivering_ = true;
  }
  const bool writes = open_ && !writing_;
  if (writes) {
    writing_ = std::move(open_);
    writing_->header.previous = last_stored_;
    writing_->header.delivered = published_;
    writing_->next_batch_number = next_batch_number_;
    writing_->counters = store_.take_counters();
    is_using_reserve_ = shortage_.has_value();
  }
  const Version published = published_;
  const bool wakes = std::exchange(woken_, published) != published;
  lock.unlock();
  if (delivers) run(&Pipeline::deliver, delivery_->bytes());
  if (writes) run(&Pipeline::seal_and_write, writing_->bytes);
  if (wakes) sleepers_->wake(0, published.value);
}

void Pipeline::run(Step step, size_t bytes) {
  if (bytes <= max_inline_bytes) return (this->*step)();
  const Lock lock(mutex_);
  if (!failure_) thread_.post([this, step] { (this->*step)(); });
}

void Pipeline::publish(size_t round_count) {
  for (; round_count > 0; --round_count) {
    std::unique_ptr<Round> round = std::move(stored_.front());
    stored_.pop_front();
    round->add_to(summary_);
    queued_bytes_ -= round->bytes;
    observer_(*round);
    round->clear();
    if (spares_.size() < max_spare_rounds) spares_.push_back(std::move(round));
  }
  store_.publish(summary_.version);
  published_ = summary_.version;
}

void Pipeline::seal_and_write() {
  // The commits cannot be refused any more, and storing them is what frees this.
  if (writing_->bytes > max_inline_bytes)
    writing_->memory = storage_.streams.memory().overdraw(writing_->bytes);
  writing_->seal(storage_);
  write();
}

void Pipeline::write() {
  std::vector<streams::Append> appends;
  appends.reserve(writing_->unstored.size());
  for (const auto& [lane, batch] : writing_->unstored)
    appends.push_back({{storage_.logs.get(), partition_of(lane)}, batch});
  streams::append_as_server(
      storage_.streams, appends,
      is_using_reserve_ ? streams::DiskReserve::shared : streams::DiskReserve::spared,
      [self = shared_from_this()](const Outcomes& outcomes) { self->on_written(outcomes); });
}

void Pipeline::on_written(const Outcomes& outcomes) {
  const Status status = writing_->note(outcomes);
  Lock lock(mutex_);
  if (failure_) return;
  if (!status) {
    if (status.error().code != ErrorCode::disk_full || std::exchange(is_using_reserve_, true))
      return stall(std::move(lock), write_trouble_, status.error(), &Pipeline::write);
    refuse_until_room(status.error());
    return thread_.post([this] { write(); });
  }
  write_trouble_.reset();
  is_stuck_ = delivery_trouble_.has_value();
  last_stored_ = writing_->header.version;
  next_batch_number_ = writing_->next_batch_number;
  stored_.push_back(std::move(writing_));
  advance(std::move(lock));
}

void Pipeline::deliver() {
  delivery_->send(storage_.streams, [self = shared_from_this()](const Outcomes& outcomes) {
    self->on_delivered(outcomes);
  });
}

void Pipeline::on_delivered(const Outcomes& outcomes) {
  const Status status = delivery_->note(outcomes);
  Lock lock(mutex_);
  if (failure_) return;
  if (!status && status.error().code == ErrorCode::unknown_stream) {
    // It was dropped or purged after it had been looked up.
    return thread_.post([this] { deliver(); });
  }
  is_delivering_ = false;
  if (status) {
    const size_t round_count = delivery_->round_count();
    delivery_.reset();
    publish(round_count);
    delivery_trouble_.reset();
    is_stuck_ = write_trouble_.has_value();
  }
  for (Callback<Result<View>>& done : std::exchange(waiting_views_, {})) take_view(std::move(done));
  if (!status)
    return stall(std::move(lock), delivery_trouble_, status.error(), &Pipeline::redeliver);
  advance(std::move(lock));
}

void Pipeline::redeliver() {
  {
    const Lock lock(mutex_);
    is_delivering_ = true;
  }
  deliver();
}

void Pipeline::stall(Lock lock, std::optional<Error>& trouble, Error cause, Step retry) {
  if (cause.code == ErrorCode::outcome_unknown)
    return break_down(std::move(lock), std::move(cause));
  if (!trouble) log::error("cannot finish a commit yet", {{"error", cause.message}});
  trouble = std::move(cause);
  is_stuck_ = true;
  thread_.post_after(retry_delay, [this, retry] { (this->*retry)(); });
  lock.unlock();
  sleepers_->wake(0, UINT64_MAX);
}

void Pipeline::break_down(Lock lock, Error cause) {
  if (failure_) return;
  failure_ = std::move(cause);
  is_stuck_ = true;
  for (Callback<Result<View>>& done : std::exchange(waiting_views_, {})) done(refused());
  lock.unlock();
  sleepers_->wake(0, UINT64_MAX);
}

void Pipeline::refuse_until_room(Error shortage) {
  if (!std::exchange(shortage_, std::move(shortage))) look_for_room_later();
}

void Pipeline::look_for_room_later() {
  thread_.post_after(retry_delay, [this] {
    if (!streams::check_disk_space(storage_.streams)) return look_for_room_later();
    const Lock lock(mutex_);
    shortage_.reset();
  });
}

Status Pipeline::await(Version version, const Log::IsCancelled& is_cancelled) {
  const auto is_over = [this, version] { return published_.load() >= version || is_stuck_; };
  while (published_.load() < version) {
    if (!sleepers_->wait(version.value, is_over, is_cancelled)) {
      return fail(ErrorCode::outcome_unknown,
                  "the wait for the commit was cancelled, and it may yet take effect");
    }
    if (published_.load() >= version) break;
    const Lock lock(mutex_);
    if (!is_stuck_) continue;
    return fail(ErrorCode::outcome_unknown, "a commit is not complete, and may yet take effect: {}",
                refusal()->message);
  }
  return {};
}

Status Pipeline::await_room(const Log::IsCancelled& is_cancelled) {
  while (true) {
    const Version published = published_;
    if (queued_bytes_ <= max_queued_bytes_) return {};
    if (await(published + 1, is_cancelled)) continue;
    const Lock lock(mutex_);
    return refusal() ? refused() : fail(ErrorCode::unavailable, "the wait was cancelled");
  }
}

void Pipeline::view(Callback<Result<View>> done) {
  const Lock lock(mutex_);
  if (!is_delivering_) return take_view(std::move(done));
  if (failure_) return done(refused());
  waiting_views_.push_back(std::move(done));
}

void Pipeline::take_view(Callback<Result<View>> done) {
  // The cut's time is taken under the lock, and so before that of any batch of the next delivery.
  // The snapshot goes first, so that the cut has every event that its commits have read.
  storage_.streams.cut(
      [snapshot = store_.snapshot(), done = std::move(done),
       begun = delivery_ ? delivery_->begun() : std::vector<streams::OpenTransaction>()](
          Result<streams::Cut> cut) mutable {
        done(std::move(cut).transform([&](streams::Cut ready) {
          return View{std::move(snapshot), leaving_out(std::move(begun), std::move(ready))};
        }));
      });
}

auto Pipeline::published() -> std::optional<Published> {
  const Lock lock(mutex_);
  if (published_.load() != summary_.version) return std::nullopt;
  return Published{store_.snapshot(), summary_};
}

}  // namespace weir::commits
