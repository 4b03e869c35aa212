#include <list>

#include "record/outbox_producer.hpp"
#include "streams/append_rules.hpp"
#include "streams/outbox.hpp"
#include "streams/published.hpp"
#include "streams/routing.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

using Outcomes = std::vector<Result<Appended>>;

constexpr Limits for_own_state{.max_batch_bytes = 1 * gib};

/// A batch that is stored otherwise than it came.
struct Converted {
  size_t index;
  Conversion batch;
  std::optional<Timestamp> append_time;
};

/// Turns the appends of one call into writes.
class Admission {
 public:
  explicit Admission(const Streams& streams)
      : streams_(streams),
        runtime_(streams.runtime()),
        memory_(streams.memory()),
        limits_(streams.options().limits) {}

  /// Fills in all of `write` but its route and outcome.
  Status admit(size_t index, const Append& append, shard::BatchWrite& write) {
    const Stream& stream = *append.to.stream;
    const Limits limits = is_internal(stream) || append.is_from_outbox
                              ? for_own_state
                              : limits_under(stream.config, limits_, memory_);
    WEIR_LET(findings, record::validate(append.batch, limits));
    write.batch = append.batch;
    write.timestamps = findings.timestamps;
    if (!append.is_from_outbox) {
      write.expected_offset = findings.expected_offset;
      WEIR_TRY(check_writer(append));
    }
    if (stream.config.settings.empty()) return {};

    const record::Batch batch(append.batch);
    const Timestamp now = needs_clock(stream.config) ? runtime_.wall_time() : Timestamp();
    if (!append.is_from_outbox) WEIR_TRY(check_records(stream.config, batch, findings, now));
    if (!needs_conversion(stream.config, batch)) return {};
    // The outbox bounds what it sends at once, and frees more memory by it than it takes.
    static MemoryBudget unbounded(SIZE_MAX);
    WEIR_LET(conversion, convert(stream.config, batch, now, limits,
                                 append.is_from_outbox ? unbounded : memory_));
    Converted& converted = converted_.emplace_back(index, std::move(conversion));
    write.batch = converted.batch.bytes;
    if (stream.config.stamps_append_time) {
      write.timestamps = {now, now};
      converted.append_time = now;
    }
    return {};
  }

  /// Makes `done` keep the converted batches alive, and report their timestamps.
  void hand_over(Callback<Outcomes>& done) {
    if (converted_.empty()) return;
    done = [converted = std::move(converted_), then = std::move(done)](Outcomes outcomes) mutable {
      for (const Converted& batch : converted) {
        if (outcomes[batch.index]) outcomes[batch.index]->append_time = batch.append_time;
      }
      converted.clear();
      then(std::move(outcomes));
    };
  }

 private:
  Status check_writer(const Append& append) {
    WEIR_TRY(check_not_published(*append.to.stream, "write to"));
    if (record::Batch(append.batch).producer_id() == record::outbox_producer) {
      return fail(ErrorCode::invalid_batch,
                  "producer id {} is the server's own; ask for one with InitProducerId",
                  record::outbox_producer);
    }
    if (!append.to.stream->declaration || append.is_known_to_fit) return {};
    WEIR_LET(misfits, streams_.misfits(*append.to.stream, append.batch, 1));
    if (misfits.empty()) return {};
    return fail(ErrorCode::unfit_record, "record {} of the batch does not fit stream {}: {}",
                misfits.front().index, append.to.stream->name, misfits.front().reason);
  }

  const Streams& streams_;
  Runtime& runtime_;
  MemoryBudget& memory_;
  const Limits& limits_;
  /// A list, because writes point into it.
  std::list<Converted> converted_;
};

journal::Priority priority_of(const Append& append) {
  const Stream& stream = *append.to.stream;
  if (stream.id == catalog::catalog_stream_id) return journal::Priority::server;
  return is_internal(stream) || append.is_from_outbox ? journal::Priority::coordinator
                                                      : journal::Priority::user;
}

/// Without a caller, each append is made as its stream's tenant.
void append_with(Streams& streams, const Caller* caller, const std::vector<Append>& appends,
                 journal::Priority priority, Callback<Outcomes> done) {
  auto call = std::make_shared<Gathering<Appended>>(Outcomes(appends.size()), std::move(done));
  Admission admission(streams);
  ByShard<shard::BatchWrite> writes(appends.size());
  uint64_t bytes = 0;
  for (size_t index = 0; index < appends.size(); ++index) {
    const Append& append = appends[index];
    Result<Appended>& outcome = call->outcomes[index];
    const auto add = [&]() -> Status {
      const Caller writer = caller != nullptr ? *caller : Caller{append.to.stream->tenant};
      WEIR_LET(destination, find_destination(writer, append.to));
      shard::BatchWrite write{.route = destination.route, .outcome = &outcome};
      WEIR_TRY(admission.admit(index, append, write));
      writes.add(destination.shard, write);
      return {};
    };
    if (Status added = add(); !added) {
      outcome = std::unexpected(std::move(added).error());
    } else if (!is_internal(*append.to.stream)) {
      bytes += append.batch.size();
    }
  }
  admission.hand_over(call->done);
  Streams::State& state = streams.state();
  state.appended_bytes.fetch_add(bytes, std::memory_order_relaxed);
  scatter(*state.storage, std::move(call), writes, [priority](auto& shard, auto group, Job job) {
    shard.append(std::move(group), priority, std::move(job));
  });
}

}  // namespace

void Streams::enforce_declarations(SchemaCheck check) { state_->schema_check = std::move(check); }

Result<std::vector<Misfit>> Streams::misfits(const Stream& stream, ByteView batch,
                                             size_t most) const {
  if (!state_->schema_check) return fail(ErrorCode::unavailable, "the schemas are not loaded yet");
  return state_->schema_check(stream, record::Batch(batch), most);
}

void Streams::append(const Caller& caller, const std::vector<Append>& appends,
                     Callback<Outcomes> done) {
  auto priority = journal::Priority::server;
  for (const Append& append : appends) priority = std::min(priority, priority_of(append));
  append_with(*this, &caller, appends, priority, std::move(done));
}

void append_as_server(Streams& streams, const std::vector<Append>& appends, DiskReserve reserve,
                      Callback<Outcomes> done) {
  const auto priority =
      reserve == DiskReserve::shared ? journal::Priority::coordinator : journal::Priority::user;
  append_with(streams, nullptr, appends, priority, std::move(done));
}

Status check_for_outbox(const Append& append) {
  WEIR_TRY(find_destination({append.to.stream->tenant}, append.to));
  WEIR_TRY(record::validate(append.batch, for_own_state));
  return {};
}

StreamHandle find_unless_purged(const Streams& streams, StreamId id) {
  return streams.state().catalog->find(id);
}

Status check_disk_space(Streams& streams) { return streams.state().storage->check_space(); }

}  // namespace weir::streams
