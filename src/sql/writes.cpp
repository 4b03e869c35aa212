#include "sql/writes.hpp"

#include <algorithm>

#include "ingest/committer.hpp"

namespace weir::sql {
namespace {

/// Each holds some unfinished batches.
constexpr size_t max_streams_filling = 8;

}  // namespace

bool Writes::Filling::takes(const WritePlan& plan, const duckdb::DataChunk& chunk) const {
  return target == plan.target() &&
         std::ranges::equal(inputs, plan.inputs(),
                            [](const ingest::Input& left, const ingest::Input& right) {
                              return left.role == right.role && left.key == right.key;
                            }) &&
         std::ranges::equal(types, chunk.data, {}, {}, &duckdb::Vector::GetType);
}

Outcome<void> Writes::write(const WritePlan& plan, duckdb::DataChunk& chunk, Timestamp now) {
  const Target& target = *plan.target();
  if (filling_.size() > max_streams_filling) WEIR_TRY(flush());
  Filling& filling = filling_[target.stream->id];
  if (!filling.takes(plan, chunk)) {
    WEIR_TRY(stage(filling, true));
    filling = {
        plan.target(),
        {plan.inputs().begin(), plan.inputs().end()},
        chunk.GetTypes(),
        std::make_unique<ingest::RowEncoder>(services_.streams, target.stream, target.layout, now)};
  }
  const auto written = filling.encoder->write(filling.inputs, chunk);
  if (!written) return std::unexpected(to_misfit(written.error()).failure);
  return stage(filling, false);
}

Outcome<void> Writes::flush() {
  for (const auto& [stream, filling] : std::exchange(filling_, {})) WEIR_TRY(stage(filling, true));
  return {};
}

void Writes::truncate(size_t kept) {
  filling_.clear();
  staging_.truncate(kept);
}

Outcome<void> Writes::commit(const Caller& caller, const std::function<bool()>& is_cancelled) {
  WEIR_TRY(flush());
  if (staging_.count() == 0) return {};
  WEIR_TRY(services_.committer.commit(caller, staging_, is_cancelled).transform_error(to_failure));
  return {};
}

Outcome<void> Writes::stage(const Filling& filling, bool is_last) {
  if (!filling.encoder) return {};
  return staging_.add(filling.target->stream, filling.encoder->take(is_last))
      .transform_error(to_failure);
}

}  // namespace weir::sql
