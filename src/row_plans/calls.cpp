#include "row_plans/calls.hpp"

#include <duckdb/main/client_context.hpp>
#include <duckdb/transaction/meta_transaction.hpp>
#include <thread>

#include "row_plans/bound_tree.hpp"
#include "rows/vectors.hpp"
#include "sql_streams/routine_calls.hpp"
#include "tables/sequences.hpp"

namespace weir::row_plans {
namespace {

using BoundCall = duckdb::BoundFunctionExpression;
using sql_streams::TransactionFunction;

constexpr std::string_view start_time_functions[] = {"get_current_timestamp", "now",
                                                     "transaction_timestamp"};
/// Each is the start time in the session's zone. DuckDB would fix some of them as it binds.
constexpr std::string_view local_time_functions[] = {"current_date", "current_localtime",
                                                     "current_localtimestamp", "today"};

rows::ExpressionPointer call_routine(RoutineCall call, const tables::Routine& routine,
                                     const duckdb::LogicalType& type) {
  return make_expression([call = std::move(call), output_count = routine.outputs.size(),
                          nothing = sql_streams::void_result_of(routine), type]() mutable {
    rows::Datum result;
    if (output_count > 1) {
      call([&](rows::RowView row) {
        duckdb::vector<duckdb::Value> fields;
        for (const rows::Datum& field : row)
          fields.push_back(
              rows::to_value(field, duckdb::StructType::GetChildType(type, fields.size())));
        result = rows::to_datum(duckdb::Value::STRUCT(type, std::move(fields)));
        return true;
      });
    } else {
      call([&](rows::RowView row) {
        result = row.empty() ? nothing : row[0];
        return true;
      });
    }
    return result;
  });
}

class TransactionCall final : public rows::Expression {
 public:
  TransactionCall(tables::Transaction& transaction, TransactionFunction function, Tuple arguments,
                  std::vector<std::string> search_path)
      : transaction_(transaction),
        function_(function),
        arguments_(std::move(arguments)),
        search_path_(std::move(search_path)) {}

  const rows::Datum& evaluate() override {
    const Cells arguments = arguments_.evaluate();
    return result_ = has_null(arguments) ? rows::Datum() : compute(arguments);
  }

 private:
  rows::Datum compute(Cells arguments) {
    switch (function_) {
      case TransactionFunction::nextval:
        return rows::Datum(tables::next_value(transaction_, sequence(*arguments[0])));
      case TransactionFunction::currval:
        return rows::Datum(tables::current_value(transaction_, sequence(*arguments[0])));
      case TransactionFunction::lastval:
        return rows::Datum(tables::last_value(transaction_));
      case TransactionFunction::setval:
        tables::set_value(transaction_, sequence(*arguments[0]), arguments[1]->integer(),
                          arguments.size() < 3 || arguments[2]->is_true());
        return *arguments[1];
      case TransactionFunction::serial_sequence: {
        const auto name =
            tables::serial_sequence(*transaction_.definitions(), arguments[0]->bytes(),
                                    arguments[1]->bytes(), search_path_);
        return name ? rows::Datum(std::string_view(*name)) : rows::Datum();
      }
      case TransactionFunction::trigger_depth:
        break;
    }
    return rows::Datum(int64_t{transaction_.trigger_depth()});
  }

  const tables::Sequence& sequence(const rows::Datum& name) {
    if (!sequence_ || name.bytes() != sequence_name_) {
      sequence_ = tables::sequence_named(*transaction_.definitions(), name.bytes(), search_path_);
      sequence_name_ = name.bytes();
    }
    return *sequence_;
  }

  tables::Transaction& transaction_;
  const TransactionFunction function_;
  Tuple arguments_;
  const std::vector<std::string> search_path_;
  std::string sequence_name_;
  tables::SequenceHandle sequence_;
  rows::Datum result_;
};

rows::ExpressionPointer sleep_for(tables::Transaction& transaction,
                                  rows::ExpressionPointer milliseconds) {
  return make_expression([&transaction, milliseconds = std::move(milliseconds)] {
    constexpr int64_t step = 10;
    const rows::Datum& wanted = milliseconds->evaluate();
    for (int64_t left = wanted.is_null() ? 0 : wanted.integer(); left > 0; left -= step) {
      std::this_thread::sleep_for(std::chrono::milliseconds(std::min(left, step)));
      transaction.check_time();
    }
    return rows::Datum();
  });
}

rows::ExpressionPointer local_time(Machine& machine, const duckdb::LogicalType& type,
                                   rows::Linker& linker) {
  const duckdb::LogicalType instant = duckdb::LogicalType::TIMESTAMP_TZ;
  duckdb::ScalarFunction now("now", {}, instant, nullptr);
  now.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  BoundPointer time =
      duckdb::make_uniq<BoundCall>(instant, now, duckdb::vector<BoundPointer>(), nullptr);
  for (const duckdb::LogicalType& step :
       {duckdb::LogicalType(duckdb::LogicalType::TIMESTAMP), type})
    time = duckdb::BoundCastExpression::AddCastToType(machine.context(), std::move(time), step);
  return rows::compile(machine.context(), *time, linker);
}

/// Has DuckDB compute the call each time, within a transaction that began when ours did.
rows::ExpressionPointer call_afresh(Machine& machine, const BoundCall& call, rows::Linker& linker) {
  struct ArgumentLinker final : rows::Linker {
    rows::ExpressionPointer link(const BoundExpression& bound) override {
      return &bound == root ? nullptr : outer->link(bound);
    }
    const BoundExpression* root = nullptr;
    rows::Linker* outer = nullptr;
  };
  const BoundPointer copy = call.Copy();
  copy->Cast<BoundCall>().function.SetStability(duckdb::FunctionStability::VOLATILE);
  ArgumentLinker arguments;
  arguments.root = copy.get();
  arguments.outer = &linker;
  return make_expression([&machine, value = rows::compile(machine.context(), *copy, arguments)] {
    duckdb::MetaTransaction::Get(machine.context()).start_timestamp =
        duckdb::timestamp_t(machine.transaction().start_time);
    return value->evaluate();
  });
}

}  // namespace

void RoutineCall::operator()(const RowSink& sink) {
  for (size_t place = 0; place < values_.size(); ++place)
    values_[place] = arguments_[place]->evaluate();
  if (callee_ == nullptr) callee_ = &machine_.linkage().callee(routine_);
  callee_->call(values_, sink);
}

bool needs_machine(const BoundCall& call) {
  const std::string& name = call.function.name;
  return call.function.GetStability() == duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY ||
         std::ranges::contains(local_time_functions, name) || name == "sleep_ms" ||
         (name == "age" && call.children.size() == 1) ||
         sql_streams::routine_called(call.bind_info.get()) ||
         sql_streams::transaction_function_called(call.bind_info.get());
}

rows::ExpressionPointer link_call(Machine& machine, const std::vector<std::string>& search_path,
                                  const BoundCall& call, rows::Linker& linker) {
  const auto arguments = [&] {
    Expressions values;
    for (const BoundPointer& argument : call.children)
      values.push_back(rows::compile(machine.context(), *argument, linker));
    return values;
  };
  tables::Transaction& transaction = machine.transaction();
  if (const tables::RoutineHandle routine = sql_streams::routine_called(call.bind_info.get())) {
    return call_routine({machine, routine, arguments()}, *routine, call.return_type);
  }
  if (const auto function = sql_streams::transaction_function_called(call.bind_info.get())) {
    return std::make_unique<TransactionCall>(transaction, *function, Tuple(arguments()),
                                             search_path);
  }
  const std::string& name = call.function.name;
  if (std::ranges::contains(start_time_functions, name))
    return make_expression([&transaction] { return rows::Datum(transaction.start_time); });
  if (std::ranges::contains(local_time_functions, name))
    return local_time(machine, call.return_type, linker);
  if (name == "sleep_ms") return sleep_for(transaction, std::move(arguments()[0]));
  return call_afresh(machine, call, linker);
}

}  // namespace weir::row_plans
