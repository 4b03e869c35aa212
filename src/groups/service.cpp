#include "groups/service.hpp"

#include "base/log.hpp"

namespace weir::groups {

struct Service::Hosted {
  Hosted(Service& service, PartitionId partition)
      : coordinator(service.memory_, service.streams_.runtime().random()),
        log(service.streams_, service.stream_, partition, *service.thread_,
            [this] { return coordinator.snapshot(); }) {}

  Coordinator coordinator;
  streams::StateLog log;
  /// When the earliest timer is due.
  Instant alarm = Instant::max();
};

Service::Service(streams::Streams& streams)
    : streams_(streams),
      stream_(streams.find(streams::InternalStream::groups)),
      memory_(streams.memory().capacity_bytes() / 16),
      thread_(streams.runtime().make_executor("weir-groups", 1)) {}

Result<std::unique_ptr<Service>> Service::open(streams::Streams& streams) {
  std::unique_ptr<Service> service(new Service(streams));
  for (int32_t index = 0; index < service->partition_count(); ++index) {
    auto hosted = std::make_unique<Hosted>(*service, PartitionId(index));
    WEIR_TRY(hosted->log.load([&](ByteView key, std::optional<ByteView> value) {
      return hosted->coordinator.load(key, value);
    }));
    service->partitions_.push_back(std::move(hosted));
  }
  for (int32_t index = 0; index < service->partition_count(); ++index) {
    service->submit(PartitionId(index), &Coordinator::start);
  }
  service->forget_deleted_streams();
  return service;
}

Service::~Service() { stop(); }

void Service::stop() { thread_->stop(); }

void Service::submit(PartitionId partition, Call call) {
  thread_->post([this, partition, call = std::move(call)]() mutable {
    run(*partitions_[partition.value], std::move(call));
  });
}

void Service::forget_deleted_streams() {
  if (will_forget_.exchange(true)) return;
  // This visits every group, so deletions that come close together share one visit.
  thread_->post_after(std::chrono::seconds(1), [this] {
    will_forget_ = false;
    for (const auto& hosted : partitions_) {
      run(*hosted, [this](Coordinator& coordinator, Instant) {
        coordinator.erase_offsets_if(
            [&](TenantId tenant, StreamId stream) { return !streams_.find({tenant}, stream); });
      });
    }
  });
}

void Service::run(Hosted& hosted, Call call) {
  const Instant now = streams_.runtime().now();
  call(hosted.coordinator, now);
  for (Coordinator::Write& write : hosted.coordinator.take_writes()) {
    hosted.log.write(std::move(write), [this, &hosted](Status status) {
      if (!status)
        log::warning("cannot store a group's state", {{"error", status.error().message}});
      run(hosted,
          [&](Coordinator& coordinator, Instant then) { coordinator.written(then, status); });
    });
  }
  if (const Instant deadline = hosted.coordinator.deadline(); deadline < hosted.alarm) {
    hosted.alarm = deadline;
    thread_->post_after(deadline - now, [this, &hosted, deadline] {
      if (hosted.alarm != deadline) return;
      hosted.alarm = Instant::max();
      run(hosted, &Coordinator::expire);
    });
  }
  const size_t used_bytes = memory_.used_bytes();
  if (used_bytes == held_.bytes()) return;
  if (used_bytes >= memory_.capacity_bytes() && held_.bytes() < memory_.capacity_bytes()) {
    log::warning(
        "consumer groups have filled their memory and refuse new members and offsets; "
        "delete unused groups or raise --memory",
        {{"limit_bytes", memory_.capacity_bytes()}});
  }
  held_ = streams_.memory().overdraw(used_bytes);
}

}  // namespace weir::groups
