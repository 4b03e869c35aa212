#include "circuits/stateless.hpp"

#include <duckdb/execution/execution_context.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parallel/thread_context.hpp>

#include "circuits/batches.hpp"
#include "dialect/duckdb_errors.hpp"

namespace weir::circuits {
namespace {

using duckdb::DataChunk;
using duckdb::SelectionVector;

/// Some rows of a batch.
class Excerpt {
 public:
  Excerpt(const Batch& whole, const SelectionVector& selection, size_t count) : weights_(count) {
    rows_.InitializeEmpty(whole.rows.GetTypes());
    rows_.Slice(whole.rows, selection, count);
    for (size_t row = 0; row < count; ++row) weights_[row] = whole.weights[selection[row]];
  }

  [[nodiscard]] Batch batch() { return {rows_, weights_.data()}; }

 private:
  DataChunk rows_;
  std::vector<int64_t> weights_;
};

/// Calls `compute` and then `give`. Where that fails it tries halves, and so finds the rows at
/// fault.
void compute_around_faults(Part& part, const Heading& input, const Batch& batch,
                           const std::function<void(const Batch&)>& compute,
                           const std::function<void(const Batch&)>& give) {
  const sql::Outcome<void> computed = sql::catching([&] { compute(batch); });
  if (computed) return give(batch);
  if (batch.size() == 1) {
    BatchReader reader;
    reader.open(batch.rows);
    return part.note_fault(computed.error(), input, reader.row(0).first(input.types.size()),
                           batch.weights[0]);
  }
  const size_t half = batch.size() / 2;
  for (const auto& [first, count] : {std::pair(size_t{0}, half), {half, batch.size() - half}}) {
    compute_around_faults(part, input, Excerpt(batch, SelectionVector(first, count), count).batch(),
                          compute, give);
  }
}

class Union final : public Operator {
 public:
  using Operator::Operator;
  void push(size_t /*port*/, const Batch& batch) override { emit(batch); }
};

struct Formulas {
  Heading input;
  Expressions expressions;
};

class Projection final : public Operator {
 public:
  Projection(const Setup& setup, const Formulas& formulas) : Operator(setup), formulas_(formulas) {}

  void push(size_t /*port*/, const Batch& batch) override {
    if (!executor_) {
      executor_.emplace(part.context, formulas_.expressions);
      results_.Initialize(duckdb::Allocator::DefaultAllocator(), heading.types);
    }
    compute_around_faults(
        part, formulas_.input, batch,
        [&](const Batch& some) {
          results_.Reset();
          if (!formulas_.expressions.empty()) executor_->Execute(some.rows, results_);
          results_.SetCardinality(some.size());
        },
        [&](const Batch& some) { emit({results_, some.weights}); });
  }

 private:
  const Formulas& formulas_;
  std::optional<duckdb::ExpressionExecutor> executor_;
  DataChunk results_;
};

class Filter final : public Operator {
 public:
  Filter(const Setup& setup, const Expressions& conditions) : Operator(setup) {
    for (const Expression& condition : conditions)
      executors_.emplace_back(part.context, *condition);
  }

  void push(size_t /*port*/, const Batch& batch) override { apply(0, batch); }

 private:
  void apply(size_t condition, const Batch& batch) {
    if (condition == executors_.size()) return emit(batch);
    SelectionVector passing(batch.size());
    size_t count = 0;
    compute_around_faults(
        part, heading, batch,
        [&](const Batch& some) {
          count = executors_[condition].SelectExpression(some.rows, passing);
        },
        [&](const Batch& some) {
          if (count == some.size()) return apply(condition + 1, some);
          if (count > 0) apply(condition + 1, Excerpt(some, passing, count).batch());
        });
  }

  std::deque<duckdb::ExpressionExecutor> executors_;
};

class Constant final : public Operator {
 public:
  Constant(const Setup& setup, const std::vector<rows::Row>& rows) : Operator(setup), rows_(rows) {}

  void push(size_t /*port*/, const Batch& /*batch*/) override {}
  void finish() override {
    if (!part.step.is_first || part.index != 0) return;
    BatchWriter output(*this, heading.types);
    for (const rows::Row& row : rows_) output.put(row).end_row(1);
    output.flush();
  }

 private:
  const std::vector<rows::Row>& rows_;
};

class Unnest final : public Operator {
 public:
  Unnest(const Setup& setup, const size_t& width) : Operator(setup), width_(width) {}

  void push(size_t /*port*/, const Batch& batch) override {
    std::vector<duckdb::UnifiedVectorFormat> lists(batch.rows.ColumnCount() - width_);
    for (size_t list = 0; list < lists.size(); ++list)
      batch.rows.data[width_ + list].ToUnifiedFormat(batch.size(), lists[list]);
    const auto entry_of = [&](size_t list, size_t row) {
      const size_t place = lists[list].sel->get_index(row);
      return lists[list].validity.RowIsValid(place)
                 ? reinterpret_cast<const duckdb::list_entry_t*>(lists[list].data)[place]
                 : duckdb::list_entry_t(0, 0);
    };
    places_.assign(lists.size(), {});
    origins_.clear();
    for (size_t row = 0; row < batch.size(); ++row) {
      size_t length = 0;
      for (size_t list = 0; list < lists.size(); ++list)
        length = std::max<size_t>(length, entry_of(list, row).length);
      for (size_t element = 0; element < length; ++element) {
        origins_.push_back(row);
        for (size_t list = 0; list < lists.size(); ++list) {
          const duckdb::list_entry_t entry = entry_of(list, row);
          places_[list].push_back(element < entry.length ? entry.offset + element : absent);
        }
        if (origins_.size() == STANDARD_VECTOR_SIZE) give(batch);
      }
    }
    if (!origins_.empty()) give(batch);
  }

 private:
  static constexpr duckdb::sel_t absent = UINT32_MAX;

  void give(const Batch& batch) {
    const size_t count = origins_.size();
    DataChunk rows;
    rows.InitializeEmpty(heading.types);
    rows.SetCardinality(count);
    for (size_t column = 0; column < width_; ++column)
      rows.data[column].Slice(batch.rows.data[column], SelectionVector(origins_.data()), count);
    for (size_t list = 0; list < places_.size(); ++list) {
      duckdb::Vector& source = batch.rows.data[width_ + list];
      duckdb::Vector& column = rows.data[width_ + list];
      const SelectionVector selection(places_[list].data());
      if (!std::ranges::contains(places_[list], absent)) {
        column.Slice(duckdb::ListVector::GetEntry(source), selection, count);
        continue;
      }
      column.Initialize(false, count);
      for (size_t row = 0; row < count; ++row) {
        column.SetValue(row, selection[row] == absent
                                 ? duckdb::Value(column.GetType())
                                 : duckdb::ListVector::GetEntry(source).GetValue(selection[row]));
      }
    }
    std::vector<int64_t> weights(count);
    for (size_t row = 0; row < count; ++row) weights[row] = batch.weights[origins_[row]];
    emit({rows, weights.data()});
    origins_.clear();
    for (auto& places : places_) places.clear();
  }

  const size_t width_;
  /// For each row to give, the input's row, and the place of each list's element.
  std::vector<duckdb::sel_t> origins_;
  std::vector<std::vector<duckdb::sel_t>> places_;
};

class GeneratorCall final : public Operator {
 public:
  GeneratorCall(const Setup& setup, const Generator& generator)
      : Operator(setup), generator_(generator) {
    arguments_.InitializeEmpty(
        {generator.input.types.begin() + generator.width, generator.input.types.end()});
    results_.Initialize(duckdb::Allocator::DefaultAllocator(), generator.types);
  }

  void push(size_t /*port*/, const Batch& batch) override {
    inputs_.open(batch.rows);
    for (size_t row = 0; row < batch.size(); ++row) {
      for (size_t place = 0; place < arguments_.ColumnCount(); ++place) {
        duckdb::ConstantVector::Reference(
            arguments_.data[place], batch.rows.data[generator_.width + place], row, batch.size());
      }
      arguments_.SetCardinality(1);
      generate(inputs_.row(row), batch.weights[row]);
    }
    output_.flush();
  }
  void reset() override { output_.discard(); }

 private:
  void generate(rows::RowView input, int64_t weight) {
    const duckdb::TableFunction& function = generator_.function;
    duckdb::TableFunctionInitInput start(generator_.bind_data.get(), generator_.columns, {},
                                         nullptr);
    const auto global =
        function.init_global != nullptr ? function.init_global(part.context, start) : nullptr;
    const auto local = function.init_local != nullptr
                           ? function.init_local(execution_, start, global.get())
                           : nullptr;
    duckdb::TableFunctionInput state(generator_.bind_data.get(), local.get(), global.get());
    for (bool has_more = true; has_more;) {
      results_.Reset();
      const auto result = sql::catching(
          [&] { return function.in_out_function(execution_, state, arguments_, results_); });
      if (!result) return part.note_fault(result.error(), generator_.input, input, weight);
      has_more = *result == duckdb::OperatorResultType::HAVE_MORE_OUTPUT;
      generated_.open(results_);
      for (size_t row = 0; row < results_.size(); ++row)
        output_.put(input.first(generator_.width)).put(generated_.row(row)).end_row(weight);
    }
  }

  const Generator& generator_;
  duckdb::ThreadContext thread_{part.context};
  duckdb::ExecutionContext execution_{part.context, thread_, nullptr};
  DataChunk arguments_;
  DataChunk results_;
  BatchReader inputs_;
  BatchReader generated_;
  BatchWriter output_{*this, heading.types};
};

}  // namespace

Factory make_union() {
  return [](const Operator::Setup& setup) { return std::make_unique<Union>(setup); };
}
Factory make_projection(Heading input, Expressions expressions) {
  return factory_of<Projection>(Formulas{std::move(input), std::move(expressions)});
}
Factory make_filter(Expressions conditions) { return factory_of<Filter>(std::move(conditions)); }
Factory make_constant(std::vector<rows::Row> rows) { return factory_of<Constant>(std::move(rows)); }
Factory make_unnest(size_t width) { return factory_of<Unnest>(width); }
Factory make_generator(Generator generator) {
  return factory_of<GeneratorCall>(std::move(generator));
}

}  // namespace weir::circuits
