#include "base/encoding.hpp"
#include "base/result.hpp"
#include "circuits/keyed_operator.hpp"
#include "circuits/ranking.hpp"

namespace weir::circuits {
namespace {

class FirstRow final : public KeyedOperator {
 public:
  FirstRow(const Setup& setup, const Ranking& ranking)
      : KeyedOperator(setup, ranking.layout), plan_(ranking) {}

 private:
  void apply(Changes changes) override {
    const Change& first = changes.front();
    if (const std::optional<ByteView> stored = part.draft.get(map(0), first.key())) {
      ByteView sort;
      ByteView row;
      WEIR_ASSERT(weir::decode(*stored, sort, row));
      if (std::pair(sort, row) <= std::pair(first.sort(), first.row())) return;
      give(row, -1);
    } else {
      watch(plan_.expiry, timers_, first);
    }
    stored_.clear();
    stored_(first.sort(), first.row());
    part.draft.put(map(0), first.key(), stored_.view());
    give(first.row(), 1);
  }

  void give(ByteView row, int64_t weight) {
    output.put(decode(row));
    if (plan_.gives_number) output.put(rows::Datum(int64_t{1}));
    output.end_row(weight);
  }

  void end_step() override {
    if (!plan_.expiry) return;
    timers_.fire(plan_.expiry->frontier.at(part.step), [this](ByteView key) {
      part.draft.erase(map(0), key);
      return true;
    });
  }

  const Ranking& plan_;
  Timers timers_{part, map(1)};
  Encoder stored_;
};

}  // namespace

Factory make_first_row(Ranking ranking) { return factory_of<FirstRow>(std::move(ranking)); }

}  // namespace weir::circuits
