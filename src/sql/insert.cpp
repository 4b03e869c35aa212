#include "sql/insert.hpp"

#include <duckdb/parser/expression/parameter_expression.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "dialect/conversion.hpp"
#include "dialect/lexer.hpp"
#include "dialect/priority.hpp"
#include "rows/column_casts.hpp"
#include "sql/query_cursor.hpp"
#include "sql/relation.hpp"
#include "sql/values_list.hpp"
#include "sql/writes.hpp"

namespace weir::sql {

/// What a prepared INSERT keeps between its runs.
struct InsertPlan {
  WritePlan write;
  std::deque<Scalar> expressions;
};

namespace {

using duckdb::ClientContext;
using duckdb::DataChunk;

/// `width` is the number of values in a row, if that is known.
Outcome<InsertPlan*> plan_of(Workspace& workspace, PreparedStatement& statement,
                             std::optional<size_t> width) {
  const auto& insert = std::get<Insert>(statement.body);
  if (!insert.query) width = insert.cells.size() / insert.row_count;
  std::shared_ptr<InsertPlan>& plan = statement.insert_plan;
  if (plan && plan->write.given().size() == width && plan->write.target()->is_current(workspace)) {
    return plan.get();
  }
  WEIR_LET(target, find_target(workspace, insert.destination));
  WEIR_LET(write, WritePlan::make(target, insert.destination.columns, width));
  plan = std::make_shared<InsertPlan>(std::move(write));
  for (const Query& expression : insert.expressions) plan->expressions.emplace_back(expression);
  return plan.get();
}

/// The parameters that are a whole item of the query's list, by the place of the item.
std::map<size_t, size_t> selected_parameters(const Query& query) {
  std::map<size_t, size_t> found;
  if (query.tree->type != duckdb::StatementType::SELECT_STATEMENT) return found;
  const duckdb::QueryNode& node = *query.tree->Cast<duckdb::SelectStatement>().node;
  if (node.type != duckdb::QueryNodeType::SELECT_NODE) return found;
  size_t place = 0;
  for (const auto& item : node.Cast<duckdb::SelectNode>().select_list) {
    if (item->GetExpressionClass() == duckdb::ExpressionClass::STAR) break;
    if (item->GetExpressionClass() == duckdb::ExpressionClass::PARAMETER) {
      found[place] = std::stoul(item->Cast<duckdb::ParameterExpression>().identifier) - 1;
    }
    ++place;
  }
  return found;
}

/// Settles those of `types` that `query` uses.
Outcome<void> infer_from(Runner& runner, const Query& query,
                         std::vector<std::optional<Type>>& types) {
  std::vector<size_t> used;
  for (const auto& [name, place] : query.tree->named_param_map)
    used.push_back(std::stoul(name) - 1);
  if (std::ranges::all_of(used, [&](size_t index) { return types[index].has_value(); })) return {};
  std::vector<std::optional<Type>> own(query.parameter_count, Type::text);
  for (const size_t index : used) own[index] = types[index];
  WEIR_LET(inferred, runner.infer_parameters(query, std::move(own)));
  for (const size_t index : used) types[index] = inferred[index];
  return {};
}

/// Gathers the written rows for RETURNING: the stream's columns, and the other columns that it
/// names. Inferred columns come as the JSON that was written.
class ReturnedRows {
 public:
  ReturnedRows(const WritePlan& plan, const Query& returning) : plan_(plan) {
    const std::string text = to_lower(returning.text);
    for (const TargetColumn& column : plan.target()->columns) add(column);
    for (const TargetColumn& column : plan.columns()) {
      if (std::ranges::contains(relation_->names, column.name)) continue;
      if (column.input.role == ingest::Input::Role::field || text.contains(column.name))
        add(column);
    }
  }

  [[nodiscard]] std::shared_ptr<Relation> relation(ClientContext& context) {
    if (relation_->rows) return relation_;
    duckdb::vector<duckdb::LogicalType> types;
    for (const TargetColumn* column : columns_) types.push_back(type_of(*column));
    relation_->rows = duckdb::make_uniq<duckdb::ColumnDataCollection>(
        duckdb::BufferManager::GetBufferManager(context), std::move(types));
    return relation_;
  }

  void append(ClientContext& context, DataChunk& written) {
    DataChunk chunk;
    for (const TargetColumn* column : columns_) {
      const auto found = std::ranges::find(plan_.columns(), column->name, &TargetColumn::name);
      if (found == plan_.columns().end()) {
        chunk.data.emplace_back(column->fallback.DefaultCastAs(type_of(*column)));
        continue;
      }
      duckdb::Vector& values = written.data[found - plan_.columns().begin()];
      chunk.data.push_back(column->is_inferred ? rows::as_json(values, written.size())
                                               : duckdb::Vector(values));
    }
    chunk.SetCardinality(written.size());
    relation(context)->rows->Append(chunk);
  }

 private:
  static duckdb::LogicalType type_of(const TargetColumn& column) {
    return column.is_inferred ? duckdb::LogicalType::JSON() : column.type;
  }

  void add(const TargetColumn& column) {
    columns_.push_back(&column);
    relation_->names.push_back(column.name);
  }

  const WritePlan& plan_;
  std::vector<const TargetColumn*> columns_;
  std::shared_ptr<Relation> relation_ = std::make_shared<Relation>();
};

/// What RETURNING binds against: the columns of the written rows, and none of them.
Outcome<std::shared_ptr<Relation>> no_returned_rows(Runner& runner, const WritePlan& plan,
                                                    const Query& returning) {
  std::shared_ptr<Relation> relation;
  WEIR_TRY(runner.within([&](ClientContext& context) {
    relation = ReturnedRows(plan, returning).relation(context);
    return Outcome<void>();
  }));
  return relation;
}

/// A statement by itself must not fail with a conflict, so one that has read tables commits at
/// once, while it can still be run again.
bool commits_itself(Workspace& workspace) {
  return workspace.is_alone() && workspace.tables().has_joined();
}

class Insertion {
 public:
  Insertion(Workspace& workspace, const StatementHandle& statement,
            std::span<const Argument> arguments)
      : workspace_(workspace), statement_(statement), arguments_(arguments) {}

  Outcome<Completion> run() {
    WEIR_TRY(workspace_.check_writable("INSERT"));
    WEIR_TRY(insert_.query ? insert_query(*insert_.query) : insert_values());
    Completion completion{"INSERT 0 " + std::to_string(count_)};
    if (!returned_) return completion;
    WEIR_LET(rows, QueryCursor::open(workspace_, statement_, *insert_.returning, arguments_,
                                     statement_->columns, std::move(returned_)));
    if (commits_itself(workspace_)) WEIR_TRY(rows->hold());
    completion.rows = std::move(rows);
    return completion;
  }

 private:
  Outcome<void> insert_values() {
    WEIR_LET(plan, plan_of(workspace_, *statement_, {}));
    std::vector<duckdb::Value> subqueries;
    if (insert_.subqueries) {
      WEIR_LET(reader, workspace_.borrow_reader());
      WEIR_TRY(reader->evaluate(*insert_.subqueries, subqueries, types(), arguments_));
    }
    return with_plan(plan->write, [&](ClientContext& context) -> Outcome<void> {
      for (Scalar& expression : plan->expressions) {
        WEIR_TRY(workspace_.cancel().check());
        expression.bind(context, workspace_.epoch(), types(), arguments_);
      }
      const ValuesList list{context,    plan->write,       insert_.cells, types(),
                            arguments_, plan->expressions, subqueries};
      for (size_t first = 0; first < insert_.row_count; first += STANDARD_VECTOR_SIZE) {
        DataChunk chunk;
        WEIR_TRY(list.fill(chunk, first,
                           std::min<size_t>(insert_.row_count - first, STANDARD_VECTOR_SIZE)));
        WEIR_TRY(write(context, plan->write, chunk));
      }
      return {};
    });
  }

  Outcome<void> insert_query(const Query& query) {
    WEIR_LET(reader, workspace_.borrow_reader());
    WEIR_LET(columns, statement_->located(reader->start(query, types(), arguments_)));
    WEIR_LET(plan, plan_of(workspace_, *statement_, columns.size()));
    const WritePlan& write_plan = plan->write;
    WEIR_TRY(with_plan(write_plan, [&](ClientContext& context) {
      return repeat_politely([&]() -> Outcome<bool> {
        WEIR_LET(selected, statement_->located(reader->fetch_chunk()));
        if (selected == nullptr) return false;
        DataChunk chunk;
        for (size_t index = 0; index < selected->ColumnCount(); ++index) {
          auto converted = rows::convert_for(context, write_plan.given()[index].cast_target(),
                                             selected->data[index], selected->size());
          if (!converted) return std::unexpected(converted.error().failure);
          chunk.data.push_back(*std::move(converted));
        }
        chunk.SetCardinality(selected->size());
        WEIR_TRY(write(context, write_plan, chunk));
        return true;
      });
    }));
    finish_with_notices(workspace_, *reader);
    return {};
  }

  Outcome<void> with_plan(const WritePlan& plan, auto write_rows) {
    WEIR_LET(runner, workspace_.borrow());
    return runner->within([&](ClientContext& context) {
      plan.bind_defaults(context, workspace_.epoch());
      if (insert_.returning)
        returned_ = returning_.emplace(plan, *insert_.returning).relation(context);
      return write_rows(context);
    });
  }

  Outcome<void> write(ClientContext& context, const WritePlan& plan, DataChunk& chunk) {
    WEIR_TRY(workspace_.cancel().check());
    if (const auto added = plan.add_defaults(context, chunk); !added) {
      return std::unexpected(added.error().failure);
    }
    WEIR_TRY(workspace_.writes_to(plan.target()->stream->id)
                 .write(plan, chunk, Timestamp(workspace_.start_time() / 1000)));
    if (returning_) returning_->append(context, chunk);
    count_ += chunk.size();
    if (!returning_) workspace_.activity().count_rows(chunk.size());
    return {};
  }

  [[nodiscard]] std::span<const Type> types() const { return statement_->parameter_types; }

  Workspace& workspace_;
  const StatementHandle& statement_;
  const Insert& insert_ = std::get<Insert>(statement_->body);
  std::span<const Argument> arguments_;
  std::optional<ReturnedRows> returning_;
  std::shared_ptr<Relation> returned_;
  size_t count_ = 0;
};

}  // namespace

Outcome<std::vector<Type>> infer_insert_parameters(Workspace& workspace,
                                                   PreparedStatement& statement,
                                                   std::vector<std::optional<Type>> types) {
  const auto& insert = std::get<Insert>(statement.body);
  WEIR_LET(plan, plan_of(workspace, statement, {}));
  const std::span<const TargetColumn> given = plan->write.given();
  const auto settle = [&](size_t parameter, std::optional<Type> cast, size_t place) {
    if (types[parameter] || place >= given.size()) return;
    types[parameter] = cast.value_or(client_type(given[place].type));
  };
  for (size_t index = 0; index < insert.cells.size(); ++index) {
    const Cell& cell = insert.cells[index];
    if (cell.kind == Cell::Kind::parameter) settle(cell.index, cell.cast, index % given.size());
  }
  if (insert.query) {
    for (const auto [place, index] : selected_parameters(*insert.query)) settle(index, {}, place);
  }
  if (std::ranges::contains(types, std::optional<Type>())) {
    WEIR_LET(runner, workspace.borrow_reader());
    for (const Query& query : insert.expressions) WEIR_TRY(infer_from(*runner, query, types));
    if (insert.subqueries) WEIR_TRY(infer_from(*runner, *insert.subqueries, types));
    if (insert.query) WEIR_TRY(statement.located(infer_from(*runner, *insert.query, types)));
    if (insert.returning) {
      WEIR_LET(rows, no_returned_rows(*runner, plan->write, *insert.returning));
      runner->substitute(rows);
      WEIR_TRY(statement.located(infer_from(*runner, *insert.returning, types)));
    }
  }
  std::vector<Type> settled(types.size());
  std::ranges::transform(types, settled.begin(),
                         [](auto type) { return type.value_or(Type::text); });
  return settled;
}

Outcome<std::vector<Column>> describe_insert(Workspace& workspace, PreparedStatement& statement) {
  const auto& insert = std::get<Insert>(statement.body);
  std::optional<size_t> width;
  if (insert.query) {
    WEIR_LET(selected, QueryCursor::describe(workspace, statement, *insert.query));
    width = selected.size();
  }
  WEIR_LET(plan, plan_of(workspace, statement, width));
  if (!insert.returning) return {};
  WEIR_LET(runner, workspace.borrow());
  WEIR_LET(rows, no_returned_rows(*runner, plan->write, *insert.returning));
  return QueryCursor::describe(workspace, statement, *insert.returning, rows);
}

Outcome<Completion> run_insert(Workspace& workspace, const StatementHandle& statement,
                               std::span<const Argument> arguments) {
  const size_t notice_count = workspace.notice_count();
  for (bool is_in_turn = false;; is_in_turn = true) {
    WEIR_LET(completion, Insertion(workspace, statement, arguments).run());
    if (!commits_itself(workspace)) return std::move(completion);
    const Outcome<void> committed = workspace.commit();
    if (committed) return std::move(completion);
    if (is_in_turn || committed.error().condition != Condition::serialization_failure)
      return std::unexpected(committed.error());
    workspace.forget_notices(notice_count);
    workspace.expect_end(true);
    WEIR_TRY(workspace.tables().join_in_turn());
  }
}

}  // namespace weir::sql
