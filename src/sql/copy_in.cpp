#include "sql/copy_in.hpp"

#include <deque>
#include <future>

#include "dialect/duckdb_errors.hpp"
#include "sql/block_loader.hpp"
#include "sql/workspace.hpp"
#include "sql/writes.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_block_bytes = 1 * mib;
/// What a block needs beside its text, in blocks: vectors, and batches that wait for their turn.
constexpr size_t working_blocks = 6;

/// The rows of a block and of all before it, or the first failure among them.
using Tally = std::shared_future<Outcome<size_t>>;

/// Receives data on the session's thread, and has other threads parse, cast and encode its blocks.
class Loading {
 public:
  Loading(Workspace& workspace, const LoadPlan& plan)
      : workspace_(workspace),
        plan_(plan),
        // The hex digits of a bytea take twice its size.
        splitter_(plan.options, 2 * workspace.engine().limits().max_batch_bytes) {}

  Outcome<size_t> run(CopySource& source) {
    const Outcome<void> received = receive(source);
    WEIR_LET(count, in_flight_.empty() ? 0 : in_flight_.back().get());
    WEIR_TRY(received);
    return count;
  }

 private:
  Outcome<void> receive(CopySource& source) {
    while (true) {
      WEIR_LET(data, source.next());
      if (!data) return dispatch(true);
      for (size_t start = 0; start < data->size(); start += block_bytes_) {
        WEIR_TRY(at_line(splitter_.add(data->substr(start, block_bytes_))));
        if (splitter_.whole_bytes() >= block_bytes_) WEIR_TRY(dispatch(false));
      }
    }
  }

  /// The rows before a fault in the framing may have an earlier one.
  Outcome<void> at_line(Outcome<void> framed) {
    if (framed) return {};
    WEIR_TRY(dispatch(false));
    return std::unexpected(plan_.at_line(std::move(framed).error(), splitter_.line()));
  }

  Outcome<void> dispatch(bool is_last) {
    if (is_last) WEIR_TRY(at_line(splitter_.finish()));
    CopyBlock block = splitter_.take();
    if (block.data.empty()) return {};
    const size_t working_bytes =
        2 * block.data.size() + working_blocks * std::min(block.data.size(), block_bytes_);
    for (; in_flight_.size() > thread_count_; in_flight_.pop_front()) {
      WEIR_TRY(in_flight_.front().get());
    }
    Outcome<Holding> memory = workspace_.engine().hold(working_bytes);
    if (!memory && !in_flight_.empty()) {
      WEIR_TRY(in_flight_.back().get());
      memory = workspace_.engine().hold(working_bytes);
    }
    WEIR_TRY(memory);
    // A small COPY needs no thread.
    const auto policy = is_last && in_flight_.empty() ? std::launch::deferred : std::launch::async;
    in_flight_.push_back(std::async(policy, &Loading::load, this, std::move(block),
                                    in_flight_.empty() ? Tally() : in_flight_.back(),
                                    *std::move(memory)));
    return {};
  }

  /// Its batches follow those of the block before, so only one thread stages at a time.
  Outcome<size_t> load(CopyBlock block, const Tally before, Holding /*memory*/) const {
    const auto stage = [&](std::vector<ingest::Encoded> batches) -> Outcome<void> {
      if (before.valid()) WEIR_TRY(before.get());
      return staging_.add(plan_.write.target()->stream, std::move(batches))
          .transform_error(to_failure);
    };
    const auto loaded = catching([&] { return load_block(plan_, block, !before.valid(), stage); });
    WEIR_LET(earlier, before.valid() ? Outcome<size_t>(before.get()) : 0);
    WEIR_LET(count, loaded.and_then(std::identity()));
    workspace_.activity().count_rows(count);
    return earlier + count;
  }

  Workspace& workspace_;
  const LoadPlan& plan_;
  ingest::Staging& staging_ = workspace_.writes().staging();
  const size_t block_bytes_ =
      std::min(max_block_bytes, plan_.streams.memory().capacity_bytes() / 1024);
  const size_t thread_count_ = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  CopySplitter splitter_;
  /// Each waits for its thread as it goes.
  std::deque<Tally> in_flight_;
};

Outcome<WritePlan> plan_columns(std::shared_ptr<const Target> target, const Copy& copy) {
  const std::vector<StreamName::Part>& names = copy.destination.columns;
  if (copy.options.format != CopyOptions::Format::json) {
    return WritePlan::make(std::move(target), names, std::nullopt);
  }
  WEIR_LET(plan, WritePlan::make(std::move(target), names, names.size()));
  for (const TargetColumn& column : plan.given()) {
    using enum ingest::Input::Role;
    const ingest::Input::Role role = column.input.role;
    if (role == field || role == value) {
      return refuse(Condition::feature_not_supported,
                    "FORMAT json reads whole documents; only _key, _timestamp, _partition and "
                    "_headers can be listed");
    }
    if ((role == key && !copy.options.key_field.empty()) ||
        (role == timestamp && !copy.options.timestamp_field.empty())) {
      return refuse(Condition::syntax_error, "{} is given both as a column and by an option",
                    column.name);
    }
  }
  return std::move(plan);
}

}  // namespace

Outcome<size_t> copy_in(Workspace& workspace, const Copy& copy, CopySource& source) {
  WEIR_TRY(workspace.check_writable("COPY FROM"));
  WEIR_LET(target, find_target(workspace, copy.destination));
  WEIR_LET(write, plan_columns(target, copy));
  std::vector<std::string> names;
  for (const TargetColumn& column : write.given()) names.push_back(column.name);
  WEIR_LET(forces_not_null, copy.options.force_not_null.among(names));
  WEIR_LET(forces_null, copy.options.force_null.among(names));
  WEIR_TRY(workspace.writes_to(target->stream->id).flush());
  WEIR_LET(runner, workspace.borrow());
  size_t count = 0;
  WEIR_TRY(runner->within([&](duckdb::ClientContext& context) -> Outcome<void> {
    write.bind_defaults(context, workspace.epoch());
    const LoadPlan plan{context,
                        workspace.engine().streams(),
                        workspace.cancel(),
                        write,
                        copy.options,
                        source,
                        Timestamp(workspace.start_time() / 1000),
                        forces_not_null,
                        forces_null};
    source.begin(plan.field_count(), copy.options.format == CopyOptions::Format::binary);
    WEIR_LET(loaded, Loading(workspace, plan).run(source));
    count = loaded;
    return {};
  }));
  return count;
}

}  // namespace weir::sql
