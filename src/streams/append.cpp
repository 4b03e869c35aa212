#include "record/validation.hpp"
#include "streams/routing.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

Result<record::TimestampRange> validate(const Append& append, const Limits& limits) {
  static constexpr Limits for_own_state{.max_batch_bytes = 1 * gib};
  return record::validate(append.batch, is_internal(*append.to.stream) ? for_own_state : limits);
}

}  // namespace

void Streams::append(const Caller& caller, const std::vector<Append>& appends,
                     Callback<std::vector<Result<Appended>>> done) {
  auto call = std::make_shared<Gathering<Appended>>(std::vector<Result<Appended>>(appends.size()),
                                                    std::move(done));
  ByShard<shard::BatchWrite> writes(appends.size());
  auto priority = journal::Priority::server;
  uint64_t bytes = 0;
  for (size_t index = 0; index < appends.size(); ++index) {
    const Append& append = appends[index];
    Result<Appended>& outcome = call->outcomes[index];
    const auto add = [&]() -> Status {
      WEIR_LET(destination, find_destination(caller, append.to));
      WEIR_LET(timestamps, validate(append, state_->options.limits));
      writes.add(destination.shard, {destination.route, append.batch, timestamps, &outcome});
      return {};
    };
    if (Status added = add(); !added) {
      outcome = std::unexpected(std::move(added).error());
    } else if (!is_internal(*append.to.stream)) {
      priority = journal::Priority::user;
      bytes += append.batch.size();
    }
  }
  state_->appended_bytes.fetch_add(bytes, std::memory_order_relaxed);
  scatter(*state_->storage, std::move(call), writes, [priority](auto& shard, auto group, Job job) {
    shard.append(std::move(group), priority, std::move(job));
  });
}

}  // namespace weir::streams
