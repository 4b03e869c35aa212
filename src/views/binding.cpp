#include "views/binding.hpp"

#include <fmt/format.h>

#include <duckdb/planner/operator/logical_get.hpp>

#include <duckdb/execution/expression_executor.hpp>
#include "dialect/bound_amendments.hpp"
#include "dialect/lexer.hpp"
#include "dialect/query.hpp"
#include "row_plans/binding.hpp"
#include "row_plans/delegation.hpp"
#include "row_plans/outline.hpp"
#include "sql_streams/keyed_table.hpp"
#include "sql_streams/scan_plan.hpp"
#include "view_plans/flow.hpp"

namespace weir::views {
namespace {

using sql::Condition;

constexpr size_t max_inputs = 64;
constexpr size_t max_view_columns = 1600;

/// A view's query, bound within a processor's open transaction.
class BoundView {
 public:
  BoundView(reactions::Processor& processor, const View& view, bool is_pinned)
      : query_(sql::or_raise(sql::Query::parse(view.query))) {
    if (query_.tree->type != duckdb::StatementType::SELECT_STATEMENT)
      sql::raise(sql::refuse(Condition::syntax_error, "a view must be a query"));
    if (query_.parameter_count > 0)
      sql::raise(sql::refuse(Condition::undefined_parameter, "a view cannot have parameters"));
    scope.search_path = &view.search_path;
    scope.pinned = is_pinned ? &view : nullptr;
    processor.refresh();
    bound_ = std::make_unique<row_plans::BoundQuery>(processor.machine(), query_.tree->Copy(),
                                                     query_.text, scope);
  }

  [[nodiscard]] row_plans::BoundQuery& get() const { return *bound_; }

  row_plans::Scope scope;

 private:
  const sql::Query query_;
  std::unique_ptr<row_plans::BoundQuery> bound_;
};

/// Only a type's name is stored. One that has no stored form, such as an ENUM, becomes text.
rows::Type storable(const rows::Type& type) {
  return rows::Type::parse(type.name).value_or(rows::Type::of(duckdb::LogicalType::VARCHAR));
}

std::optional<tables::RelationId> relation_read(const duckdb::LogicalGet& scan) {
  if (const auto* table = sql_streams::KeyedTable::scanned_by(scan.bind_data.get()))
    return table->table()->relation();
  const auto* plan = dynamic_cast<const sql_streams::ScanPlan*>(scan.bind_data.get());
  if (plan == nullptr) return std::nullopt;
  return tables::RelationId{true, plan->table.source().stream->id.value};
}

View::Input pin_table(const tables::Table& table) {
  View::Input input{table.relation(), table.schema, table.name};
  for (const tables::Column& column : std::span(table.columns).first(table.visible_count()))
    input.columns.push_back({{column.name, column.type}});
  if (table.has_hidden_key) return input;
  for (const tables::Index::Part& part : table.indexes.front().parts)
    input.key.push_back(table.columns[part.column.value()].name);
  return input;
}

View::Input pin_stream(const sql_streams::StreamTable& table) {
  const sql_streams::TableShape& shape = table.shape();
  View::Input input{{true, table.source().stream->id.value}, table.schema.name, table.name};
  for (const sql_streams::StreamColumn& column : shape.columns)
    input.columns.push_back({{column.name, storable(rows::Type::of(column.type))}, column.key});
  if (std::ranges::all_of(shape.spellings, [](const auto& one) { return one.key == one.name; }))
    return input;
  for (const auto& [key, name, is_struct] : shape.spellings)
    input.spellings.push_back({key, name, is_struct});
  return input;
}

void find_inputs(const duckdb::LogicalOperator& step, View& view) {
  for (const auto& child : step.children) find_inputs(*child, view);
  const auto* scan = dynamic_cast<const duckdb::LogicalGet*>(&step);
  const std::optional<tables::RelationId> relation =
      scan != nullptr ? relation_read(*scan) : std::nullopt;
  if (!relation) return;
  const auto* table = sql_streams::KeyedTable::scanned_by(scan->bind_data.get());
  if (table != nullptr && table->table()->window && !view.is_scheduled())
    view_plans::refuse_construct(fmt::format(R"(a query of window "{}")", table->name),
                                 "Read its stream with hop or tumble.");
  auto input = std::ranges::find(view.inputs, *relation, &View::Input::relation);
  if (input == view.inputs.end()) {
    input = view.inputs.insert(
        input, table != nullptr ? pin_table(*table->table())
                                : pin_stream(scan->bind_data->Cast<sql_streams::ScanPlan>().table));
  }
  for (const duckdb::ColumnIndex& column : scan->GetColumnIds()) {
    if (column.GetPrimaryIndex() < input->columns.size())
      input->columns[column.GetPrimaryIndex()].is_used = true;
  }
}

void name_columns(View& view, const row_plans::Outline& outline,
                  std::span<const std::string> names) {
  if (names.size() > outline.columns.size())
    sql::raise(sql::refuse(Condition::syntax_error, "too many column names were specified"));
  if (outline.columns.size() > max_view_columns)
    sql::raise(sql::refuse(Condition::program_limit_exceeded, "a view can have at most {} columns",
                           max_view_columns));
  std::set<std::string> taken{"_row"};
  for (const rows::Field& field : outline.columns) {
    const size_t place = view.columns.size();
    const std::string& name = place < names.size() ? names[place] : field.name;
    if (!taken.insert(sql::to_lower(name)).second)
      sql::raise(sql::refuse(Condition::duplicate_column, R"(column "{}" specified more than once)",
                             name));
    view.result_names.push_back(field.name);
    view.columns.push_back({name, outline.is_literal[place]
                                      ? rows::Type::of(duckdb::LogicalType::VARCHAR)
                                      : storable(field.type)});
  }
}

/// One that is not of its type would make every row fail.
void check_literal(duckdb::ClientContext& context, sql::BoundSlot& cast) {
  if (cast->Cast<duckdb::BoundCastExpression>().child->type ==
      duckdb::ExpressionType::VALUE_CONSTANT)
    std::ignore = duckdb::ExpressionExecutor::EvaluateScalar(context, *cast, true);
}

/// The name of a stream's column or system column that a config spells so, or empty.
std::string column_for_config(const View::Input& input, const std::string& spelled) {
  auto found = std::ranges::find(input.columns, spelled, &View::Input::Column::key);
  if (found == input.columns.end())
    found = std::ranges::find(input.columns, sql::to_lower(spelled),
                              [](const auto& one) { return sql::to_lower(one.name); });
  if (found != input.columns.end()) return found->name;
  return std::ranges::contains(sql_streams::system_column_names, spelled) ? spelled : "";
}

duckdb::LogicalType watermark_type(const View::Input& input) {
  const std::string& name = input.watermark.value().column;
  if (name == "_timestamp") return sql_streams::type_of(sql_streams::SystemColumn::timestamp);
  const View::Input::Column* const column = input.find(name);
  return column != nullptr ? column->type.logical : duckdb::LogicalType();
}

view_plans::Source source_of(const View::Input& input) {
  const View::Rules& rules = input.rules;
  view_plans::Source source{
      .name = input.name, .keeps_latest = rules.compacts || rules.is_change_feed, .key = input.key};
  source.is_append_only = input.relation.is_stream && !source.keeps_latest;
  if (!rules.dedupe_column.empty()) source.dedupe_window_ms = rules.dedupe_window_ms;
  if (rules.compacts && source.dedupe_window_ms)
    view_plans::refuse_construct(
        fmt::format(R"(a query of "{}", which has both compact and dedupe,)", input.name));
  source.rules = rules.dedupe_column;
  if (input.watermark && source.is_append_only) {
    source.watermark_column = input.watermark->column;
    source.watermark_type = watermark_type(input);
  }
  return source;
}

/// Just the view's tables, each as it was.
tables::DefinitionsHandle pinned_definitions(const View& view) {
  auto definitions = std::make_shared<tables::Definitions>();
  for (const View::Input& input : view.inputs) {
    if (input.relation.is_stream) continue;
    auto table = std::make_shared<tables::Table>(
        tables::Named{ObjectId(input.relation.value), input.schema, input.name});
    for (const View::Input::Column& column : input.columns)
      table->columns.push_back({{column.name, column.type}});
    if (!input.key.empty()) table->indexes.emplace_back();
    for (const std::string& name : input.key)
      table->indexes.front().parts.push_back(
          {static_cast<size_t>(input.find(name) - input.columns.data())});
    definitions->tables[table->id] = table;
  }
  return definitions;
}

}  // namespace

View::Rules rules_of(const streams::Stream& stream) {
  const catalog::StreamConfig& config = stream.config;
  return {config.compacts, sql_streams::is_change_feed(stream), config.dedupe_column,
          config.dedupe_column.empty() ? 0 : config.dedupe_window.count()};
}

void follow_configs(const Workshop& workshop, const Caller& caller, View& view) {
  for (View::Input& input : view.inputs) {
    if (!input.relation.is_stream || view.is_scheduled()) continue;
    const streams::StreamHandle stream =
        workshop.database.streams().find(caller, StreamId(input.relation.value));
    if (!stream)
      sql::raise(
          sql::refuse(Condition::undefined_table, R"(stream "{}" has been dropped)", input.name));
    const catalog::StreamConfig& config = stream->config;
    input.rules = rules_of(*stream);
    if (!config.dedupe_column.empty() && column_for_config(input, config.dedupe_column).empty()) {
      sql::raise(sql::refuse(Condition::undefined_column,
                             R"(stream "{}" has no column "{}" to dedupe by)", stream->name,
                             config.dedupe_column));
    }
    input.watermark.reset();
    if (config.watermark_column.empty()) continue;
    constexpr catalog::Milliseconds longest = std::chrono::days(365'000);
    input.watermark = {column_for_config(input, config.watermark_column),
                       std::min(config.watermark_delay, longest),
                       std::min(config.watermark_idle_time, longest)};
    const duckdb::LogicalType type = watermark_type(input);
    if (type == duckdb::LogicalType::TIMESTAMP || type == duckdb::LogicalType::TIMESTAMP_TZ)
      continue;
    sql::raise(sql::refuse(Condition::datatype_mismatch,
                           R"(stream "{}" has no timestamp column "{}" for its watermark)",
                           stream->name, config.watermark_column));
  }
}

std::string dedupe_column_of(const View::Input& input) {
  return column_for_config(input, input.rules.dedupe_column);
}

void discover(const Workshop& workshop, const Caller& caller, View& view,
              std::span<const std::string> column_names) {
  const auto processor = make_processor(workshop, caller, view.time_zone);
  processor->transaction().begin(workshop.database.store().snapshot(), std::nullopt, true);
  const BoundView query(*processor, view, false);
  const row_plans::Outline outline = row_plans::outline_of(query.get().bound);
  if (!outline.footprint.calls.empty() && !view.is_scheduled())
    view_plans::refuse_construct(
        fmt::format("a call of {}()", outline.footprint.calls.front().routine->name));
  sql::amend_all(processor->machine().context(), *query.get().bound.plan,
                 duckdb::ExpressionClass::BOUND_CAST, check_literal);
  name_columns(view, outline, column_names);
  find_inputs(*query.get().bound.plan, view);
  if (view.inputs.size() > max_inputs)
    sql::raise(sql::refuse(Condition::program_limit_exceeded,
                           "a view can read at most {} tables and streams", max_inputs));
  const std::set<std::string>& named =
      sql_streams::Statement::current(processor->machine().context())->views_named;
  view.plain_views.assign(named.begin(), named.end());
}

std::shared_ptr<const Planned> plan_view(const Workshop& workshop, const Caller& caller,
                                         const View& view, bool is_literal) {
  auto planned = std::make_shared<Planned>(make_processor(workshop, caller, view.time_zone));
  reactions::Processor& processor = *planned->processor;
  processor.transaction().begin(workshop.database.store().snapshot(), std::nullopt, true);
  processor.transaction().redefine(pinned_definitions(view));
  {
    const BoundView query(processor, view, true);
    view_plans::Request request{.context = processor.machine().context(),
                                .binder = *query.get().binder,
                                .columns = view.columns,
                                .emits_on_close = view.emits_on_close,
                                .is_literal = is_literal};
    for (const View::Input& input : view.inputs) request.sources.push_back(source_of(input));
    request.source_of = [&](const duckdb::LogicalGet& scan) -> std::optional<size_t> {
      const std::optional<tables::RelationId> relation =
          scan.function.name == "history" ? std::nullopt : relation_read(scan);
      return relation.transform(
          [&](tables::RelationId id) -> size_t { return view.input(id) - view.inputs.data(); });
    };
    planned->plan = view_plans::make_plan(request, query.get().bound);
  }
  processor.transaction().rollback();
  return planned;
}

void run_query(const Workshop& workshop, const Caller& caller, const View& view,
               const commits::View& base, const state::Snapshot& derived,
               const CheckCancel& check_cancel, const std::function<void(rows::RowView)>& take) {
  const auto processor = make_processor(workshop, caller, view.time_zone);
  tables::Transaction& transaction = processor->transaction();
  transaction.surroundings.check_cancel = check_cancel;
  transaction.begin(base.snapshot, base.cut, true);
  transaction.draft().read_derived_at(derived);
  const BoundView query(*processor, view, false);
  const row_plans::StatementPointer statement =
      row_plans::delegate(processor->machine(), query.get(), query.scope);
  statement->columns = row_plans::outline_of(query.get().bound).columns;
  // `*` may have come to stand for more.
  const auto& names = query.get().bound.names;
  std::vector<size_t> places;
  for (const std::string& name : view.result_names) {
    const size_t place = std::ranges::equal(names, view.result_names)
                             ? places.size()
                             : std::ranges::find(names, name) - names.begin();
    if (place == names.size())
      sql::raise(sql::refuse(Condition::undefined_column,
                             R"(column "{}" is no longer in the query's result)", name));
    statement->columns[place].type = view.columns[places.size()].type;
    places.push_back(place);
  }
  rows::Row row(places.size());
  statement->run([&](rows::RowView given) {
    for (size_t column = 0; column < row.size(); ++column) row[column] = given[places[column]];
    take(row);
    return true;
  });
}

}  // namespace weir::views
