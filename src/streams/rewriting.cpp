#include "rewriter/rewriter.hpp"
#include "shard/join.hpp"
#include "streams/published.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;

void gather(const std::vector<PositionSource>& sources, Callback<rewriter::Consumption> done) {
  auto gathered = std::make_shared<std::vector<std::vector<Position>>>(sources.size());
  const auto ask = [&](unsigned index, Callback<Status> answered) {
    sources[index](
        [gathered, index, answered = std::move(answered)](std::vector<Position> positions) mutable {
          (*gathered)[index] = std::move(positions);
          answered({});
        });
  };
  shard::join_all(sources.size(), ask, [gathered, done = std::move(done)](const Status&) mutable {
    rewriter::Consumption consumption;
    for (const std::vector<Position>& positions : *gathered) {
      for (const Position& position : positions)
        consumption.add(position.group, position.key, position.offset);
    }
    done(std::move(consumption));
  });
}

}  // namespace

void Streams::State::start_rewriter() {
  rewriter::Rewriter::Host host{
      .list_streams = [this] { return catalog->view(std::mem_fn(&Catalog::with_cleanup)); },
      .is_current =
          [this](const StreamHandle& stream) {
            return catalog->view(
                [&](const Catalog& current) { return current.find(stream->id) == stream; });
          },
      .gather_consumption =
          [this](auto done) { gather(*position_sources.load(), std::move(done)); },
      .appended_bytes = [this] { return appended_bytes.load(); },
      .interval = options.rewrite_interval,
      .max_reclaim_delay = options.journal_file_age,
      .regroup_delay = options.regroup_delay};
  rewriter = std::make_shared<rewriter::Rewriter>(
      rewriter::Site{runtime, memory, storage->reader(), storage->cuts(), storage->archiver(),
                     storage->shards(), options.journal_file_bytes,
                     options.remote_tier2 ? options.local_storage_bytes / 4 : UINT64_MAX,
                     storage->first_unused_number()},
      std::move(host));
}

void Streams::State::stop_rewriter() const {
  if (rewriter) rewriter->stop();
}

Pin Streams::vacuum(const Caller& caller, StreamHandle stream, Callback<Status> done, Vacuum kind) {
  const bool is_full = kind == Vacuum::full;
  if (!stream) return state_->rewriter->vacuum(list(caller), is_full, std::move(done));
  // Its config may have changed since the caller found it.
  StreamHandle current = find(caller, stream->id);
  if (current) return state_->rewriter->vacuum({std::move(current)}, is_full, std::move(done));
  done(fail(ErrorCode::unknown_stream, "there is no stream {}", stream->name));
  return nullptr;
}

Pin Streams::erase(const Caller& caller, StreamHandle stream, std::vector<Erasure> erasures,
                   Callback<Status> done) {
  StreamHandle current = find(caller, stream->id);
  if (!current) {
    done(fail(ErrorCode::unknown_stream, "there is no stream {}", stream->name));
    return nullptr;
  }
  if (Status allowed = check_not_published(*current, "erase from"); !allowed) {
    done(std::move(allowed));
    return nullptr;
  }
  rewriter::Erasures by_partition;
  for (auto& [partition, offsets] : erasures)
    WEIR_ASSERT(by_partition.try_emplace(partition, std::move(offsets)).second);
  return state_->rewriter->erase(std::move(current), std::move(by_partition), std::move(done));
}

void Streams::follow_consumers(std::vector<PositionSource> sources) {
  state_->position_sources = std::make_shared<std::vector<PositionSource>>(std::move(sources));
}

}  // namespace weir::streams
