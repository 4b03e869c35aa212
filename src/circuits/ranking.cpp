#include "circuits/ranking.hpp"

#include "circuits/keyed_operator.hpp"

namespace weir::circuits {
namespace {

class Ranker final : public KeyedOperator {
 public:
  Ranker(const Setup& setup, const Ranking& ranking)
      : KeyedOperator(setup, ranking.layout), plan_(ranking) {}

 private:
  /// A key's first rows, in order.
  class Leaders {
   public:
    struct Leader {
      Change change;
      int64_t number = 0;
    };

    explicit Leaders(const Ranking& plan) : plan_(plan) {}

    void clear() {
      all.clear();
      copies_.clear();
      count_ = 0;
    }
    /// The next row's number, were it to have this sort key.
    [[nodiscard]] int64_t number_for(const Change& change) const {
      if (all.empty()) return 1;
      if (plan_.kind != Ranking::Kind::row_number && all.back().change.sort() == change.sort())
        return all.back().number;
      return plan_.kind == Ranking::Kind::dense_rank ? all.back().number + 1 : count_ + 1;
    }
    /// False if it is not among the first.
    bool add(Change change, bool copies) {
      const int64_t number = number_for(change);
      if (number > plan_.last) return false;
      if (copies) change.bytes = copies_.emplace_back(change.bytes);
      count_ += change.weight;
      all.push_back({change, number});
      return true;
    }
    /// Whether no row that sorts after the last could be added.
    [[nodiscard]] bool is_complete() const {
      return !all.empty() &&
             (plan_.kind == Ranking::Kind::dense_rank ? all.back().number : count_) >= plan_.last;
    }

    std::vector<Leader> all;

   private:
    const Ranking& plan_;
    std::deque<Bytes> copies_;
    int64_t count_ = 0;
  };

  void read(ByteView key, Leaders& leaders) {
    leaders.clear();
    stored_.open_key(key);
    const bool has_ties = plan_.kind != Ranking::Kind::row_number;
    while (has_ties || !leaders.is_complete()) {
      const Change* const entry = stored_.next();
      if (entry == nullptr || !leaders.add(*entry, true)) return;
    }
  }

  void apply(Changes changes) override {
    read(changes.front().key(), before_);
    if (before_.all.empty()) watch(plan_.expiry, timers_, changes.front());
    const bool is_unchanged =
        before_.is_complete() && changes.front().sort() > before_.all.back().change.sort();
    if (!plan_.is_append_only) {
      for (const Change& change : changes) stored_.add(change);
      if (is_unchanged) return;
      read(changes.front().key(), after_);
    } else {
      if (is_unchanged) return;
      merge(changes);
    }
    give_difference();
  }

  /// Keeps just the first of the stored rows and the changes together.
  void merge(Changes changes) {
    after_.clear();
    auto old = before_.all.begin();
    for (auto next = changes.begin(); old != before_.all.end() || next != changes.end();) {
      const bool takes_new =
          next != changes.end() && (old == before_.all.end() || next->bytes <= old->change.bytes);
      const bool takes_old =
          old != before_.all.end() && (!takes_new || next->bytes == old->change.bytes);
      Change change = takes_new ? *next : old->change;
      if (takes_new && takes_old) change.weight += old->change.weight;
      if (!after_.add(change, false)) break;
      if (takes_new) stored_.set(change);
      next += takes_new ? 1 : 0;
      old += takes_old ? 1 : 0;
    }
    for (; old != before_.all.end(); ++old) stored_.erase(old->change);
  }

  struct Given {
    ByteView row;
    int64_t number = 0;
    int64_t weight = 0;
  };

  void list(const Leaders& leaders, int64_t sign) {
    for (const auto& [change, number] : leaders.all) {
      if (plan_.kind != Ranking::Kind::row_number) {
        given_.push_back({change.row(), plan_.gives_number ? number : 0, sign * change.weight});
        continue;
      }
      const int64_t first = std::max(number, plan_.skipped + 1);
      const int64_t last = std::min(number + change.weight - 1, plan_.last);
      if (!plan_.gives_number && first <= last)
        given_.push_back({change.row(), 0, sign * (last - first + 1)});
      for (int64_t copy = first; plan_.gives_number && copy <= last; ++copy)
        given_.push_back({change.row(), copy, sign});
    }
  }

  void give_difference() {
    given_.clear();
    list(before_, -1);
    list(after_, 1);
    const auto identity = [](const Given& one) { return std::pair(one.row, one.number); };
    std::ranges::sort(given_, {}, identity);
    const auto are_same = [&](const Given& one, const Given& other) {
      return identity(one) == identity(other);
    };
    for (const auto run : given_ | std::views::chunk_by(are_same)) {
      int64_t weight = 0;
      for (const Given& one : run) weight += one.weight;
      if (weight == 0) continue;
      output.put(decode(run.front().row));
      if (plan_.gives_number) output.put(rows::Datum(run.front().number));
      output.end_row(weight);
    }
  }

  void end_step() override {
    if (!plan_.expiry) return;
    timers_.fire(plan_.expiry->frontier.at(part.step),
                 [this](ByteView key) { return stored_.clear(part, key, past(key)); });
  }

  const Ranking& plan_;
  Bag stored_{part.draft, map(0)};
  Timers timers_{part, map(1)};
  Leaders before_{plan_};
  Leaders after_{plan_};
  std::vector<Given> given_;
};

}  // namespace

Factory make_ranking(Ranking ranking) { return factory_of<Ranker>(std::move(ranking)); }

}  // namespace weir::circuits
