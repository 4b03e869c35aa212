#include "circuits/record_rules.hpp"

#include "base/encoding.hpp"
#include "circuits/keyed_operator.hpp"

namespace weir::circuits {
namespace {

/// It comes before the operator, which refers to it.
struct RecordLayout {
  RecordLayout(const Types& columns, RecordColumn key, RecordColumn last) : count(columns.size()) {
    layout.types = columns;
    const Types more = record_column_types();
    layout.types.insert(layout.types.end(), more.begin(),
                        more.begin() + std::to_underlying(last) + 1);
    layout.width = layout.types.size();
    layout.key = layout.strict = {place_of(key)};
    layout.sort = {{place_of(RecordColumn::sequence)}};
  }

  [[nodiscard]] size_t place_of(RecordColumn column) const {
    return count + std::to_underlying(column);
  }

  const size_t count;
  Layout layout;
};

class FirstCopy final : RecordLayout, public KeyedOperator {
 public:
  FirstCopy(const Setup& setup, const Types& columns, int64_t window_ms)
      : RecordLayout(columns, RecordColumn::identity, RecordColumn::arrival),
        KeyedOperator(setup, layout),
        window_ms_(window_ms) {}

 private:
  void apply(Changes changes) override {
    const ByteView key = changes.front().key();
    std::optional<int64_t> newest;
    const bool is_compared = !changes.front().is_null;
    if (const auto stored = is_compared ? part.draft.get(map(0), key) : std::nullopt) {
      WEIR_ASSERT(weir::decode(*stored, newest.emplace()));
      if (expires()) timers_.cancel(*newest, key);
    }
    for (const Change& change : changes) {
      const rows::RowView row = decode(change.row());
      const int64_t arrival = row[place_of(RecordColumn::arrival)].integer();
      if (!newest || arrival - *newest > window_ms_)
        output.put(row.first(place_of(RecordColumn::identity))).end_row(1);
      if (is_compared) newest = std::max(newest.value_or(arrival), arrival);
      first_arrival_ = std::min(first_arrival_, arrival);
    }
    if (!newest) return;
    part.draft.put(map(0), key, encode(*newest));
    if (expires()) timers_.set(*newest, key);
  }

  [[nodiscard]] bool expires() const { return window_ms_ != INT64_MAX; }

  void begin_step() override { first_arrival_ = INT64_MAX; }
  void end_step() override {
    if (!expires() || first_arrival_ == INT64_MAX) return;
    // A Kafka transaction may commit records that arrived up to a day before.
    constexpr int64_t lateness_ms = std::chrono::milliseconds(std::chrono::days(1)).count();
    timers_.fire(shifted(first_arrival_ - lateness_ms, -window_ms_), [this](ByteView key) {
      part.draft.erase(map(0), key);
      return true;
    });
  }

  const int64_t window_ms_;
  Timers timers_{part, map(1)};
  int64_t first_arrival_ = INT64_MAX;
};

class Latest final : RecordLayout, public KeyedOperator {
 public:
  Latest(const Setup& setup, const Types& columns)
      : RecordLayout(columns, RecordColumn::key, RecordColumn::is_live),
        KeyedOperator(setup, layout),
        decode_stored_(columns) {}

 private:
  void apply(Changes changes) override {
    if (changes.front().is_null) {
      for (const Change& change : changes) give_if_live(decode(change.row()));
      return;
    }
    const ByteView key = changes.front().key();
    const std::optional<ByteView> stored = part.draft.get(map(0), key);
    if (stored) output.put(decode_stored_(*stored)).end_row(-1);
    const rows::RowView row = decode(changes.back().row());
    if (give_if_live(row)) {
      bytes_.clear();
      decode_stored_.codec().encode(row.first(count), bytes_);
      part.draft.put(map(0), key, bytes_);
    } else if (stored) {
      part.draft.erase(map(0), key);
    }
  }

  bool give_if_live(rows::RowView row) {
    const bool is_live = row[place_of(RecordColumn::is_live)].is_true();
    if (is_live) output.put(row.first(count)).end_row(1);
    return is_live;
  }

  RowDecoder decode_stored_;
  Bytes bytes_;
};

}  // namespace

Types record_column_types() {
  using enum duckdb::LogicalTypeId;
  return {BIGINT, BLOB, BOOLEAN, BLOB, BIGINT};
}

OperatorPointer make_first_copy(const Operator::Setup& setup, const Types& columns,
                                int64_t window_ms) {
  return std::make_unique<FirstCopy>(setup, columns, window_ms);
}

OperatorPointer make_latest(const Operator::Setup& setup, const Types& columns) {
  return std::make_unique<Latest>(setup, columns);
}

}  // namespace weir::circuits
