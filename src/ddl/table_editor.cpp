#include "ddl/table_editor.hpp"

#include "ddl/claims.hpp"
#include "ddl/expressions.hpp"
#include "ddl/sequences.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/storage.hpp"
#include "tables/reader.hpp"

namespace weir::ddl {
namespace {

constexpr size_t max_columns = 1600;
constexpr const char* hidden_key_name = "_row";

std::optional<std::string_view> serial_type(std::string_view written) {
  constexpr std::pair<std::string_view, std::string_view> types[] = {
      {"smallserial", "smallint"}, {"serial2", "smallint"}, {"serial", "integer"},
      {"serial4", "integer"},      {"bigserial", "bigint"}, {"serial8", "bigint"}};
  for (const auto& [serial, type] : types) {
    if (sql::equal_ignoring_case(written, serial)) return type;
  }
  return std::nullopt;
}

}  // namespace

TableEditor::TableEditor(Editor& editor, const Name& placed)
    : editor_(editor), may_have_rows_(false) {
  table.id = editor.new_id();
  table.schema = placed.schema;
  table.name = placed.name;
  table.lane = tables::Database::lane_of(placed.schema);
  table.indexes.emplace_back();
  remove_primary_key();
}

std::optional<size_t> TableEditor::find_column(const std::string& name) const {
  const size_t place =
      std::ranges::find(table.columns, name, &Column::name) - table.columns.begin();
  return place < table.visible_count() ? std::optional(place) : std::nullopt;
}

size_t TableEditor::place_of(const std::string& column) const {
  if (const std::optional<size_t> place = find_column(column)) return *place;
  reject(Condition::undefined_column, R"(column "{}" of relation "{}" does not exist)", column,
         table.name);
}

void TableEditor::check_column_name(const std::string& name) const {
  if (!table.window) check_name_length(name);
  if (sql::equal_ignoring_case(name, hidden_key_name)) {
    reject(Condition::duplicate_column, R"(column name "{}" conflicts with a system column name)",
           name);
  }
  for (const Column& column : table.columns) {
    if (column.name == name) {
      reject(Condition::duplicate_column, R"(column "{}" of relation "{}" already exists)", name,
             table.name);
    }
    if (sql::equal_ignoring_case(column.name, name))
      reject_unsupported(fmt::format(R"(having both columns "{}" and "{}")", column.name, name));
  }
}

void TableEditor::append_column(Column column) {
  check_column_name(column.name);
  if (table.visible_count() == max_columns)
    reject_as(codes::too_many_columns,
              fmt::format("tables can have at most {} columns", max_columns));
  table.columns.insert(table.columns.begin() + table.visible_count(), std::move(column));
  if (table.has_hidden_key) table.indexes.front().parts.front().column = table.visible_count();
}

void TableEditor::declare_column(const ColumnSyntax& syntax) {
  const std::optional<std::string_view> serial = serial_type(syntax.type);
  Column column{{syntax.name, type_named(serial.value_or(syntax.type))}};
  column.generation = syntax.generation;
  const bool is_counted = serial || is_identity(column);
  if (is_counted && syntax.is_not_null == false) {
    reject(Condition::syntax_error, R"(conflicting NULL/NOT NULL declarations for column "{}")",
           syntax.name);
  }
  if (serial && (is_identity(column) || !syntax.expression.empty()))
    reject(Condition::syntax_error, R"(multiple default values specified for column "{}")",
           syntax.name);
  column.is_not_null = syntax.is_not_null.value_or(is_counted);
  append_column(std::move(column));
}

void TableEditor::give_default(const ColumnSyntax& syntax) {
  Column& column = table.columns[place_of(syntax.name)];
  if (is_identity(column) || serial_type(syntax.type)) {
    column.default_expression = make_sequence_for(editor_, table, column, syntax.identity);
  } else if (!syntax.expression.empty()) {
    const Use use =
        column.generation == Column::Generation::stored ? Use::generated : Use::default_value;
    column.default_expression = settle(editor_, table, syntax.expression, use, &column);
  }
}

void TableEditor::remove_primary_key() {
  Column key{{hidden_key_name, type_named("bigint")}};
  key.is_not_null = true;
  const ObjectId id = editor_.new_id();
  table.indexes.front() = {
      .id = id, .space = id, .parts = {{table.columns.size()}}, .is_unique = true};
  table.columns.push_back(std::move(key));
  table.has_hidden_key = true;
}

void TableEditor::refill(const TableHandle& former, const std::optional<Computed>& computed) {
  for (Index& index : table.indexes) index.space = editor_.new_id();
  const TableHandle saved = save();
  if (!may_have_rows_) return;
  std::vector<size_t> sources;
  sources.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    sources.push_back(std::ranges::find(former->columns, column.name, &Column::name) -
                      former->columns.begin());
  }
  RowScope scope(*former);
  const std::vector<std::string> path{table.schema, "public"};
  scope.search_path = &path;
  without_position([&] {
    const row_plans::Formula formula =
        computed ? row_plans::compile_formula(editor_.machine(), "(" + computed->expression + ")",
                                              scope, table.columns[computed->column].type,
                                              rows::Assignment::column)
                 : row_plans::Formula();
    row_writes::Storage storage(editor_.machine(), saved);
    storage.hide_from_views();
    rows::Row row(table.columns.size());
    for_each_row(editor_, former, scope.row, [&] {
      for (size_t place = 0; place < row.size(); ++place)
        row[place] = sources[place] < scope.row.size() ? scope.row[sources[place]] : rows::Datum();
      if (computed) row[computed->column] = formula.value->evaluate();
      storage.insert(row);
      return true;
    });
  });
}

void TableEditor::publish() {
  if (table.has_hidden_key) {
    sql::raise(sql::Failure{
        Condition::object_not_in_prerequisite_state,
        fmt::format(R"(table "{}" cannot be published without a primary key)", table.name),
        "The primary key is the key of the stream's records."});
  }
  table.published_as = begin_publishing(editor_, table);
  row_writes::Storage(editor_.machine(), save()).publish_rows();
}

void TableEditor::check_not_published(std::string_view action) const {
  if (!table.published_as) return;
  sql::raise(sql::Failure{
      Condition::feature_not_supported,
      fmt::format(R"(cannot {} table "{}" while it is published)", action, table.name),
      table.is_view ? "Consumers rely on its stream's name and keys. Make another view instead."
                    : "Consumers rely on its stream's name and keys. SET (publish = false) removes "
                      "the stream."});
}

bool for_each_row(Editor& editor, const TableHandle& table, rows::Row& row,
                  const std::function<bool()>& visit) {
  tables::Reader reader(table);
  for (reader.open(editor.transaction().draft()); reader.next(row); editor.transaction().poll()) {
    if (!visit()) return false;
  }
  return true;
}

}  // namespace weir::ddl
