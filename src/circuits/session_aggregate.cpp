#include "circuits/stored_group.hpp"

namespace weir::circuits {
namespace {

/// It stores each session under its key and its first time.
class SessionAggregate final : public Operator {
 public:
  SessionAggregate(const Setup& setup, const Aggregation& aggregation)
      : Operator(setup), plan_(aggregation) {}

  void push(size_t /*port*/, const Batch& batch) override { groups_.add(batch); }
  [[nodiscard]] size_t pending() const override { return groups_.size(); }

  void finish() override {
    std::vector<Groups::Listed> touched;
    for (Operator* peer : peers)
      static_cast<SessionAggregate*>(peer)->groups_.list_for(part, touched);
    Groups::sort(touched);
    const auto have_one_key = [](const Groups::Listed& one, const Groups::Listed& other) {
      return one.second->key == other.second->key;
    };
    for (const auto run : touched | std::views::chunk_by(have_one_key)) {
      session_.load(std::nullopt);
      std::ranges::copy(run.front().second->columns, session_.columns().begin());
      for (const auto& [head, change] : run) session_.add(*change);
      absorb_neighbours(run.front().second->shared_key());
    }
    if (plan_.expiry) {
      timers_.fire(plan_.expiry->frontier.plus(1).at(part.step), [this](ByteView key) {
        session_.load(part.draft.get(place_, key));
        part.draft.erase(place_, key);
        if (plan_.waits_for_close) give(session_, 1);
        return true;
      });
    }
    output_.flush();
  }

  void reset() override {
    groups_.reset();
    output_.discard();
  }

 private:
  static int64_t first_of(const StoredGroup& session) {
    return session.totals.end()[-2].extreme.integer();
  }
  [[nodiscard]] int64_t end_of(const StoredGroup& session) const {
    return shifted(session.totals.back().extreme.integer(), plan_.session_gap.value());
  }

  void give(StoredGroup& session, int64_t sign) {
    session.compute(true, result_);
    session.give(result_, sign, heading, output_);
  }

  /// Stores `session_` in place of those that it reaches.
  void absorb_neighbours(ByteView key) {
    const int64_t first = first_of(session_);
    cursor_.open(part.draft, place_, {key, at_time(key, end_of(session_))},
                 state::Direction::backward);
    while (cursor_.next()) {
      neighbour_.load(cursor_.value());
      if (end_of(neighbour_) <= first) break;
      if (!plan_.waits_for_close) give(neighbour_, -1);
      if (plan_.expiry) timers_.cancel(end_of(neighbour_), cursor_.key());
      part.draft.erase(place_, cursor_.key());
      session_.add(neighbour_);
    }
    const Bytes stored_key = at_time(key, first_of(session_));
    part.draft.put(place_, stored_key, session_.encode());
    if (plan_.expiry) timers_.set(end_of(session_), stored_key);
    if (!plan_.waits_for_close) give(session_, 1);
  }

  const Aggregation& plan_;
  const state::Place place_ = map(0);
  Timers timers_{part, map(1)};
  Groups groups_{part, plan_};
  state::Cursor cursor_;
  BatchWriter output_{*this, heading.types};

  StoredGroup session_{part, plan_};
  StoredGroup neighbour_{part, plan_};
  StoredGroup::Result result_;
};

}  // namespace

Factory make_session_aggregate(Aggregation aggregation) {
  return factory_of<SessionAggregate>(std::move(aggregation));
}

}  // namespace weir::circuits
