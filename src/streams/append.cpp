#include <list>

#include "streams/append_rules.hpp"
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
    const Limits limits =
        is_internal(stream) ? for_own_state : limits_under(stream.config, limits_, memory_);
    WEIR_LET(findings, record::validate(append.batch, limits));
    write.batch = append.batch;
    write.timestamps = findings.timestamps;
    write.expected_offset = findings.expected_offset;
    if (stream.declaration && !append.is_known_to_fit) WEIR_TRY(check_fit(append));
    if (stream.config.settings.empty()) return {};

    const record::Batch batch(append.batch);
    const Timestamp now = needs_clock(stream.config) ? runtime_.wall_time() : Timestamp();
    WEIR_TRY(check_records(stream.config, batch, findings, now));
    if (!needs_conversion(stream.config, batch)) return {};
    WEIR_LET(conversion, convert(stream.config, batch, now, limits, memory_));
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
  Status check_fit(const Append& append) {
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

}  // namespace

void Streams::enforce_declarations(SchemaCheck check) { state_->schema_check = std::move(check); }

Result<std::vector<Misfit>> Streams::misfits(const Stream& stream, ByteView batch,
                                             size_t most) const {
  if (!state_->schema_check) return fail(ErrorCode::unavailable, "the schemas are not loaded yet");
  return state_->schema_check(stream, record::Batch(batch), most);
}

void Streams::append(const Caller& caller, const std::vector<Append>& appends,
                     Callback<Outcomes> done) {
  auto call = std::make_shared<Gathering<Appended>>(Outcomes(appends.size()), std::move(done));
  Admission admission(*this);
  ByShard<shard::BatchWrite> writes(appends.size());
  auto priority = journal::Priority::server;
  uint64_t bytes = 0;
  for (size_t index = 0; index < appends.size(); ++index) {
    const Append& append = appends[index];
    Result<Appended>& outcome = call->outcomes[index];
    const auto add = [&]() -> Status {
      WEIR_LET(destination, find_destination(caller, append.to));
      shard::BatchWrite write{.route = destination.route, .outcome = &outcome};
      WEIR_TRY(admission.admit(index, append, write));
      writes.add(destination.shard, write);
      return {};
    };
    if (Status added = add(); !added) {
      outcome = std::unexpected(std::move(added).error());
    } else if (!is_internal(*append.to.stream)) {
      priority = journal::Priority::user;
      bytes += append.batch.size();
    } else if (append.to.stream->id != catalog::catalog_stream_id) {
      priority = std::min(priority, journal::Priority::coordinator);
    }
  }
  admission.hand_over(call->done);
  state_->appended_bytes.fetch_add(bytes, std::memory_order_relaxed);
  scatter(*state_->storage, std::move(call), writes, [priority](auto& shard, auto group, Job job) {
    shard.append(std::move(group), priority, std::move(job));
  });
}

}  // namespace weir::streams
