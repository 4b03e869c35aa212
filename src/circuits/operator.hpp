#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
#include <map>

#include "dialect/failure.hpp"
#include "rows/datum.hpp"
#include "state/account.hpp"
#include "state/draft.hpp"

/// Incremental queries. A circuit of operators turns changes of its inputs into changes of its
/// result, a *step* at a time. A change is a row with a weight: how many copies come or go. All
/// that lasts from one step to the next is in keyed state. Failures are raised.
namespace weir::circuits {

using Types = duckdb::vector<duckdb::LogicalType>;
using Expression = duckdb::unique_ptr<duckdb::Expression>;
using Expressions = duckdb::vector<Expression>;

/// The columns of some rows. Their names are only for people.
struct Heading {
  std::vector<std::string> names;
  Types types;
};

/// Its vectors may have any layout, and must not be changed.
struct Batch {
  duckdb::DataChunk& rows;
  const int64_t* weights = ones();

  [[nodiscard]] size_t size() const { return rows.size(); }
  [[nodiscard]] static const int64_t* ones();
};

/// Stands for a watermark that is not known yet.
constexpr int64_t no_time = INT64_MIN;

/// The sum, or the nearest that there is.
[[nodiscard]] int64_t shifted(int64_t time, int64_t shift);

/// Times are in microseconds since 1970.
struct Step {
  /// Constants give their rows, and aggregates of nothing theirs.
  bool is_first = false;
  /// Another is sure to follow before the result is read, so work may be left to that.
  bool is_interim = false;
  /// It rises with each step.
  int64_t now = 0;
  /// For each input: no row of a later step is dated before this.
  std::vector<int64_t> watermarks;
};

/// A promise about a column of times: no later step changes a row whose time is below the least
/// watermark of some inputs, plus an offset.
struct Frontier {
  /// A bit for each.
  uint64_t inputs = 0;
  int64_t offset = 0;

  [[nodiscard]] int64_t at(const Step& step) const;
  [[nodiscard]] Frontier plus(int64_t shift) const { return {inputs, shifted(offset, shift)}; }
  [[nodiscard]] Frontier least_with(const Frontier& other) const {
    return {inputs | other.inputs, std::min(offset, other.offset)};
  }
};

/// The rows that have been left out because an expression fails for them. Taking such a row back
/// fails too, and so cancels it.
struct Faults {
  struct Fault {
    sql::Failure failure;
    int64_t weight = 0;
  };

  /// Of all of them.
  int64_t weight = 0;
  /// The first few, by the row as JSON.
  std::map<std::string, Fault> rows;
};

/// One thread's share of a circuit. It has a copy of every operator, and the keys that hash to it.
class Part {
 public:
  Part(duckdb::ClientContext& client, state::Draft& changes, MemoryBudget& memory,
       const Step& current)
      : context(client), draft(changes), step(current), account_(memory) {}

  /// Counts memory until the step ends, and raises 53200 if that is too much.
  void hold(size_t bytes);
  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }
  /// Whether work that can wait should be left to the next step.
  [[nodiscard]] bool is_full() const { return held_bytes_ + draft.size_bytes() > usual_bytes; }
  void end_step();

  /// Raises `failure` again unless it is one that the row alone has caused.
  void note_fault(const sql::Failure& failure, const Heading& heading, rows::RowView row,
                  int64_t weight);

  duckdb::ClientContext& context;
  state::Draft& draft;
  const Step& step;
  size_t index = 0;
  size_t count = 1;
  state::LaneId lane;
  /// What a step should take, and what it may.
  size_t usual_bytes = 0;
  size_t max_bytes = 0;
  /// For long loops to call. It raises if the work is to stop.
  std::function<void()> poll;

  Faults faults;
  /// False while an operator upstream has work left, and so may still give old rows.
  bool may_fire_timers = true;
  bool has_timers_left = false;
  /// It has left work to a step that is not interim.
  bool has_deferred = false;

 private:
  state::Account account_;
  size_t held_bytes_ = 0;
};

/// How many maps of keyed state an operator may have.
constexpr size_t maps_per_operator = 4;

class Operator {
 public:
  struct Setup {
    Part& part;
    /// Those that follow it are its own too.
    state::SpaceId first_space;
    /// Of what it gives.
    const Heading& heading;
  };

  explicit Operator(const Setup& setup)
      : part(setup.part), heading(setup.heading), first_space_(setup.first_space) {}
  virtual ~Operator() = default;

  /// An operator without state gives its changes at once. Any other keeps them for `finish`.
  virtual void push(size_t port, const Batch& batch) = 0;
  /// About how many changes it has kept.
  [[nodiscard]] virtual size_t pending() const { return 0; }
  /// Once all parts have been pushed all of the step's changes. It may read what its peers keep.
  virtual void finish() {}
  /// Forgets the step, however that has ended.
  virtual void reset() {}

  void emit(const Batch& batch);

  std::vector<std::pair<Operator*, size_t>> consumers;
  /// The same operator in each part, with itself.
  std::vector<Operator*> peers;
  uint64_t emitted_count = 0;

 protected:
  [[nodiscard]] state::Place map(size_t number) const {
    return {state::SpaceId(first_space_.value + number), part.lane};
  }

  Part& part;
  const Heading& heading;

 private:
  const state::SpaceId first_space_;
};

using OperatorPointer = std::unique_ptr<Operator>;
using Factory = std::function<OperatorPointer(const Operator::Setup&)>;

/// All parts' operators share the specification.
template <typename Made, typename Specification>
[[nodiscard]] Factory factory_of(Specification specification) {
  return [shared = std::make_shared<const Specification>(std::move(specification))](
             const Operator::Setup& setup) { return std::make_unique<Made>(setup, *shared); };
}

}  // namespace weir::circuits
