#include "lake_builder/turn.hpp"

#include <future>

#include "base/log.hpp"
#include "lake/lake.hpp"
#include "lake_builder/tasks.hpp"
#include "sql_streams/lake_columns.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::lake_builder {
namespace {

std::vector<lake::SystemField> system_fields_of(const Material& material) {
  using enum lake::SystemField;
  const catalog::StreamConfig& config = material.source.stream->config;
  const bool is_feed = material.shape.is_change_feed;
  const bool dedupes = !config.dedupe_column.empty();
  std::vector fields{partition, offset, timestamp, error};
  if (config.compacts || is_feed || config.dedupe_column == "_key") fields.push_back(key);
  if (config.compacts || is_feed) fields.push_back(is_live);
  if (is_feed) fields.push_back(op);
  if (is_feed || dedupes) fields.push_back(time);
  if (dedupes) fields.insert(fields.end(), {commit_time, arrival});
  return fields;
}

/// Moves each target, whose end was durable before the cut was taken, to its end at the cut.
Status advance_to_cut(const sql_streams::Source& source, std::vector<Target>& targets) {
  WEIR_LET(held, source.held());
  std::vector<streams::Read> reads;
  for (size_t index = 0; index < targets.size(); ++index) {
    if (held[index].end == targets[index].end) continue;
    reads.push_back(
        {{source.stream.get(), PartitionId(static_cast<int32_t>(index))}, {{targets[index].end}}});
  }
  while (!reads.empty()) {
    auto answers =
        source.streams->runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
          source.streams->read(source.caller, reads, {source.cut}, std::move(done));
        });
    bool has_moved = false;
    for (size_t index = 0; index < reads.size(); ++index) {
      WEIR_LET(fetched, std::move(answers[index]));
      if (fetched.batches.empty()) continue;
      const Offset end = record::Batch(fetched.batches.back().bytes).end_offset();
      targets[static_cast<size_t>(reads[index].from.partition.value)].end = end;
      reads[index].selection.offsets.first = end;
      has_moved = true;
    }
    if (!has_moved) break;
  }
  return {};
}

/// Gives the source a new cut, and finds how far each partition is stable there.
Result<std::vector<Target>> take_targets(sql_streams::Source& source) {
  WEIR_LET(held, source.held());
  WEIR_LET(cut, sql_streams::take_cut(*source.streams));
  source.cut = std::move(cut);
  std::vector<Target> targets;
  for (const streams::Holding& one : held) {
    const auto count = static_cast<double>(std::max<int64_t>(1, one.end - one.first));
    targets.push_back({one.end, static_cast<double>(one.bytes) / count});
  }
  WEIR_TRY(advance_to_cut(source, targets));
  for (const shard::OpenTransaction& open : *source.cut.undecided) {
    const auto index = static_cast<size_t>(open.key.partition.value);
    if (open.key.stream != source.stream->id || index >= targets.size()) continue;
    targets[index].end = std::min(targets[index].end, open.first_offset);
  }
  return targets;
}

class Turn {
 public:
  Turn(Workshop& workshop, const Request& request)
      : workshop_(workshop),
        request_(request),
        goal_{.depth = request.depth,
              .spares_revised = request.spares_revised,
              .published = request.published,
              .file_bytes = workshop.file_bytes,
              .width = request.is_in_background ? 1 : workshop.width} {}

  Result<Outcome> take(const Caller& caller, StreamId id) && {
    WEIR_TRY(prepare(caller, id));
    const lake::Present& present = material_.present;
    Outcome outcome;
    if (present.schema.columns.empty() && !workshop_.lake.find(id)) {
      outcome.is_done = true;
    } else {
      WEIR_TRY(work(outcome));
    }
    outcome.built = {material_.source.cut, std::move(material_.present), std::move(table_)};
    return outcome;
  }

 private:
  Status prepare(const Caller& caller, StreamId id) {
    sql_streams::Source& source = material_.source;
    // Another turn may have seen a later declaration than the caller did.
    source = {
        &workshop_.streams, caller, workshop_.streams.find(caller, id), {}, request_.is_cancelled};
    if (!source.stream) return fail(ErrorCode::unknown_stream, "the stream has been dropped");
    WEIR_LET(targets, take_targets(source));
    goal_.targets = std::move(targets);
    if (request_.is_in_background) {
      // What compaction removes meanwhile shows as a revision.
      source.cut.undecided =
          std::make_shared<std::vector<shard::OpenTransaction>>(*source.cut.undecided);
    }
    WEIR_LET(shape, shape_of(source, workshop_.registry, workshop_.database.summaries()));
    material_.shape = std::move(shape);
    goal_.system_fields = material_.system_fields = system_fields_of(material_);

    table_ = workshop_.lake.find(id);
    if (!table_) table_ = std::make_shared<lake::Table>(id, lake::Progress{caller.tenant});
    WEIR_LET(present, workshop_.lake.present_of(*table_, *source.stream, source.cut.time,
                                                lake_columns(material_.shape)));
    material_.present = std::move(present);
    material_.breadth = Breadth(material_.present.schema.columns);
    goal_.footer_bytes = material_.breadth.footer_bytes(goal_.file_bytes);
    if (workshop_.is_broad(material_.breadth)) goal_.width = 1;
    return {};
  }

  /// Repairs and growth take turns, so that neither starves the other.
  Status work(Outcome& outcome) {
    const lake::Present& present = material_.present;
    const lake::TableHandle at_start = table_;
    Status grown;
    Step repair = next_repair(*table_, present, goal_);
    Step growth = next_growth(*table_, present, goal_);
    while (!repair.is_empty() || !growth.is_empty()) {
      if (!repair.is_empty()) {
        WEIR_TRY(carry_out_repair(repair, outcome));
        if (grown) growth = next_growth(*table_, present, goal_);
      }
      if (!growth.is_empty()) grown = carry_out(growth);
      repair = next_repair(*table_, present, goal_);
      growth = grown ? next_growth(*table_, present, goal_) : Step();
      if (request_.must_end()) break;
    }
    if (!grown) WEIR_TRY(excuse(grown.error()));
    if (table_ == at_start && has_news()) WEIR_TRY(carry_out(repair));
    outcome.is_done = repair.is_empty() && growth.is_empty();
    outcome.has_revised = has_revised(*table_, table_->files);
    return {};
  }

  Status carry_out_repair(const Step& step, Outcome& outcome) {
    Runtime& runtime = workshop_.streams.runtime();
    const bool revises = std::ranges::any_of(
        step.tasks, [&](const Task& task) { return has_revised(*table_, task.replaced); });
    const Instant start = runtime.now();
    WEIR_TRY(carry_out(step));
    if (revises) outcome.revising += runtime.now() - start;
    return {};
  }

  /// Records that are in no file leave nothing to scrub.
  [[nodiscard]] Status excuse(const Error& error) const {
    if (goal_.depth != Depth::scrubbed || request_.is_cancelled()) return std::unexpected(error);
    log::warning("cannot build Parquet",
                 {{"stream", material_.source.stream->name}, {"error", error.message}});
    return {};
  }

  [[nodiscard]] bool has_revised(const lake::Table& table,
                                 std::span<const lake::FileHandle> files) const {
    return std::ranges::any_of(files, [&](const lake::FileHandle& file) {
      return is_revised(table, material_.present, *file);
    });
  }

  /// Whether there is something to note although no file changes. Old revisions are merged and then
  /// seem wider, so those that touch no file must be ticked off.
  [[nodiscard]] bool has_news() const {
    const lake::Present& present = material_.present;
    const auto is_unchecked = [&](const std::vector<shard::Revision>& revisions) {
      return !revisions.empty() && revisions.back().time > table_->progress.checked;
    };
    return present.schema.version != table_->progress.schema_version ||
           (std::ranges::any_of(present.revisions, is_unchecked) &&
            !has_revised(*table_, table_->files));
  }

  Status carry_out(const Step& step) {
    std::set<lake::FileHandle> gone(step.dropped.begin(), step.dropped.end());
    std::vector<std::future<Result<std::vector<lake::FileHandle>>>> running;
    for (const Task& task : step.tasks) {
      gone.insert(task.replaced.begin(), task.replaced.end());
      running.push_back(std::async(std::launch::async, [&] {
        lower_priority();
        return run_task(workshop_, material_, task);
      }));
    }
    lake::Table next = *table_;
    std::erase_if(next.files, [&](const lake::FileHandle& file) { return gone.contains(file); });
    for (auto& one : running) {
      WEIR_LET(files, one.get());
      next.files.insert(next.files.end(), files.begin(), files.end());
    }
    next.progress.ends = step.ends;
    if (!has_revised(next, next.files)) next.progress.checked = material_.present.cut;

    const lake::Schema& schema = material_.present.schema;
    const bool is_new = schema.version != next.progress.schema_version;
    WEIR_LET(table, workshop_.lake.commit(std::move(next), is_new ? &schema : nullptr));
    table_ = std::move(table);
    return {};
  }

  Workshop& workshop_;
  const Request& request_;
  Goal goal_;
  Material material_;
  lake::TableHandle table_;
};

}  // namespace

Result<Outcome> take_turn(Workshop& workshop, const Caller& caller, StreamId stream,
                          const Request& request) {
  return Turn(workshop, request).take(caller, stream);
}

}  // namespace weir::lake_builder
