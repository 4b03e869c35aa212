#include "circuits/join.hpp"

#include <duckdb/planner/expression/bound_reference_expression.hpp>

#include "dialect/duckdb_errors.hpp"
#include "rows/expression.hpp"

namespace weir::circuits {
namespace {

using Alone = Joining::Side::Alone;

/// So many changes of one key are held as values, and go past the other side's rows together.
constexpr size_t changes_per_probe = 512;

/// Reads a column of whichever row a pointer is set to.
class PairCell final : public rows::Expression {
 public:
  PairCell(const rows::Datum* const& row, size_t column) : row_(row), column_(column) {}
  const rows::Datum& evaluate() override { return row_[column_]; }

 private:
  const rows::Datum* const& row_;
  const size_t column_;
};

class Join final : public Operator, rows::Linker {
 public:
  Join(const Setup& setup, const Joining& joining) : Operator(setup), plan_(joining) {
    if (joining.condition) condition_ = rows::compile(part.context, *joining.condition, *this);
  }

  void push(size_t port, const Batch& batch) override { sides_[port].changes.add(batch); }
  [[nodiscard]] size_t pending() const override {
    return sides_[0].changes.pending() + sides_[1].changes.pending();
  }

  void finish() override {
    // With the right first, a new left row of an outer join is seldom given without its match.
    for (const size_t side : {1, 0}) {
      const Changes changes = sides_[side].changes.gather(
          *this, [side](Join& peer) -> auto& { return peer.sides_[side].changes; });
      for (const Changes run : by_key(changes)) {
        for (const auto some : run | std::views::chunk(changes_per_probe)) apply(side, some);
      }
    }
    for (const size_t side : {0, 1}) expire(side);
    output_.flush();
  }

  void reset() override {
    for (Side& side : sides_) side.changes.reset();
    cells_.clear();
    output_.discard();
  }

 private:
  struct Side {
    Side(Join& join, size_t number)
        : plan(join.plan_.sides[number]),
          changes(join.part, plan.layout),
          stored(join.part.draft, join.map(number)),
          decode(plan.layout.row_types()) {}

    /// NULL sorts last.
    [[nodiscard]] int64_t time_of(rows::RowView row) const {
      const rows::Datum& time = row[plan.layout.sort.front().column];
      return time.is_null() ? INT64_MAX : time.integer();
    }

    const Joining::Side& plan;
    Exchange changes;
    Bag stored;
    RowDecoder decode;
  };

  rows::ExpressionPointer link(const duckdb::Expression& bound) override {
    if (bound.GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF) return nullptr;
    const size_t column = bound.Cast<duckdb::BoundReferenceExpression>().index;
    const size_t left_width = plan_.sides[0].layout.width;
    return column < left_width ? std::make_unique<PairCell>(pair_[0], column)
                               : std::make_unique<PairCell>(pair_[1], column - left_width);
  }

  [[nodiscard]] rows::RowView paired(size_t side) const {
    return {pair_[side], plan_.sides[side].layout.width};
  }

  bool pair_matches(int64_t weight) {
    if (!condition_) return true;
    try {
      return condition_->holds();
    } catch (const std::exception& exception) {
      rows::Row both(paired(0).begin(), paired(0).end());
      both.insert(both.end(), paired(1).begin(), paired(1).end());
      part.note_fault(sql::translate(exception, {}), plan_.pair, both, weight);
      return false;
    }
  }

  /// What a row with so many matches gives by itself, as a number. Zero for nothing.
  static int64_t standing(Alone alone, int64_t matches) {
    if (alone == Alone::always) return 1 + std::min<int64_t>(matches, 2);
    return alone == (matches == 0 ? Alone::if_unmatched : Alone::if_matched) ? 1 : 0;
  }

  void give_alone(size_t side, rows::RowView row, int64_t matches, int64_t weight) {
    const Alone alone = plan_.sides[side].alone;
    const int64_t number = standing(alone, matches);
    if (number == 0) return;
    output_.put_nulls(side == 0 ? 0 : plan_.sides[0].layout.width).put(row);
    if (alone == Alone::always) output_.put(rows::Datum(number - 1));
    output_.end_row(weight);
  }

  /// `changes` have one key.
  void apply(size_t side, Changes changes) {
    Side& own = sides_[side];
    const size_t width = own.decode.width();
    const bool is_timed = !own.plan.layout.sort.empty();
    const bool needs_rows = is_timed || own.plan.alone != Alone::never;
    times_.clear();
    matches_.assign(changes.size(), 0);
    if (needs_rows) decode_all(own, changes);
    if (!changes.front().is_null) probe(side, changes, !needs_rows);
    for (size_t place = 0; place < changes.size(); ++place) {
      const bool counts = own.plan.alone != Alone::never;
      if (counts) {
        give_alone(side, std::span(cells_).subspan(place * width, width), matches_[place],
                   changes[place].weight);
      }
      if (changes[place].is_null) continue;
      const int64_t matches = counts ? matches_[place] : 0;
      own.plan.is_append_only ? own.stored.append(changes[place], part.step.now, matches)
                              : void(own.stored.add(changes[place], matches));
    }
    if (!own.plan.expiry || changes.front().is_null) return;
    const auto dated = std::ranges::lower_bound(times_, INT64_MAX);
    if (dated != times_.begin()) timers_[side].set(dated[-1], changes.front().key());
  }

  void decode_all(Side& own, Changes changes) {
    const size_t width = own.decode.width();
    cells_.resize(std::max(cells_.size(), changes.size() * width));
    for (size_t place = 0; place < changes.size(); ++place) {
      const std::span<rows::Datum> row = std::span(cells_).subspan(place * width, width);
      own.decode.codec().decode(changes[place].row(), row);
      if (!own.plan.layout.sort.empty()) times_.push_back(own.time_of(row));
    }
  }

  void probe(size_t side, Changes changes, bool must_decode) {
    Side& own = sides_[side];
    Side& other = sides_[1 - side];
    const ByteView key = changes.front().key();
    if (times_.empty()) {
      other.stored.open_key(key);
    } else {
      other.stored.open(at_time(key, below(times_.front(), own.plan.least_gap)),
                        past(at_time(key, above(times_.back(), own.plan.greatest_gap))));
    }
    while (const Bag::Entry* const entry = other.stored.next()) {
      if (std::exchange(must_decode, false)) decode_all(own, changes);
      const rows::RowView row = other.decode(entry->row());
      pair_[1 - side] = row.data();
      size_t first = 0;
      size_t end = changes.size();
      if (!times_.empty()) {
        const int64_t time = other.time_of(row);
        first =
            std::ranges::lower_bound(times_, below(time, other.plan.least_gap)) - times_.begin();
        end =
            std::ranges::upper_bound(times_, above(time, other.plan.greatest_gap)) - times_.begin();
      }
      int64_t gained = 0;
      for (size_t place = first; place < end; ++place) {
        pair_[side] = cells_.data() + place * own.decode.width();
        const int64_t weight = changes[place].weight * entry->weight;
        if (!pair_matches(weight)) continue;
        gained += changes[place].weight;
        matches_[place] += entry->weight;
        if (plan_.gives_pairs) output_.put(paired(0)).put(paired(1)).end_row(weight);
      }
      if (gained != 0 && other.plan.alone != Alone::never) rematch(1 - side, *entry, row, gained);
      if (++probed_count_ % STANDARD_VECTOR_SIZE == 0) part.poll();
    }
  }

  /// An infinite time stays so, and a gap that is not known reaches every time.
  static int64_t below(int64_t time, int64_t gap) {
    return gap == INT64_MIN || time <= -INT64_MAX
               ? INT64_MIN
               : shifted(time, std::min<int64_t>(gap, time == INT64_MAX ? 0 : gap));
  }
  static int64_t above(int64_t time, int64_t gap) {
    return gap == INT64_MAX || time == INT64_MAX
               ? INT64_MAX
               : shifted(time, std::max<int64_t>(gap, time <= -INT64_MAX ? 0 : gap));
  }

  void rematch(size_t side, const Bag::Entry& entry, rows::RowView row, int64_t gained) {
    const Alone alone = plan_.sides[side].alone;
    const int64_t matches = entry.matches + gained;
    if (standing(alone, entry.matches) != standing(alone, matches)) {
      give_alone(side, row, entry.matches, -entry.weight);
      give_alone(side, row, matches, entry.weight);
    }
    sides_[side].stored.set(entry, matches);
  }

  void expire(size_t side) {
    const std::optional<Frontier>& expiry = plan_.sides[side].expiry;
    if (!expiry) return;
    const int64_t frontier = expiry->at(part.step);
    timers_[side].fire(frontier, [&](ByteView key) {
      return sides_[side].stored.clear(part, key, at_time(key, frontier));
    });
  }

  const Joining& plan_;
  std::array<Side, 2> sides_{Side(*this, 0), Side(*this, 1)};
  std::array<Timers, 2> timers_{Timers(part, map(2)), Timers(part, map(3))};
  rows::ExpressionPointer condition_;
  BatchWriter output_{*this, heading.types};

  /// The rows that the condition reads.
  std::array<const rows::Datum*, 2> pair_{};
  /// For each of the changes at hand.
  rows::Row cells_;
  std::vector<int64_t> times_;
  std::vector<int64_t> matches_;
  size_t probed_count_ = 0;
};

}  // namespace

Factory make_join(Joining joining) { return factory_of<Join>(std::move(joining)); }

}  // namespace weir::circuits
