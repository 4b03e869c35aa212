#include "reactions/repeats.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <boost/hash2/sha2.hpp>

#include "base/encoding.hpp"
#include "rows/codec.hpp"

namespace weir::reactions {
namespace {

/// The keys of the digests lie between these.
constexpr ByteView sightings_start = "s";
constexpr ByteView sightings_end = "t";
constexpr size_t sighting_digest_bytes = 20;

struct Sighting {
  uint32_t rewinds = 0;
  Timestamp arrival;

  void fields(this auto& self, auto& visit) { visit(self.rewinds, self.arrival); }
};

std::optional<size_t> dedupe_place(const row_plans::Relation& stream, const std::string& wanted) {
  if (const auto key = std::ranges::find(stream.keys, wanted); key != stream.keys.end())
    return key - stream.keys.begin();
  const auto column = std::ranges::find_if(stream.columns, [&](const tables::Column& one) {
    return absl::EqualsIgnoreCase(one.name, wanted);
  });
  if (column == stream.columns.end()) return std::nullopt;
  return column - stream.columns.begin();
}

class FirstSendings final : public row_plans::Reactions {
 public:
  FirstSendings(tables::Transaction& transaction, std::unique_ptr<row_plans::Reactions> reactions,
                std::vector<Repeats> repeats)
      : transaction_(transaction), reactions_(std::move(reactions)), repeats_(std::move(repeats)) {}

  void begin() override { reactions_->begin(); }
  bool before(tables::Operation operation, rows::RowView old_row,
              std::span<rows::Datum> new_row) override {
    return reactions_->before(operation, old_row, new_row);
  }
  void after(tables::Operation operation, rows::RowView old_row, rows::RowView new_row) override {
    state::Draft& draft = transaction_.draft();
    const state::Draft::Mark mark = draft.mark();
    seen_by_.clear();
    for (Repeats& repeats : repeats_) {
      if (repeats.hides(transaction_, new_row)) seen_by_.push_back(&repeats);
    }
    if (seen_by_.empty()) return reactions_->after(operation, old_row, new_row);
    // The others have yet to read the first copy, which this one must not hide.
    draft.undo(mark);
    for (Repeats* repeats : seen_by_) std::ignore = repeats->hides(transaction_, new_row);
  }
  void end() override { reactions_->end(); }

 private:
  tables::Transaction& transaction_;
  const std::unique_ptr<row_plans::Reactions> reactions_;
  std::vector<Repeats> repeats_;
  std::vector<Repeats*> seen_by_;
};

}  // namespace

std::unique_ptr<row_plans::Reactions> without_repeats(
    tables::Transaction& transaction, std::unique_ptr<row_plans::Reactions> reactions,
    std::vector<Repeats> repeats) {
  return std::make_unique<FirstSendings>(transaction, std::move(reactions), std::move(repeats));
}

state::LaneId home_of(const streams::Stream& stream) {
  const size_t dot = stream.name.find('.');
  return tables::Database::lane_of(dot == std::string::npos ? "public"
                                                            : stream.name.substr(0, dot));
}

Repeats::Repeats(const row_plans::Relation& stream, tables::ObjectId listener, uint32_t rewinds)
    : place_{listener, home_of(*stream.stream)},
      rewinds_(rewinds),
      name_(stream.stream->config.dedupe_column),
      window_ms_(stream.stream->config.dedupe_window.count()),
      column_(dedupe_place(stream, name_)),
      swept_to_(sightings_start) {
  if (column_) type_ = stream.columns[*column_].type.logical;
}

bool Repeats::hides(tables::Transaction& transaction, rows::RowView row) {
  return hides(transaction.draft(), row, {}, Timestamp(transaction.start_time / 1000));
}

bool Repeats::hides(state::Draft& draft, rows::RowView row, const record::Record& record,
                    Timestamp arrival) {
  identity_.assign(name_).push_back('\0');
  if (column_ && !row[*column_].is_null()) {
    rows::append_key(row[*column_], type_, false, identity_);
  } else if (!column_ && name_ == "_key" && record.key) {
    identity_ += *record.key;
  } else if (!column_ && name_ == "_value" && record.value) {
    identity_ += *record.value;
  } else {
    return false;
  }
  // A digest, so that an erased record's value does not live on here.
  boost::hash2::sha2_256 hash;
  hash.update(identity_.data(), identity_.size());
  key_.assign(sightings_start)
      .append(reinterpret_cast<const char*>(hash.result().data()), sighting_digest_bytes);

  Sighting last;
  const std::optional<ByteView> stored = draft.get(place_, key_);
  const bool was_seen = stored && decode(*stored, last) && last.rewinds == rewinds_;
  if (!was_seen || last.arrival < arrival)
    draft.put(place_, key_, encode(Sighting{rewinds_, arrival}));
  return was_seen && arrival - last.arrival <= window_ms_;
}

void Repeats::sweep(state::Draft& draft, size_t count, Timestamp arrival) {
  if (window_ms_ == catalog::Milliseconds::max().count() && rewinds_ == 0) return;
  state::Cursor cursor;
  cursor.open(draft, place_, {swept_to_, sightings_end});
  for (; count > 0; --count) {
    if (!cursor.next()) {
      swept_to_ = sightings_start;
      return;
    }
    swept_to_ = cursor.key();
    Sighting last;
    if (decode(cursor.value(), last) &&
        (last.rewinds != rewinds_ || arrival - last.arrival > window_ms_)) {
      draft.erase(place_, swept_to_);
    }
  }
}

}  // namespace weir::reactions
