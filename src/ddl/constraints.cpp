#include "ddl/expressions.hpp"
#include "ddl/table_editor.hpp"
#include "row_writes/storage.hpp"

namespace weir::ddl {
namespace {

constexpr size_t max_index_parts = 32;
constexpr size_t max_indexes = 200;
constexpr size_t max_constraints = 4000;

void check_room(const Table& table, size_t count, size_t most, std::string_view things) {
  if (count < most) return;
  reject(Condition::program_limit_exceeded, R"(table "{}" can have at most {} {})", table.name,
         most, things);
}

void check_part_count(size_t count, std::string_view whole) {
  if (count <= max_index_parts) return;
  reject_as(codes::too_many_columns,
            fmt::format("cannot use more than {} columns in {}", max_index_parts, whole));
}

/// A name that is there twice gets a number.
std::vector<std::string> part_names(const IndexSyntax& syntax) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& stem) {
    std::string name = stem;
    for (int number = 1; std::ranges::contains(names, name); ++number)
      name = stem + std::to_string(number);
    names.push_back(std::move(name));
  };
  for (const IndexSyntax::Part& part : syntax.parts)
    add(part.column.empty() ? name_of_expression(part.expression) : part.column);
  for (const std::string& column : syntax.included) add(column);
  return names;
}

void check_distinct(const IndexSyntax& syntax, std::string_view constraint) {
  std::set<std::string_view> seen;
  for (const IndexSyntax::Part& part : syntax.parts) {
    if (seen.insert(part.column).second) continue;
    reject(Condition::duplicate_column, R"(column "{}" appears twice in {} constraint)",
           part.column, constraint);
  }
}

/// Each partition can only keep its own rows apart.
void check_has_partition_key(const Table& table, const Index& index) {
  for (const size_t column : table.partition_key) {
    if (std::ranges::contains(index.parts, std::optional(column), &Index::Part::column)) continue;
    sql::raise(sql::Failure{
        .condition = Condition::feature_not_supported,
        .message = "unique constraint on partitioned table must include all partitioning columns",
        .detail = fmt::format(
            R"("{}" on table "{}" lacks column "{}" which is part of the partition key.)",
            index.name, table.name, table.columns[column].name)});
  }
}

bool can_refer(const rows::Type& child, const rows::Type& parent) {
  using enum duckdb::LogicalTypeId;
  const auto is_moment = [](const duckdb::LogicalType& type) {
    return type.id() == DATE || type.id() == TIMESTAMP;
  };
  const duckdb::LogicalType& from = child.logical;
  const duckdb::LogicalType& to = parent.logical;
  return from == to || (from.IsIntegral() && to.IsNumeric()) ||
         (from.id() == DECIMAL && to.id() == DECIMAL) || (from.IsFloating() && to.IsFloating()) ||
         (is_moment(from) && is_moment(to));
}

std::vector<size_t> places_in_key(const TableEditor& table, std::span<const std::string> names) {
  check_part_count(names.size(), "a foreign key");
  std::vector<size_t> places;
  for (const std::string& name : names) {
    const std::optional<size_t> place = table.find_column(name);
    if (!place) {
      reject(Condition::undefined_column,
             R"(column "{}" referenced in foreign key constraint does not exist)", name);
    }
    places.push_back(*place);
  }
  return places;
}

std::vector<size_t> referenced_places(const TableEditor& parent,
                                      std::span<const std::string> names) {
  std::vector<size_t> places = places_in_key(parent, names);
  if (names.empty() && parent.table.has_hidden_key) {
    reject(Condition::undefined_object, R"(there is no primary key for referenced table "{}")",
           parent.table.name);
  }
  if (names.empty()) {
    for (const Index::Part& part : parent.table.indexes.front().parts)
      places.push_back(*part.column);
  }
  if (std::ranges::any_of(parent.table.indexes,
                          [&](const Index& one) { return backs(one, places); }))
    return places;
  reject(Condition::invalid_foreign_key,
         R"(there is no unique constraint matching given keys for referenced table "{}")",
         parent.table.name);
}

void check_actions(const Table& table, const tables::ForeignKey& key) {
  using enum tables::ForeignKey::Action;
  const bool writes = key.on_update >= cascade || key.on_delete >= set_null;
  for (const size_t column : key.columns) {
    if (!writes || table.columns[column].generation != Column::Generation::stored) continue;
    reject(Condition::syntax_error,
           "invalid action for foreign key constraint containing generated column");
  }
}

}  // namespace

bool backs(const Index& index, std::span<const size_t> columns) {
  return index.is_unique && index.predicate.empty() &&
         std::ranges::is_permutation(index.parts, columns, {}, &Index::Part::column,
                                     [](size_t column) { return std::optional(column); });
}

bool TableEditor::has_constraint(const std::string& name) const {
  return std::ranges::contains(table.checks, name, &tables::Check::name) ||
         std::ranges::contains(table.foreign_keys, name, &tables::ForeignKey::name) ||
         std::ranges::any_of(table.indexes, [&](const Index& index) {
           return index.is_constraint && index.name == name;
         });
}

std::string TableEditor::constraint_name(std::string given, std::span<const std::string> columns,
                                         std::string_view label) const {
  check_room(table, table.checks.size() + table.foreign_keys.size(), max_constraints,
             "constraints");
  if (given.empty())
    return choose_name(table.name, columns, label,
                       [&](const auto& name) { return has_constraint(name); });
  if (!has_constraint(given)) return given;
  reject(Condition::duplicate_object, R"(constraint "{}" for relation "{}" already exists)", given,
         table.name);
}

Index TableEditor::make_index(const IndexSyntax& syntax, std::string name, std::string_view label) {
  check_part_count(syntax.parts.size() + syntax.included.size(), "an index");
  check_room(table, table.indexes.size(), max_indexes, "indexes");
  const ObjectId id = editor_.new_id();
  Index index{.id = id,
              .space = table.is_view ? state::derived_space(id, 0) : id,
              .is_unique = syntax.is_unique,
              .are_nulls_distinct = syntax.are_nulls_distinct,
              .is_constraint = label != "idx"};
  for (const IndexSyntax::Part& part : syntax.parts) {
    Index::Part& made = index.parts.emplace_back(Index::Part{.is_descending = part.is_descending});
    made.column =
        part.column.empty() ? find_column(sql::to_lower(part.expression)) : place_of(part.column);
    if (!made.column) made.expression = settle(editor_, table, part.expression, Use::index_part);
  }
  // Every entry leads to its whole row, so these need only exist.
  for (const std::string& column : syntax.included) std::ignore = place_of(column);
  if (!syntax.predicate.empty())
    index.predicate = settle(editor_, table, syntax.predicate, Use::index_predicate);
  if (name.empty()) {
    name =
        choose_name(table.name, label == "pkey" ? std::vector<std::string>() : part_names(syntax),
                    label, [&](const std::string& one) {
                      return editor_.find({table.schema, one}) || has_constraint(one);
                    });
  }
  editor_.check_free({table.schema, name});
  index.name = index.is_constraint ? constraint_name(std::move(name), {}, label) : std::move(name);
  if (index.is_unique) check_has_partition_key(table, index);
  return index;
}

void TableEditor::add_index(const IndexSyntax& syntax, std::string name, bool is_constraint) {
  if (is_constraint) check_distinct(syntax, "unique");
  table.indexes.push_back(make_index(syntax, std::move(name), is_constraint ? "key" : "idx"));
  const TableHandle saved = save();
  if (may_have_rows_)
    row_writes::Storage(editor_.machine(), saved).build_index(table.indexes.size() - 1);
}

void TableEditor::add_primary_key(const IndexSyntax& syntax, std::string name) {
  if (!table.has_hidden_key) {
    reject(Condition::invalid_table_definition,
           R"(multiple primary keys for table "{}" are not allowed)", table.name);
  }
  check_distinct(syntax, "primary key");
  const auto former = std::make_shared<const Table>(table);
  table.indexes.front() = make_index(syntax, std::move(name), "pkey");
  for (const Index::Part& part : table.indexes.front().parts)
    table.columns[*part.column].is_not_null = true;
  table.columns.pop_back();
  table.has_hidden_key = false;
  refill(former);
}

void TableEditor::add_check(const Constraint& constraint) {
  std::string expression = settle(editor_, table, constraint.expression, Use::check);
  std::vector<std::string> columns;
  if (const std::vector<size_t> read = columns_read(table, expression); read.size() == 1)
    columns.push_back(table.columns[read.front()].name);
  table.checks.push_back(
      {constraint_name(constraint.name, columns, "check"), std::move(expression)});
  const TableHandle saved = save();
  if (may_have_rows_) row_writes::Storage(editor_.machine(), saved).check_rows();
}

void TableEditor::add_foreign_key(const Constraint& constraint) {
  const TableEditor parent(editor_, editor_.table(constraint.parent)->id);
  tables::ForeignKey key{constraint_name(constraint.name, constraint.columns, "fkey"),
                         places_in_key(*this, constraint.columns),
                         parent.table.id,
                         referenced_places(parent, constraint.parent_columns),
                         constraint.on_delete,
                         constraint.on_update};
  if (key.columns.size() != key.parent_columns.size()) {
    reject(Condition::invalid_foreign_key,
           "number of referencing and referenced columns for foreign key disagree");
  }
  check_actions(table, key);
  table.foreign_keys.push_back(std::move(key));
  editor_.touch(parent.table.name);
  save();
  check_foreign_key(table.foreign_keys.size() - 1);
}

void TableEditor::check_foreign_key(size_t foreign_key) {
  const DefinitionsHandle all = editor_.definitions();
  const tables::ForeignKey& key = table.foreign_keys[foreign_key];
  for (size_t part = 0; part < key.columns.size(); ++part) {
    const Column& here = table.columns[key.columns[part]];
    const Column& there = all->tables.at(key.parent)->columns[key.parent_columns[part]];
    if (can_refer(here.type, there.type)) continue;
    sql::raise(sql::Failure{
        .condition = Condition::datatype_mismatch,
        .message = fmt::format(R"(foreign key constraint "{}" cannot be implemented)", key.name),
        .detail = fmt::format(R"(Key columns "{}" and "{}" are of incompatible types: {} and {}.)",
                              here.name, there.name, here.type.name, there.type.name)});
  }
  if (may_have_rows_)
    row_writes::Storage(editor_.machine(), all->tables.at(table.id)).check_foreign_key(foreign_key);
}

void TableEditor::add_constraint(const Constraint& constraint) {
  switch (constraint.kind) {
    case Constraint::Kind::check:
      return add_check(constraint);
    case Constraint::Kind::primary_key:
      return add_primary_key(constraint.index, constraint.name);
    case Constraint::Kind::unique:
      return add_index(constraint.index, constraint.name, true);
    case Constraint::Kind::foreign_key:
      return add_foreign_key(constraint);
  }
}

}  // namespace weir::ddl
