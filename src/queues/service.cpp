#include "queues/service.hpp"

#include <algorithm>
#include <ranges>

#include "queues/dispatcher.hpp"

namespace weir::queues {

namespace {

constexpr auto sweep_interval = std::chrono::seconds(10);

using Holdings = std::vector<Result<streams::Holding>>;

}  // namespace

struct Service::Parts {
  streams::Streams& streams;
  groups::Service& groups;
  std::unique_ptr<Executor> thread =
      streams.runtime().make_executor("weir-queues", 1, Urgency::prompt);
  Alarms alarms{streams.runtime(), *thread};
  Ledger ledger{streams, *thread, alarms};
  LetterWriter letters{streams};
  Dispatcher dispatcher{streams, groups, *thread, alarms, ledger, letters};
  Alarm sweep_alarm{alarms};
  std::optional<uint64_t> swept_version;

  /// Yields the keys that it erased.
  template <typename Condition>
  std::vector<QueueKey> erase_if(const Ledger::Queues& queues, Condition condition) {
    std::vector<QueueKey> keys;
    for (const auto& queue : queues | std::views::values) {
      if (condition(queue->key)) keys.push_back(queue->key);
    }
    for (const QueueKey& key : keys) ledger.erase(key);
    return keys;
  }

  /// Forgets the queues of streams that are gone for good.
  void sweep() {
    sweep_alarm.set(streams.runtime().now() + sweep_interval, [this] { sweep(); });
    const uint64_t version = streams.catalog_version();
    if (std::exchange(swept_version, version) == version) return;
    for (auto group = ledger.groups().begin(); group != ledger.groups().end();) {
      erase_if(group++->second, [&](const QueueKey& key) {
        const Caller caller{key.group.tenant};
        const StreamId id = key.partition.stream;
        // A stream that is restored between these two looks is missed by both.
        return !streams.find(caller, id) && !streams.is_restorable(caller, id) &&
               streams.catalog_version() == version;
      });
    }
  }

  /// Leaves out the partitions whose stream or queue has just gone.
  std::vector<Progress> measure(TenantId tenant, std::vector<Progress> listed,
                                const Holdings& holdings) const {
    std::vector<Progress> measured;
    for (auto&& [progress, held] : std::views::zip(listed, holdings)) {
      const Queue* const queue =
          ledger.find({tenant, progress.group}, {progress.stream->id, progress.partition});
      if (queue == nullptr || !held) continue;
      progress.start = std::max(queue->deliveries.start(), held->first);
      progress.end = held->end;
      progress.lag = queue->deliveries.count_pending(*held);
      measured.push_back(std::move(progress));
    }
    return measured;
  }
};

Service::Service(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Result<std::unique_ptr<Service>> Service::open(streams::Streams& streams, groups::Service& groups) {
  std::unique_ptr<Service> service(new Service(std::make_unique<Parts>(streams, groups)));
  Parts& parts = *service->parts_;
  WEIR_TRY(parts.ledger.load());
  parts.thread->post([&parts] {
    parts.sweep();
    for (const Ledger::Queues& queues : parts.ledger.groups() | std::views::values) {
      for (const auto& queue : queues | std::views::values) parts.dispatcher.settle(*queue);
    }
  });
  return service;
}

Service::~Service() { stop(); }

void Service::prepare_to_stop() {
  parts_->thread->post([this] { parts_->dispatcher.keep_locks(); });
}

void Service::stop() {
  parts_->thread->stop();
  parts_->letters.stop();
}

Pin Service::connect() {
  // The byte is freed only after its sessions have ended, so no other connection has its address.
  return {new char, [&parts = *parts_](const char* connection) {
            parts.thread->post([&parts, connection = std::unique_ptr<const char>(connection)] {
              parts.dispatcher.disconnect(connection.get());
            });
          }};
}

void Service::serve(Request request, Callback<Reply> done) {
  parts_->thread->post([this, request = std::move(request), done = std::move(done)]() mutable {
    parts_->dispatcher.serve(std::move(request), std::move(done));
  });
}

void Service::progress(TenantId tenant, std::optional<std::string> group,
                       Callback<std::vector<Progress>> done) {
  Parts& parts = *parts_;
  parts.thread->post([&parts, tenant, group = std::move(group), done = std::move(done)]() mutable {
    std::vector<Progress> listed;
    std::vector<streams::PartitionRef> partitions;
    const auto& groups = parts.ledger.groups();
    for (auto entry = groups.lower_bound({tenant, group.value_or("")}); entry != groups.end();
         ++entry) {
      const auto& [key, queues] = *entry;
      if (key.tenant != tenant || (group && key.name != *group)) break;
      for (const PartitionKey& partition : queues | std::views::keys) {
        streams::StreamHandle stream = parts.streams.find({tenant}, partition.stream);
        if (!stream) continue;
        partitions.push_back({stream.get(), partition.partition});
        listed.push_back({key.name, std::move(stream), partition.partition});
      }
    }
    parts.streams.offsets(
        {tenant}, partitions,
        back_on<Holdings>(*parts.thread, [&parts, tenant, listed = std::move(listed),
                                          done = std::move(done)](const Holdings& held) mutable {
          done(parts.measure(tenant, std::move(listed), held));
        }));
  });
}

void Service::positions(Callback<std::vector<streams::Position>> done) {
  parts_->thread->post([this, done = std::move(done)]() mutable {
    std::vector<streams::Position> positions;
    for (const auto& [group, queues] : parts_->ledger.groups()) {
      for (const auto& [partition, queue] : queues) {
        positions.push_back({group.tenant, group.name, partition, queue->deliveries.start()});
      }
    }
    done(std::move(positions));
  });
}

void Service::seek(GroupKey group, std::vector<std::pair<PartitionKey, Offset>> starts,
                   Callback<Status> done) {
  parts_->thread->post([&parts = *parts_, group = std::move(group), starts = std::move(starts),
                        done = std::move(done)]() mutable {
    const auto is_new = [&](const auto& start) { return !parts.ledger.find(group, start.first); };
    if (Status room = parts.ledger.check_room(group, std::ranges::count_if(starts, is_new));
        !room) {
      return done(std::move(room));
    }
    for (const auto& [partition, start] : starts) {
      if (start == Offset(-1)) {
        parts.ledger.erase({group, partition});
      } else {
        parts.ledger.put({group, partition}, std::max(start, Offset()));
      }
    }
    parts.dispatcher.wake_all(group);
    parts.ledger.when_durable(group, std::move(done));
  });
}

void Service::erase_streams(GroupKey group, std::vector<StreamId> streams,
                            Callback<Result<std::vector<StreamId>>> done) {
  std::ranges::sort(streams);
  parts_->thread->post([&parts = *parts_, group = std::move(group), streams = std::move(streams),
                        done = std::move(done)]() mutable {
    const auto is_named = [&](const QueueKey& key) {
      return std::ranges::binary_search(streams, key.partition.stream);
    };
    std::vector<StreamId> erased;
    for (const QueueKey& key : parts.erase_if(parts.ledger.queues_of(group), is_named)) {
      if (erased.empty() || erased.back() != key.partition.stream) {
        erased.push_back(key.partition.stream);
      }
    }
    parts.dispatcher.end_sessions(group);
    parts.ledger.when_durable(group,
                              [erased, done = std::move(done)](const Status& stored) mutable {
                                done(stored.transform([&] { return std::move(erased); }));
                              });
  });
}

void Service::erase_group(TenantId tenant, std::string group, Callback<Status> done) {
  parts_->thread->post([&parts = *parts_, key = GroupKey{tenant, std::move(group)},
                        done = std::move(done)]() mutable {
    parts.erase_if(parts.ledger.queues_of(key), [](const QueueKey&) { return true; });
    parts.dispatcher.end_sessions(key);
    parts.ledger.when_durable(key, std::move(done));
  });
}

}  // namespace weir::queues
