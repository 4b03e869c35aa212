#include "row_plans/table_functions.hpp"

#include <absl/cleanup/cleanup.h>

#include <duckdb/execution/execution_context.hpp>
#include <duckdb/parallel/thread_context.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include "row_plans/calls.hpp"
#include "row_plans/hashing.hpp"
#include "rows/vectors.hpp"

namespace weir::row_plans {
namespace {

class GeneratorScan final : public Operator {
 public:
  GeneratorScan(Runtime& runtime, duckdb::LogicalGet& scan,
                std::shared_ptr<duckdb::FunctionData> bind_data, Expressions arguments,
                const duckdb::vector<duckdb::LogicalType>& types, std::span<rows::Datum> cells)
      : transaction_(runtime.transaction),
        function_(scan.function),
        bind_data_(std::move(bind_data)),
        columns_(scan.GetColumnIds()),
        arguments_(std::move(arguments)),
        cells_(cells),
        thread_(runtime.machine.context()),
        execution_(runtime.machine.context(), thread_, nullptr) {
    scan.ResolveOperatorTypes();
    input_.Initialize(duckdb::Allocator::DefaultAllocator(), types, 1);
    output_.Initialize(duckdb::Allocator::DefaultAllocator(), scan.types);
    text = describe("Function Scan on " + function_.name);
  }

  bool produce(Emit emit) override {
    input_.Reset();
    for (size_t place = 0; place < arguments_.size(); ++place)
      rows::write(arguments_[place]->evaluate(), input_.data[place], 0);
    input_.SetCardinality(1);
    duckdb::TableFunctionInitInput start(bind_data_.get(), columns_, {}, nullptr);
    const auto global = function_.init_global != nullptr
                            ? function_.init_global(execution_.client, start)
                            : nullptr;
    const auto local = function_.init_local != nullptr
                           ? function_.init_local(execution_, start, global.get())
                           : nullptr;
    duckdb::TableFunctionInput state(bind_data_.get(), local.get(), global.get());
    for (bool has_more = true; has_more;) {
      output_.Reset();
      has_more = function_.in_out_function(execution_, state, input_, output_) ==
                 duckdb::OperatorResultType::HAVE_MORE_OUTPUT;
      output_.Flatten();
      for (size_t row = 0; row < output_.size(); ++row) {
        transaction_.poll();
        rows::read_row(output_, row, cells_);
        if (!emit()) return false;
      }
    }
    return true;
  }

 private:
  tables::Transaction& transaction_;
  const duckdb::TableFunction function_;
  const std::shared_ptr<duckdb::FunctionData> bind_data_;
  const duckdb::vector<duckdb::ColumnIndex> columns_;
  const Expressions arguments_;
  const std::span<rows::Datum> cells_;
  duckdb::ThreadContext thread_;
  duckdb::ExecutionContext execution_;
  duckdb::DataChunk input_;
  duckdb::DataChunk output_;
};

std::span<const duckdb::Value> elements_of(const rows::Datum& list) {
  if (list.is_null()) return {};
  return duckdb::ListValue::GetChildren(list.boxed());
}

}  // namespace

OperatorPointer scan_routine(Runtime& runtime, tables::RoutineHandle routine, Expressions arguments,
                             std::span<rows::Datum> cells) {
  std::string text = describe("Function Scan on " + routine->name);
  auto results = std::make_unique<RowBuffer>(runtime.allowance, cells.size());
  return make_operator(
      std::move(text),
      [&runtime, call = RoutineCall(runtime.machine, std::move(routine), std::move(arguments)),
       results = std::move(results), cells](Emit emit) mutable {
        const absl::Cleanup release = [&] { results->clear(); };
        call([&results](rows::RowView row) {
          const rows::Datum nothing{std::string_view()};
          results->add(row.empty() ? rows::RowView(&nothing, 1) : row);
          return true;
        });
        return emit_rows(runtime, *results, cells, emit);
      });
}

bool is_generator(const duckdb::LogicalGet& scan) {
  constexpr std::string_view names[] = {"generate_series", "json_each", "json_tree", "range",
                                        "unnest"};
  return scan.function.in_out_function != nullptr && !scan.ordinality_idx.IsValid() &&
         std::ranges::contains(names, scan.function.name);
}

OperatorPointer scan_generator(Runtime& runtime, duckdb::LogicalGet& scan,
                               std::shared_ptr<duckdb::FunctionData> bind_data,
                               Expressions arguments,
                               const duckdb::vector<duckdb::LogicalType>& types,
                               std::span<rows::Datum> cells) {
  return std::make_unique<GeneratorScan>(runtime, scan, std::move(bind_data), std::move(arguments),
                                         types, cells);
}

OperatorPointer unnest(Runtime& runtime, Tuple lists, std::span<rows::Datum> cells) {
  return make_operator(
      describe("Unnest"), [&runtime, lists = std::move(lists), cells](Emit emit) mutable {
        const Cells values = lists.evaluate();
        size_t length = 0;
        for (const rows::Datum* list : values) length = std::max(length, elements_of(*list).size());
        for (size_t row = 0; row < length; ++row) {
          runtime.transaction.poll();
          for (size_t place = 0; place < cells.size(); ++place) {
            const std::span<const duckdb::Value> elements = elements_of(*values[place]);
            cells[place] = row < elements.size() ? rows::to_datum(elements[row]) : rows::Datum();
          }
          if (!emit()) return false;
        }
        return true;
      });
}

}  // namespace weir::row_plans
