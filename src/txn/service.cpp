#include "txn/service.hpp"

#include <mutex>

#include "base/log.hpp"
#include "groups/service.hpp"
#include "streams/adoption.hpp"

namespace weir::txn {

namespace {

constexpr Milliseconds retry_delay{100};
/// Deadlines are times of day, and timers do not follow a clock that is set forward.
constexpr Milliseconds longest_sleep = std::chrono::minutes(1);

}  // namespace

struct Service::Hosted {
  Hosted(Service& service, PartitionId partition)
      : coordinator(service.memory_, streams::first_own_producer(service.streams_)),
        log(service.streams_, service.stream_, partition, *service.thread_, [this] {
          const std::scoped_lock lock(mutex);
          return coordinator.snapshot();
        }) {}

  /// Guards `coordinator` and `alarm`.
  std::mutex mutex;
  Coordinator coordinator;
  /// When the earliest timer is due.
  Timestamp alarm = Timestamp::max();
  streams::StateLog log;
};

/// An effect that is being carried out. Only the service's thread uses it.
struct Service::Attempt {
  Effect effect;
  bool has_failed = false;
  size_t parts_left = 0;

  /// False for the abort of records that belong to no transactional id.
  [[nodiscard]] bool is_awaited() const { return !effect.key.name.empty(); }
};

Service::Service(streams::Streams& streams, groups::Service& groups)
    : streams_(streams),
      groups_(groups),
      stream_(streams.find(streams::InternalStream::transactions)),
      memory_(streams.memory().capacity_bytes() / 16),
      thread_(streams.runtime().make_executor("weir-txn", 1, Urgency::prompt)) {}

Result<std::unique_ptr<Service>> Service::open(streams::Streams& streams, groups::Service& groups) {
  std::unique_ptr<Service> service(new Service(streams, groups));
  WEIR_TRY(service->load());
  WEIR_TRY(service->recover());
  return service;
}

Service::~Service() { stop(); }

void Service::stop() { thread_->stop(); }

Status Service::load() {
  for (int32_t index = 0; index < partition_count(); ++index) {
    Hosted& hosted = *partitions_.emplace_back(std::make_unique<Hosted>(*this, PartitionId(index)));
    WEIR_TRY(hosted.log.load([&](ByteView key, std::optional<ByteView> value) {
      return hosted.coordinator.load(key, value);
    }));
  }
  return {};
}

Status Service::recover() {
  Runtime& runtime = streams_.runtime();
  WEIR_LET(cut,
           runtime.await<Result<streams::Cut>>([&](auto done) { streams_.cut(std::move(done)); }));
  Remnants remnants;
  for (const streams::OpenTransaction& open : *cut.undecided) {
    Remnant& remnant = remnants[{open.producer, open.epoch}];
    remnant.participants.partitions.insert(open.key);
    remnant.began = std::min(open.began, remnant.began.value_or(open.began));
  }
  for (const auto& [group, producer, epoch] : runtime.await<std::vector<groups::OpenTransaction>>(
           [&](auto done) { groups_.open_transactions(std::move(done)); })) {
    Remnant& remnant = remnants[{producer, epoch}];
    remnant.tenant = group.tenant;
    remnant.participants.groups.insert(group.name);
  }
  for (int32_t index = 0; index < partition_count(); ++index) {
    call(PartitionId(index),
         [&](Coordinator& coordinator, Timestamp now) { coordinator.start(now, remnants); });
  }
  // The job runs after those that the coordinators' effects have posted.
  runtime.await<bool>([&](Callback<bool> done) {
    thread_->post([&, done = std::move(done)]() mutable {
      for (auto& [producer, remnant] : remnants) {
        log::warning("aborting a transaction that no transactional id owns",
                     {{"producer_id", producer.id.value}, {"epoch", producer.epoch.value}});
        effect::Finish abort{{producer.id, producer.epoch}, std::move(remnant.participants)};
        perform(std::make_shared<Attempt>(Effect{{remnant.tenant, ""}, std::move(abort)}));
      }
      done(true);
    });
  });
  return {};
}

void Service::call(PartitionId partition, Call call) {
  Hosted& hosted = *partitions_[partition.value];
  std::vector<Effect> effects;
  {
    const std::scoped_lock lock(hosted.mutex);
    call(hosted.coordinator, streams_.runtime().wall_time());
    effects = hosted.coordinator.take_effects();
    if (const Timestamp deadline = hosted.coordinator.deadline(); deadline < hosted.alarm) {
      set_alarm(partition, deadline);
    }
  }
  if (effects.empty()) return;
  thread_->post([this, effects = std::move(effects)]() mutable {
    for (Effect& effect : effects) perform(std::make_shared<Attempt>(std::move(effect)));
    count_memory();
  });
}

void Service::set_alarm(PartitionId partition, Timestamp deadline) {
  const Timestamp now = streams_.runtime().wall_time();
  const Timestamp due = std::clamp(deadline, now, now + longest_sleep.count());
  Hosted& hosted = *partitions_[partition.value];
  hosted.alarm = due;
  thread_->post_after(Milliseconds(due - now), [this, &hosted, partition, due] {
    call(partition, [&](Coordinator& coordinator, Timestamp then) {
      if (hosted.alarm == due) hosted.alarm = Timestamp::max();
      coordinator.expire(then);
    });
  });
}

void Service::count_memory() {
  const size_t used_bytes = memory_.used_bytes();
  if (used_bytes == held_.bytes()) return;
  const size_t limit_bytes = Coordinator::bytes_for_ids(memory_);
  if (used_bytes >= limit_bytes && held_.bytes() < limit_bytes) {
    log::warning(
        "transactions have filled their memory and refuse new transactional ids; use fewer ids or "
        "raise --memory",
        {{"limit_bytes", limit_bytes}});
  }
  held_ = streams_.memory().overdraw(used_bytes);
}

void Service::perform(const std::shared_ptr<Attempt>& attempt) {
  std::visit([&](auto& action) { perform(attempt, action); }, attempt->effect.action);
}

void Service::perform(const std::shared_ptr<Attempt>& attempt,
                      const effect::DrawProducerId& /*draw*/) {
  streams_.new_producer_id({attempt->effect.key.tenant}, [this, attempt](Result<ProducerId> id) {
    thread_->post([this, attempt, id = std::move(id)] {
      if (!id) return try_again(attempt, id.error());
      const Key& key = attempt->effect.key;
      call(key, [&](Coordinator& coordinator, Timestamp) { coordinator.drawn(key, *id); });
    });
  });
}

void Service::perform(const std::shared_ptr<Attempt>& attempt, const effect::Store& store) {
  // Until its markers are durable, the last decision is all that recovery has to go by.
  if (const auto marking = marking_.find(attempt->effect.key); marking != marking_.end()) {
    marking->second = attempt;
    // Taking a cut syncs every shard.
    return streams_.cut([](const auto&) {});
  }
  Hosted& hosted = *partitions_[partition_of(attempt->effect.key, partition_count()).value];
  hosted.log.write({store.change}, [this, attempt](const Status& status) {
    // The record may be on the disk all the same, so no other may take its place.
    if (!status) return try_again(attempt, status.error());
    const Key& key = attempt->effect.key;
    call(key, [&](Coordinator& coordinator, Timestamp now) { coordinator.stored(now, key); });
  });
}

void Service::perform(const std::shared_ptr<Attempt>& attempt, effect::Finish& finish) {
  attempt->parts_left = 1 + finish.participants.groups.size();
  finish_in_storage(attempt, finish);
  for (const std::string& name : finish.participants.groups) {
    finish_in_group(attempt, {attempt->effect.key.tenant, name}, finish.marker);
  }
  if (finish.announce) finish.announce();
  finish_part(*attempt);
}

void Service::finish_in_storage(const std::shared_ptr<Attempt>& attempt,
                                const effect::Finish& finish) {
  if (attempt->is_awaited()) marking_[attempt->effect.key] = nullptr;
  auto ended = [this, attempt](const Status& status) {
    // Storage fails only when the server is stopping, and the next start finishes the work.
    if (!status || !attempt->is_awaited()) return;
    thread_->post([this, attempt] {
      if (const auto store = std::move(marking_.extract(attempt->effect.key).mapped()))
        perform(store);
    });
  };
  const std::set<PartitionKey>& partitions = finish.participants.partitions;
  streams_.end_transaction(finish.marker, {partitions.begin(), partitions.end()}, std::move(ended));
}

void Service::finish_in_group(const std::shared_ptr<Attempt>& attempt,
                              const groups::GroupKey& group, shard::Marker marker) {
  auto ended = [this, attempt, group, marker](Code code) {
    if (code == Code::none) return thread_->post([this, attempt] { finish_part(*attempt); });
    thread_->post_after(retry_delay, [this, attempt, group, marker] {
      note_failure(*attempt,
                   {ErrorCode::unavailable, "cannot store the offsets of group " + group.name});
      finish_in_group(attempt, group, marker);
    });
  };
  groups_.submit(group, [group, marker, ended = std::move(ended)](groups::Coordinator& coordinator,
                                                                  Instant) mutable {
    coordinator.end_transaction(group, marker.producer, marker.commits, std::move(ended));
  });
}

void Service::finish_part(Attempt& attempt) {
  if (--attempt.parts_left > 0 || !attempt.is_awaited()) return;
  const Key& key = attempt.effect.key;
  call(key, [&](Coordinator& coordinator, Timestamp now) { coordinator.finished(now, key); });
}

void Service::note_failure(Attempt& attempt, const Error& error) {
  if (std::exchange(attempt.has_failed, true)) return;
  const Key& key = attempt.effect.key;
  log::warning("a transaction is held up",
               {{"transactional_id", key.name}, {"error", error.message}});
  if (!attempt.is_awaited()) return;
  call(key, [&](Coordinator& coordinator, Timestamp now) { coordinator.delayed(now, key); });
}

void Service::try_again(const std::shared_ptr<Attempt>& attempt, const Error& error) {
  note_failure(*attempt, error);
  thread_->post_after(retry_delay, [this, attempt] { perform(attempt); });
}

}  // namespace weir::txn
