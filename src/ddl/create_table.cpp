#include "ddl/actions.hpp"
#include "ddl/claims.hpp"
#include "ddl/sequences.hpp"
#include "ddl/table_editor.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/storage.hpp"

namespace weir::ddl {
namespace {

/// A table's elements, with what LIKE stands for written out.
struct Elements {
  std::vector<ColumnSyntax> columns;
  std::vector<Constraint> constraints;
  std::vector<IndexSyntax> indexes;
  std::map<std::string, std::string> comments;
};

IndexSyntax syntax_of(const Table& table, const Index& index) {
  IndexSyntax syntax{.is_unique = index.is_unique,
                     .are_nulls_distinct = index.are_nulls_distinct,
                     .predicate = index.predicate};
  for (const Index::Part& part : index.parts) {
    syntax.parts.push_back(
        {part.column ? table.columns[*part.column].name : "", part.expression, part.is_descending});
  }
  return syntax;
}

ColumnSyntax syntax_of(const Editor& editor, const row_plans::Relation& source,
                       const Column& column, unsigned parts) {
  ColumnSyntax syntax{column.name, column.type.name, column.is_not_null};
  const unsigned part = is_identity(column)                               ? Like::identity
                        : column.generation == Column::Generation::stored ? Like::generated
                                                                          : Like::defaults;
  if ((parts & part) == 0) return syntax;
  syntax.generation = column.generation;
  if (part != Like::identity) {
    syntax.expression = column.default_expression;
    return syntax;
  }
  const SequenceHandle sequence = identity_sequence(*editor.definitions(), *source.table, column);
  syntax.identity = {.increment = sequence->increment,
                     .least = sequence->least,
                     .greatest = sequence->greatest,
                     .start = sequence->start,
                     .cycles = sequence->cycles};
  return syntax;
}

void add_like(Editor& editor, const Like& like, Elements& elements) {
  const row_plans::Relation source = row_plans::find_relation(editor.machine(), like.source.schema,
                                                              like.source.name, row_plans::Scope());
  for (const Column& column : std::span(source.columns).first(source.visible_count)) {
    elements.columns.push_back(syntax_of(editor, source, column, like.parts));
    if ((like.parts & Like::comments) != 0) elements.comments[column.name] = column.comment;
  }
  if (!source.table) return;
  const Table& table = *source.table;
  for (const tables::Check& check : table.checks) {
    if ((like.parts & Like::constraints) != 0)
      elements.constraints.push_back({Constraint::Kind::check, check.name, check.expression});
  }
  for (const Index& index : table.indexes) {
    if ((like.parts & Like::indexes) == 0 || index.name.empty()) continue;
    const auto kind =
        &index == table.indexes.data() ? Constraint::Kind::primary_key : Constraint::Kind::unique;
    if (index.is_constraint) {
      elements.constraints.push_back({.kind = kind, .index = syntax_of(table, index)});
    } else {
      elements.indexes.push_back(syntax_of(table, index));
    }
  }
}

/// In the order in which they can be made. One that repeats a key is left out, but for its name.
std::vector<Constraint> in_order(std::vector<Constraint> constraints) {
  std::ranges::stable_sort(constraints, {}, &Constraint::kind);
  std::vector<Constraint> kept;
  for (Constraint& constraint : constraints) {
    const auto is_same_key = [&](const Constraint& earlier) {
      return constraint.kind == Constraint::Kind::unique &&
             earlier.index.are_nulls_distinct == constraint.index.are_nulls_distinct &&
             std::ranges::equal(earlier.index.parts, constraint.index.parts, {},
                                &IndexSyntax::Part::column, &IndexSyntax::Part::column);
    };
    const auto same = std::ranges::find_if(kept, is_same_key);
    if (same == kept.end()) {
      kept.push_back(std::move(constraint));
    } else if (same->name.empty()) {
      same->name = constraint.name;
    }
  }
  return kept;
}

void set_partition_key(TableEditor& made, std::span<const std::string> columns) {
  for (const std::string& name : columns) {
    const size_t place = made.place_of(name);
    const Column& column = made.table.columns[place];
    if (column.generation == Column::Generation::stored)
      reject(Condition::invalid_object_definition, "cannot use generated column in partition key");
    if (!std::ranges::contains(made.table.partition_key, place))
      made.table.partition_key.push_back(place);
  }
}

void define_elements(const CreateTable& statement, Editor& editor, TableEditor& made) {
  Elements elements{.constraints = statement.constraints};
  for (const auto& element : statement.elements) {
    const size_t first = elements.columns.size();
    if (const Like* like = std::get_if<Like>(&element)) {
      add_like(editor, *like, elements);
    } else {
      elements.columns.push_back(std::get<ColumnSyntax>(element));
    }
    for (const ColumnSyntax& column : std::span(elements.columns).subspan(first))
      made.declare_column(column);
  }
  if (elements.columns.empty()) reject_unsupported("a table without columns");
  for (const auto& [column, comment] : elements.comments)
    made.table.columns[made.place_of(column)].comment = comment;
  set_partition_key(made, statement.partition_key);
  for (const ColumnSyntax& column : elements.columns) made.give_default(column);
  editor.check_free({made.table.schema, made.table.name});
  made.save();
  for (const Constraint& constraint : in_order(std::move(elements.constraints)))
    made.add_constraint(constraint);
  for (const IndexSyntax& index : elements.indexes) made.add_index(index, {});
}

/// The query's rows, one after another. It is read before the table exists, whose name it may use.
rows::Row read_rows(Editor& editor, row_plans::Statement& query, const Table& table) {
  rows::Row cells(query.columns.size());
  std::vector<rows::ExpressionPointer> values;
  values.reserve(cells.size());
  for (size_t place = 0; place < cells.size(); ++place) {
    values.push_back(rows::assign(editor.machine().context(), rows::read_cell(&cells[place]),
                                  query.columns[place].type, table.columns[place].type,
                                  rows::Assignment::column));
  }
  const size_t max_bytes = editor.streams().memory().capacity_bytes() / 8;
  size_t size_bytes = 0;
  rows::Row all;
  query.run([&](rows::RowView row) {
    std::ranges::copy(row, cells.begin());
    for (const rows::ExpressionPointer& value : values)
      size_bytes += sizeof(rows::Datum) + rows::heap_bytes(all.emplace_back(value->evaluate()));
    if (size_bytes <= max_bytes) return true;
    sql::raise(sql::Failure{Condition::out_of_memory,
                            fmt::format("the query's rows take over {} bytes", max_bytes),
                            "Fill the table in several transactions, or raise --memory."});
  });
  return all;
}

void define_from_query(const CreateTable& statement, Editor& editor, TableEditor& made) {
  row_plans::Scope scope;
  row_plans::StatementPointer query = without_position(
      [&] { return row_plans::compile_query(editor.machine(), statement.query, scope); });
  const size_t width = query->columns.size();
  if (statement.column_names.size() > width)
    reject(Condition::syntax_error, "too many column names were specified");
  for (size_t place = 0; place < width; ++place) {
    const rows::Field& field = query->columns[place];
    const bool is_untyped = field.type.logical.id() == duckdb::LogicalTypeId::SQLNULL ||
                            (place < query->is_literal.size() && query->is_literal[place]);
    made.declare_column(
        {place < statement.column_names.size() ? statement.column_names[place] : field.name,
         is_untyped ? "text" : field.type.name});
  }
  set_partition_key(made, statement.partition_key);
  rows::Row all;
  if (statement.has_data)
    all = without_position([&] { return read_rows(editor, *query, made.table); });
  query.reset();
  row_writes::Storage storage(editor.machine(), made.save());
  for (auto next = all.begin(); next != all.end(); next += width) {
    rows::Row row(next, next + width);
    row.emplace_back();
    storage.insert(row);
    editor.transaction().poll();
  }
  editor.tag =
      statement.has_data ? fmt::format("SELECT {}", all.size() / width) : "CREATE TABLE AS";
}

}  // namespace

void carry_out(const CreateTable& statement, Editor& editor) {
  if (!statement.query.empty()) editor.tag = "CREATE TABLE AS";
  const Name name = editor.place(statement.name);
  if (!editor.check_free(name, statement.if_not_exists)) return;
  TableEditor made(editor, name);
  (statement.query.empty() ? define_elements : define_from_query)(statement, editor, made);
  claim_name(editor, made.table);
  if (statement.publishes) made.publish();
}

void carry_out(const CreateIndex& statement, Editor& editor) {
  const std::optional<Relation> found = editor.find(statement.table);
  const bool is_window = found && found->kind == ObjectKind::window;
  const bool is_view = found && found->kind == ObjectKind::view;
  if ((is_window || is_view) && statement.index.is_unique)
    reject_unsupported(is_view ? "a unique index on a materialized view"
                               : "a unique index on a window");
  // The index must have the very rows that the view goes on from.
  if (is_view) editor.transaction().draft().read_derived_at(std::nullopt);
  TableEditor edited(editor,
                     (is_window || is_view ? found->table : editor.table(statement.table))->id);
  if (statement.name.empty() ||
      editor.check_free({edited.table.schema, statement.name}, statement.if_not_exists))
    edited.add_index(statement.index, statement.name);
}

}  // namespace weir::ddl
