#include "row_plans/accumulators.hpp"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/storage/arena_allocator.hpp>

#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "row_plans/bound_tree.hpp"
#include "rows/numbers.hpp"
#include "rows/vectors.hpp"

namespace weir::row_plans {
namespace {

using rows::Datum;

/// Counts, sums and means.
class Totals final : public Accumulator {
 public:
  enum class Kind { count, integer_sum, wide_sum, exact_mean, real_sum, real_mean };

  Totals(Allowance& allowance, Kind kind, int added_places)
      : charge_(allowance), kind_(kind), added_places_(added_places) {}

  void add_group() override {
    charge_.add(2 * sizeof(Total));
    totals_.emplace_back();
  }

  void update(size_t group, Cells arguments) override {
    Total& total = totals_[group];
    if (!arguments.empty() && arguments[0]->is_null()) return;
    ++total.count;
    if (kind_ == Kind::count) return;
    const Datum& value = *arguments[0];
    if (value.kind() == Datum::Kind::real) {
      total.real += value.real();
    } else if (__builtin_add_overflow(
                   total.exact, value.kind() == Datum::Kind::wide ? value.wide() : value.integer(),
                   &total.exact)) {
      rows::raise_aggregate_overflow();
    }
  }

  Datum finish(size_t group) override {
    const Total& total = totals_[group];
    if (kind_ == Kind::count) return Datum(total.count);
    if (total.count == 0) return {};
    switch (kind_) {
      case Kind::integer_sum:
        if (static_cast<int64_t>(total.exact) != total.exact) rows::raise_aggregate_overflow();
        return Datum(static_cast<int64_t>(total.exact));
      case Kind::exact_mean:
        if (const auto mean = sql::divide_rounded(total.exact, total.count, added_places_))
          return Datum(*mean);
        rows::raise_aggregate_overflow();
      case Kind::real_sum:
        return Datum(total.real);
      case Kind::real_mean:
        return Datum(total.real / static_cast<double>(total.count));
      default:
        return Datum(total.exact);
    }
  }

  void clear() override {
    recycle(totals_);
    charge_.clear();
  }

 private:
  struct Total {
    sql::Int128 exact = 0;
    double real = 0;
    int64_t count = 0;
  };

  Charge charge_;
  const Kind kind_;
  const int added_places_;
  std::vector<Total> totals_;
};

class Extremes final : public Accumulator {
 public:
  Extremes(Allowance& allowance, bool wants_greatest)
      : charge_(allowance), sign_(wants_greatest ? -1 : 1) {}

  void add_group() override {
    charge_.add(2 * sizeof(Datum));
    best_.emplace_back();
  }

  void update(size_t group, Cells arguments) override {
    const Datum& value = *arguments[0];
    Datum& best = best_[group];
    if (value.is_null() || (!best.is_null() && sign_ * rows::compare(value, best) >= 0)) return;
    charge_.add(rows::heap_bytes(value));
    charge_.remove(rows::heap_bytes(best));
    best = value;
  }

  Datum finish(size_t group) override { return best_[group]; }

  void clear() override {
    recycle(best_);
    charge_.clear();
  }

 private:
  Charge charge_;
  const int sign_;
  std::vector<Datum> best_;
};

/// Feeds one of DuckDB's functions a row at a time.
class ForeignStates final : public Accumulator {
 public:
  ForeignStates(Runtime& runtime, const duckdb::BoundAggregateExpression& call)
      : charge_(runtime.allowance),
        function_(call.function),
        bind_data_(call.bind_info ? call.bind_info->Copy() : nullptr),
        type_(call.return_type) {
    duckdb::vector<duckdb::LogicalType> types;
    for (const BoundPointer& argument : call.children) types.push_back(argument->return_type);
    if (!types.empty()) input_.Initialize(duckdb::Allocator::DefaultAllocator(), types, 1);
  }
  ~ForeignStates() override { ForeignStates::clear(); }

  void add_group() override {
    const duckdb::data_ptr_t state = arena_.AllocateAligned(function_.state_size(function_));
    function_.initialize(function_, state);
    states_.push_back(state);
    count_memory(2 * sizeof state);
  }

  void update(size_t group, Cells arguments) override {
    input_.Reset();
    size_t bytes = 0;
    for (size_t place = 0; place < arguments.size(); ++place) {
      rows::write(*arguments[place], input_.data[place], 0);
      bytes += sizeof(Datum) + rows::heap_bytes(*arguments[place]);
    }
    function_.update(input_.data.data(), shared_, arguments.size(), point_at(group), 1);
    // Only a state that has to be destroyed can keep its values outside the arena.
    count_memory(function_.destructor != nullptr ? bytes : 0);
  }

  Datum finish(size_t group) override {
    duckdb::Vector result(type_, 1);
    function_.finalize(point_at(group), shared_, result, 1, 0);
    result.Flatten(1);
    return rows::read(result, 0);
  }

  void clear() override {
    for (size_t group = 0; function_.destructor != nullptr && group < states_.size(); ++group)
      function_.destructor(point_at(group), shared_, 1);
    recycle(states_);
    arena_.Destroy();
    arena_bytes_ = 0;
    charge_.clear();
  }

 private:
  duckdb::Vector& point_at(size_t group) {
    duckdb::FlatVector::GetData<duckdb::data_ptr_t>(pointer_)[0] = states_[group];
    return pointer_;
  }

  void count_memory(size_t more_bytes) {
    const size_t arena_bytes = std::max<size_t>(arena_.AllocationSize(), arena_bytes_);
    charge_.add(more_bytes + arena_bytes - arena_bytes_);
    arena_bytes_ = arena_bytes;
  }

  Charge charge_;
  const duckdb::AggregateFunction function_;
  const duckdb::unique_ptr<duckdb::FunctionData> bind_data_;
  const duckdb::LogicalType type_;
  duckdb::ArenaAllocator arena_{duckdb::Allocator::DefaultAllocator()};
  size_t arena_bytes_ = 0;
  duckdb::AggregateInputData shared_{bind_data_.get(), arena_};
  duckdb::DataChunk input_;
  duckdb::Vector pointer_{duckdb::LogicalType::POINTER, 1};
  std::vector<duckdb::data_ptr_t> states_;
};

std::optional<Totals::Kind> total_kind(const duckdb::BoundAggregateExpression& call) {
  using enum Totals::Kind;
  const std::string& name = call.function.name;
  if (name == "count_star" || name == "count") return count;
  if (call.children.size() != 1) return std::nullopt;
  const duckdb::LogicalType& type = call.children[0]->return_type;
  if (type == duckdb::LogicalType::DOUBLE && name == "sum") return real_sum;
  if (type == duckdb::LogicalType::DOUBLE && name == "avg") return real_mean;
  if (!exact_scale(type)) return std::nullopt;
  if (name == "integer_sum") return integer_sum;
  if (call.return_type.InternalType() != duckdb::PhysicalType::INT128) return std::nullopt;
  if (name == "sum") return wide_sum;
  return name == "exact_avg" ? std::optional(exact_mean) : std::nullopt;
}

}  // namespace

std::unique_ptr<Accumulator> make_accumulator(Runtime& runtime,
                                              const duckdb::BoundAggregateExpression& call) {
  if (const std::optional<Totals::Kind> kind = total_kind(call)) {
    const int added_places =
        kind != Totals::Kind::exact_mean
            ? 0
            : *exact_scale(call.return_type) - *exact_scale(call.children[0]->return_type);
    return std::make_unique<Totals>(runtime.allowance, *kind, added_places);
  }
  const std::string& name = call.function.name;
  const bool wants_greatest = name == "max" || name == "bool_or";
  if (call.children.size() == 1 && (wants_greatest || name == "min" || name == "bool_and"))
    return std::make_unique<Extremes>(runtime.allowance, wants_greatest);
  if (call.function.update == nullptr) throw Unlowerable();
  return std::make_unique<ForeignStates>(runtime, call);
}

}  // namespace weir::row_plans
