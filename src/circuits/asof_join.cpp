#include "circuits/join.hpp"

namespace weir::circuits {
namespace {

class AsofJoin final : public Operator {
 public:
  AsofJoin(const Setup& setup, const AsofJoining& joining) : Operator(setup), plan_(joining) {}

  void push(size_t port, const Batch& batch) override {
    (port == 0 ? left_changes_ : right_changes_).add(batch);
  }
  [[nodiscard]] size_t pending() const override {
    return left_changes_.pending() + right_changes_.pending();
  }

  void finish() override {
    for (const Changes run : by_key(right_changes_.gather(*this, &AsofJoin::right_changes_))) {
      const auto end = std::ranges::find_if(run, &Change::is_null);
      const auto first =
          run.front().is_null ? std::ranges::find(run, false, &Change::is_null) : run.begin();
      const Changes dated(first, run.front().is_null ? run.end() : end);
      if (!dated.empty()) change_right(dated);
    }
    for (const Changes run : by_key(left_changes_.gather(*this, &AsofJoin::left_changes_))) {
      const Change* last = nullptr;
      for (const Change& change : run) {
        give(change, 1);
        if (change.is_null) continue;
        lefts_.add(change);
        last = &change;
      }
      if (last != nullptr) set_timer(*last, decode_left_, plan_.sides[0]);
    }
    if (plan_.expiry) {
      const int64_t frontier = plan_.expiry->at(part.step);
      timers_.fire(frontier, [&](ByteView key) { return expire(key, at_time(key, frontier)); });
    }
    output_.flush();
  }

  void reset() override {
    left_changes_.reset();
    right_changes_.reset();
    output_.discard();
  }

 private:
  static ByteView position_of(const Change& change) {
    return change.bytes.substr(0, change.row_start);
  }

  void give(const Change& left, int64_t sign) {
    const Change* right = nullptr;
    if (!left.is_null) {
      rights_.open(left.key(), plan_.is_strict ? Bytes(position_of(left)) : past(position_of(left)),
                   state::Direction::backward);
      right = rights_.next();
    }
    if (right == nullptr && !plan_.keeps_unmatched) return;
    output_.put(decode_left_(left.row()));
    if (right != nullptr) output_.put(decode_right_(right->row()));
    output_.end_row(sign * left.weight);
  }

  /// They concern the left rows from the first of them up to the right row that follows the last.
  void change_right(Changes changes) {
    const ByteView key = changes.front().key();
    rights_.open(past(position_of(changes.back())), past(key));
    const Change* const following = rights_.next();
    const Bytes end = past(following != nullptr ? position_of(*following) : key);
    const auto give_all = [&](int64_t sign) {
      lefts_.open(position_of(changes.front()), end);
      while (const Change* const left = lefts_.next()) give(*left, sign);
    };
    give_all(-1);
    for (const Change& change : changes) rights_.add(change);
    give_all(1);
    set_timer(changes.back(), decode_right_, plan_.sides[1]);
  }

  void set_timer(const Change& change, RowDecoder& decode, const Layout& layout) {
    if (plan_.expiry)
      timers_.set(decode(change.row())[layout.sort.front().column].integer(), change.key());
  }

  /// The last right row before the frontier stays, for the left rows that are yet to come.
  bool expire(ByteView key, ByteView end) {
    if (!lefts_.clear(part, key, end)) return false;
    rights_.open(key, end, state::Direction::backward);
    const Change* const last = rights_.next();
    return last == nullptr || rights_.clear(part, key, Bytes(last->bytes));
  }

  const AsofJoining& plan_;
  Exchange left_changes_{part, plan_.sides[0]};
  Exchange right_changes_{part, plan_.sides[1]};
  Bag lefts_{part.draft, map(0)};
  Bag rights_{part.draft, map(1)};
  Timers timers_{part, map(2)};
  RowDecoder decode_left_{plan_.sides[0].row_types()};
  RowDecoder decode_right_{plan_.sides[1].row_types()};
  BatchWriter output_{*this, heading.types};
};

}  // namespace

Factory make_asof_join(AsofJoining joining) { return factory_of<AsofJoin>(std::move(joining)); }

}  // namespace weir::circuits
