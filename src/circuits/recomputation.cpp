#include "circuits/recomputation.hpp"

#include <duckdb/main/client_context.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/planner/operator/logical_column_data_get.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include <duckdb/planner/operator/logical_filter.hpp>
#include "circuits/keyed_operator.hpp"
#include "dialect/duckdb_errors.hpp"

namespace weir::circuits {
namespace {

/// Starting a query costs about as much as some thousands of rows do.
constexpr size_t rows_per_query = 64 * kib;

/// Keeps the optimizer from a plan. Turning it off would also make window aggregates quadratic.
struct AsWritten final : duckdb::LogicalFilter {
  [[nodiscard]] bool RequireOptimizer() const override { return false; }
};

class Recomputer final : public KeyedOperator {
 public:
  Recomputer(const Setup& setup, const Recomputation& recomputation)
      : KeyedOperator(setup, recomputation.layout), plan_(recomputation) {
    scanned_types_.emplace_back(duckdb::LogicalType::BIGINT);
  }

  void reset() override {
    KeyedOperator::reset();
    keys_.clear();
  }

 private:
  void apply(Changes changes) override {
    for (const Change& change : changes) inputs_.add(change);
    watch(plan_.expiry, timers_, changes.front());
    keys_.push_back(changes.front().key());
  }

  void end_step() override {
    if (plan_.is_global && part.step.is_first && keys_.empty() &&
        part_for({}, part.count) == part.index)
      keys_.emplace_back();
    // A large group would otherwise be computed again for each portion of a backlog.
    if (part.step.is_interim) {
      for (const ByteView key : keys_) part.draft.put(deferred_, key, {});
      part.has_deferred = true;
      return;
    }
    recompute_all(keys_);
    recompute_deferred();
    if (!plan_.expiry || part.has_timers_left) return;
    timers_.fire(plan_.expiry->frontier.at(part.step), [this](ByteView key) {
      return inputs_.clear(part, key, past(key)) && results_.clear(part, key, past(key));
    });
  }

  void recompute_all(std::span<const ByteView> keys) {
    while (!keys.empty()) keys = keys.subspan(recompute(keys));
  }

  void recompute_deferred() {
    constexpr size_t keys_at_once = 4096;
    state::Cursor cursor;
    cursor.open(part.draft, deferred_);
    for (bool is_first = true, has_more = cursor.next(); has_more; is_first = false) {
      if (!is_first && part.is_full()) {
        part.has_timers_left = true;
        return;
      }
      std::vector<Bytes> keys;
      for (; has_more && keys.size() < keys_at_once; has_more = cursor.next()) {
        if (!std::ranges::binary_search(keys_, cursor.key())) keys.emplace_back(cursor.key());
        part.draft.erase(deferred_, cursor.key());
      }
      recompute_all(std::vector<ByteView>(keys.begin(), keys.end()));
    }
  }

  /// Takes the first few keys, and says how many.
  size_t recompute(std::span<const ByteView> keys) {
    duckdb::ColumnDataCollection scanned(duckdb::BufferManager::GetBufferManager(part.context),
                                         scanned_types_);
    BatchWriter writer(scanned_types_, [&](const Batch& batch) {
      part.poll();
      scanned.Append(batch.rows);
    });
    size_t count = 0;
    for (; count < keys.size() && scanned.Count() < rows_per_query; ++count) {
      inputs_.open_key(keys[count]);
      while (const Change* const entry = inputs_.next()) {
        const rows::RowView row = decode(entry->row());
        for (int64_t copy = 0; copy < entry->weight; ++copy)
          writer.put(row).put(rows::Datum(static_cast<int64_t>(count))).end_row(1);
      }
    }
    writer.flush();
    std::vector<std::map<Bytes, int64_t>> results(count);
    const sql::Outcome<void> done = sql::catching([&] { run(scanned, results); });
    if (!done && count > 1) {
      for (std::span<const ByteView> left = keys.first(count); !left.empty();)
        left = left.subspan(recompute(left.first(std::min(left.size(), count / 2))));
      return count;
    }
    // A passing failure, as for want of memory, must not be stored.
    if (!done) part.note_fault(done.error(), plan_.input, {}, 0);
    // No stored row is empty, so that stands for a failure.
    if (!done) results.front() = {{{}, 1}};
    for (size_t place = 0; place < count; ++place) replace(keys[place], results[place], done);
    return count;
  }

  void run(duckdb::ColumnDataCollection& scanned, std::span<std::map<Bytes, int64_t>> results) {
    if (!connection_) {
      connection_.emplace(*part.context.db);
      connection_->context->config.user_settings = part.context.config.user_settings;
    }
    Recomputation::Plan plan = duckdb::make_uniq<AsWritten>();
    plan->AddChild(plan_.plan(duckdb::make_uniq<duckdb::LogicalColumnDataGet>(
        Recomputation::scan_index, scanned_types_, scanned)));
    plan->ResolveOperatorTypes();
    const auto result =
        connection_->Query(duckdb::make_uniq<duckdb::LogicalPlanStatement>(std::move(plan)));
    if (result->HasError()) result->ThrowError();
    Bytes bytes;
    size_t total_bytes = 0;
    for (duckdb::DataChunk& chunk : result->Collection().Chunks()) {
      reader_.open(chunk);
      for (size_t place = 0; place < chunk.size(); ++place) {
        const rows::RowView row = reader_.row(place);
        bytes.clear();
        decode_result_.codec().encode(row.first(row.size() - 1), bytes);
        ++results[row.back().integer()][bytes];
        total_bytes += bytes.size() + bytes_per_result;
      }
      if (total_bytes > part.max_bytes) part.hold(total_bytes);
    }
  }

  void replace(ByteView key, std::map<Bytes, int64_t>& results, const sql::Outcome<void>& done) {
    results_.open_key(key);
    while (const Change* const entry = results_.next())
      results[Bytes(entry->row())] -= entry->weight;
    Bytes bytes;
    for (const auto& [row, weight] : results) {
      if (weight == 0) continue;
      const auto key_size = static_cast<uint32_t>(key.size());
      results_.add({bytes.assign(key).append(row), key_size, key_size, weight});
      if (!row.empty()) {
        output.put(decode_result_(row)).end_row(weight);
      } else if (done) {
        part.faults.weight += weight;
      } else {
        inputs_.open_key(key);
        const Change* const sample = inputs_.next();
        part.note_fault(done.error(), plan_.input,
                        sample != nullptr ? decode(sample->row()) : rows::RowView(), weight);
      }
    }
  }

  static constexpr size_t bytes_per_result = 96;

  const Recomputation& plan_;
  Types scanned_types_{plan_.layout.row_types().begin(), plan_.layout.row_types().end()};
  Bag inputs_{part.draft, map(0)};
  Bag results_{part.draft, map(1)};
  Timers timers_{part, map(2)};
  /// The keys that have changed since they were last computed.
  const state::Place deferred_ = map(3);
  RowDecoder decode_result_{heading.types};
  BatchReader reader_;
  std::optional<duckdb::Connection> connection_;
  /// Those that have changed in this step.
  std::vector<ByteView> keys_;
};

}  // namespace

Factory make_recomputation(Recomputation recomputation) {
  return factory_of<Recomputer>(std::move(recomputation));
}

}  // namespace weir::circuits
