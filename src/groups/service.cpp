#include "groups/service.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "streams/listing.hpp"
#include "streams/topic_names.hpp"

namespace weir::groups {

namespace {

class StreamsDirectory : public Directory {
 public:
  explicit StreamsDirectory(const streams::Streams& streams) : streams_(streams) {}

  [[nodiscard]] uint64_t version() const override { return streams_.catalog_version(); }
  [[nodiscard]] std::optional<std::vector<StreamId>> edited_after(uint64_t version) const override {
    return streams::edited_after(streams_, version);
  }
  [[nodiscard]] StreamHandle find(TenantId tenant, ByteView name) const override {
    return streams::find_topic(streams_, {tenant}, name);
  }
  [[nodiscard]] StreamHandle find(TenantId tenant, StreamId id) const override {
    return streams::find_topic(streams_, {tenant}, id);
  }
  [[nodiscard]] std::vector<StreamHandle> list(TenantId tenant, ByteView prefix) const override {
    return streams::list_topics(streams_, {tenant}, prefix);
  }
  [[nodiscard]] catalog::GroupConfig::Liveness liveness(const GroupKey& group,
                                                        GroupType type) const override {
    const auto config = streams_.group_config({group.tenant}, group.name);
    return type == GroupType::share ? config->share : config->consumer;
  }

 private:
  const streams::Streams& streams_;
};

}  // namespace

struct Service::Hosted {
  Hosted(Service& service, PartitionId partition)
      : coordinator(*service.directory_, service.memory_, service.streams_.runtime().random()),
        log(service.streams_, service.stream_, partition, *service.thread_,
            [this] { return coordinator.snapshot(); }) {}

  Coordinator coordinator;
  streams::StateLog log;
  /// When the earliest timer is due.
  Instant alarm = Instant::max();
};

Service::Service(streams::Streams& streams)
    : streams_(streams),
      directory_(std::make_unique<StreamsDirectory>(streams)),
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
  service->thread_->post([&opened = *service] { opened.forget_purged_streams(std::nullopt); });
  return service;
}

Service::~Service() { stop(); }

void Service::stop() { thread_->stop(); }

void Service::submit(PartitionId partition, Call call) {
  thread_->post([this, partition, call = std::move(call)]() mutable {
    run(*partitions_[partition.value], std::move(call));
  });
}

template <typename Element, typename Ask>
void Service::gather(Ask ask, Callback<std::vector<Element>> done) {
  thread_->post([this, ask, done = std::move(done)]() mutable {
    std::vector<Element> all;
    for (const auto& hosted : partitions_) {
      std::ranges::move(std::invoke(ask, hosted->coordinator), std::back_inserter(all));
    }
    done(std::move(all));
  });
}

void Service::overview(const Caller& caller, Callback<std::vector<Overview>> done) {
  gather<Overview>(
      [caller](const Coordinator& coordinator) { return coordinator.overview(caller.tenant); },
      [done = std::move(done)](std::vector<Overview> groups) mutable {
        std::ranges::sort(groups, {}, &Overview::name);
        done(std::move(groups));
      });
}

void Service::list(const Caller& caller, Callback<std::vector<Listing>> done) {
  gather<Listing>(
      [caller](const Coordinator& coordinator) { return coordinator.list(caller.tenant); },
      std::move(done));
}

void Service::positions(Callback<std::vector<streams::Position>> done) {
  gather<streams::Position>(&Coordinator::positions, std::move(done));
}

void Service::open_transactions(Callback<std::vector<OpenTransaction>> done) {
  gather<OpenTransaction>(&Coordinator::open_transactions, std::move(done));
}

void Service::forget_purged_streams(std::optional<uint64_t> seen_version) {
  const uint64_t version = directory_->version();
  // The second look finds a stream that was restored between the other two.
  const auto is_purged = [this](TenantId tenant, StreamId stream) {
    return !streams_.find({tenant}, stream) && !streams_.is_restorable({tenant}, stream) &&
           !streams_.find({tenant}, stream);
  };
  if (version != seen_version) {
    for (const auto& hosted : partitions_) {
      run(*hosted,
          [&](Coordinator& coordinator, Instant) { coordinator.erase_offsets_if(is_purged); });
    }
  }
  // This visits every group, so purges that come close together share one visit.
  thread_->post_after(std::chrono::seconds(10),
                      [this, version] { forget_purged_streams(version); });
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
