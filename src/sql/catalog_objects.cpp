#include "sql/catalog_objects.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "dialect/pg_types.hpp"
#include "sql/catalog_texts.hpp"

namespace weir::sql {
namespace {

using duckdb::LogicalType;
using duckdb::Value;
using ObjectRows = std::generator<CatalogRow>;

Value cell(Value value) { return value; }
Value cell(bool flag) { return Value::BOOLEAN(flag); }
Value cell(char letter) { return {std::string(1, letter)}; }
Value cell(std::integral auto number) { return Value::BIGINT(static_cast<int64_t>(number)); }
Value cell(std::string_view text) { return {std::string(text)}; }
Value cell(const std::string& text) { return {text}; }

/// Empty text stands for none in a definition.
Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

template <typename Item>
Value list_or_null(const std::vector<Item>& items) {
  duckdb::vector<Value> values;
  for (const Item& item : items) values.push_back(cell(item));
  return items.empty() ? Value() : Value::LIST(std::move(values));
}

template <typename... Cells>
CatalogRow row_of(const Cells&... cells) {
  return {cell(cells)...};
}

template <typename... Cells>
void extend(CatalogRow& row, const Cells&... cells) {
  (row.push_back(cell(cells)), ...);
}

/// PostgreSQL counts columns from 1.
std::vector<size_t> column_numbers(std::vector<size_t> columns) {
  for (size_t& column : columns) ++column;
  return columns;
}

/// As PostgreSQL prints an `int2vector` or an `oidvector`.
std::string spaced(const auto& items, auto number_of) {
  return fmt::to_string(fmt::join(items | std::views::transform(number_of), " "));
}

ObjectRows index_rows(const Relations& relations) {
  for (const NamedRelation& named : relations.all_but_streams()) {
    if (named.index == nullptr) continue;
    const tables::Index& index = *named.index;
    std::vector<std::string> expressions;
    for (const tables::Index::Part& part : index.parts) {
      if (!part.column) expressions.push_back(part.expression);
    }
    co_yield row_of(
        named.oid, oid_of(*named.table), named.schema, named.table->name, named.name,
        index.parts.size(), index.is_unique, !index.are_nulls_distinct,
        &index == named.table->indexes.data(),
        spaced(index.parts, [](const auto& part) { return part.column ? *part.column + 1 : 0; }),
        // Descending, and with it NULLS FIRST.
        spaced(index.parts, [](const auto& part) { return part.is_descending ? 3 : 0; }),
        spaced(index.parts, [](const auto&) { return 0; }),
        text_or_null(fmt::to_string(fmt::join(expressions, ", "))), text_or_null(index.predicate));
  }
}

/// The constraint's own, or for a foreign key the parent's that it refers to.
const tables::Index* index_behind(const Relations& relations, const NamedConstraint& constraint) {
  const tables::ForeignKey* const key = constraint.foreign_key;
  if (key == nullptr) return constraint.index;
  for (const tables::Index& index : relations.definitions().tables.at(key->parent)->indexes) {
    const auto is_referred_to = [&](const tables::Index::Part& part) {
      return part.column && std::ranges::contains(key->parent_columns, *part.column);
    };
    if (index.is_unique && index.predicate.empty() && index.parts.size() == key->columns.size() &&
        std::ranges::all_of(index.parts, is_referred_to)) {
      return &index;
    }
  }
  return nullptr;
}

ObjectRows constraint_rows(const Relations& relations) {
  for (const NamedConstraint& constraint : relations.constraints()) {
    const tables::Table& table = *constraint.table;
    const tables::Index* const index = index_behind(relations, constraint);
    CatalogRow row =
        row_of(constraint.oid, constraint.name(), Relations::schema_oid(table.schema), table.schema,
               oid_of(table), table.name, constraint.kind(),
               index == nullptr ? 0 : sql_streams::oid_of_object(index->id.value),
               index == nullptr ? Value() : Value(index->name),
               list_or_null(column_numbers(constraint.columns())),
               constraint.check == nullptr ? Value() : Value(constraint.check->expression));
    if (const tables::ForeignKey* const key = constraint.foreign_key) {
      const tables::Table& parent = *relations.definitions().tables.at(key->parent);
      extend(row, oid_of(parent), parent.schema, list_or_null(column_numbers(key->parent_columns)),
             action_text(key->on_update), action_text(key->on_delete));
    } else {
      extend(row, 0, Value(), Value(), Value(), Value());
    }
    co_yield std::move(row);
  }
}

ObjectRows constraint_column_rows(const Relations& relations) {
  for (const NamedConstraint& constraint : relations.constraints()) {
    const tables::Table& table = *constraint.table;
    const tables::ForeignKey* const key = constraint.foreign_key;
    const tables::Table& used =
        key == nullptr ? table : *relations.definitions().tables.at(key->parent);
    const std::vector<size_t> columns = constraint.columns();
    const tables::Index* const index = index_behind(relations, constraint);
    for (size_t place = 0; place < columns.size(); ++place) {
      const size_t used_column = key == nullptr ? columns[place] : key->parent_columns[place];
      Value place_in_parent;
      if (key != nullptr && index != nullptr) {
        const auto part =
            std::ranges::find(index->parts, used_column, &tables::Index::Part::column);
        place_in_parent = cell(part - index->parts.begin() + 1);
      }
      co_yield row_of(table.schema, constraint.name(), constraint.kind(), table.name,
                      table.columns[columns[place]].name, place + 1, used.schema, used.name,
                      used.columns[used_column].name, place_in_parent);
    }
  }
}

ObjectRows sequence_rows(const Relations& relations) {
  for (const auto& [id, sequence] : relations.definitions().sequences) {
    const std::optional<int64_t> last = relations.store()->counter(id);
    const bool is_called = last && *last >= sequence->least && *last <= sequence->greatest;
    CatalogRow row = row_of(oid_of(*sequence), sequence->schema, sequence->name,
                            find_type_oid(sequence->type).value_or(0), sequence->start,
                            sequence->increment, sequence->least, sequence->greatest,
                            sequence->cycles, is_called ? cell(*last) : Value());
    if (sequence->owner) {
      const tables::Table& owner = *relations.definitions().tables.at(*sequence->owner);
      const auto column =
          std::ranges::find(owner.columns, sequence->owner_column, &tables::Column::name);
      const bool is_identity = column != owner.columns.end() && identity_of(*column) != "";
      extend(row, oid_of(owner), column - owner.columns.begin() + 1, is_identity);
    } else {
      extend(row, Value(), Value(), false);
    }
    co_yield std::move(row);
  }
}

ObjectRows routine_rows(const Relations& relations) {
  using tables::Routine;
  for (const auto& [id, routine] : relations.definitions().routines) {
    std::vector<uint32_t> types;
    std::vector<char> modes;
    std::vector<std::string> names;
    size_t default_count = 0;
    for (const ListedParameter& parameter : parameters_of(*routine)) {
      types.push_back(pg_type_of(parameter.field->type).oid);
      modes.push_back(parameter.mode);
      names.push_back(parameter.field->name);
      if (!parameter.default_expression.empty()) ++default_count;
    }
    const bool has_only_inputs = std::cmp_equal(std::ranges::count(modes, 'i'), modes.size());
    if (std::ranges::all_of(names, &std::string::empty)) names.clear();
    co_yield row_of(
        oid_of(*routine), routine->name, Relations::schema_oid(routine->schema), routine->schema,
        routine->language == Routine::Language::sql, routine->is_procedure ? 'p' : 'f',
        routine->is_strict, routine->returns == Routine::Returns::set,
        "isv"[std::to_underlying(routine->volatility)], routine->inputs.size(), default_count,
        result_oid_of(*routine),
        spaced(routine->inputs, [](const auto& input) { return pg_type_of(input.type).oid; }),
        has_only_inputs ? Value() : list_or_null(types),
        has_only_inputs ? Value() : list_or_null(modes), list_or_null(names), routine->body);
  }
}

ObjectRows parameter_rows(const Relations& relations) {
  for (const auto& [id, routine] : relations.definitions().routines) {
    for (size_t place = 0; const ListedParameter& parameter : parameters_of(*routine)) {
      co_yield row_of(oid_of(*routine), routine->schema, routine->name, ++place, parameter.mode,
                      text_or_null(parameter.field->name), pg_type_of(parameter.field->type).oid,
                      text_or_null(parameter.default_expression));
    }
  }
}

/// As `tgtype` has it.
int type_bits_of(const tables::Trigger& trigger) {
  using enum tables::Operation;
  int bits = (trigger.is_for_each_row ? 1 : 0) |
             (trigger.timing == tables::Trigger::Timing::before ? 2 : 0);
  for (int bit = 4; const tables::Operation operation : {insert, erase, update, truncate}) {
    if ((trigger.operations & std::to_underlying(operation)) != 0) bits |= bit;
    bit *= 2;
  }
  return bits;
}

ObjectRows trigger_rows(const Relations& relations) {
  for (const auto& [id, trigger] : relations.definitions().triggers) {
    const uint32_t source_oid = trigger->source ? oid_of(*trigger->source) : 0;
    const Relations::Found source = relations.find(source_oid);
    co_yield row_of(oid_of(*trigger), trigger->name, trigger->schema, source_oid,
                    source ? Value(source->name) : Value(),
                    sql_streams::oid_of_object(trigger->function.value), type_bits_of(*trigger),
                    trigger->state == tables::Trigger::State::paused, trigger->arguments.size(),
                    timing_text(*trigger), list_or_null(event_words(*trigger)),
                    text_or_null(trigger->condition), text_or_null(trigger->old_table),
                    text_or_null(trigger->new_table), action_text(relations, *trigger));
  }
}

ObjectRows comment_rows(const Relations& relations) {
  constexpr uint32_t of_relations = 1259;
  constexpr uint32_t of_routines = 1255;
  constexpr uint32_t of_triggers = 2620;
  for (const NamedRelation& named : relations.all_but_streams()) {
    const bool is_table = named.table != nullptr && named.index == nullptr;
    for (size_t place = 0; place <= (is_table ? named.table->visible_count() : 0); ++place) {
      const auto comment = describe_object(relations, named.oid, "comment", place);
      if (comment) co_yield row_of(named.oid, of_relations, place, *comment);
    }
  }
  for (const auto& [id, routine] : relations.definitions().routines) {
    if (!routine->comment.empty())
      co_yield row_of(oid_of(*routine), of_routines, 0, routine->comment);
  }
  for (const auto& [id, trigger] : relations.definitions().triggers) {
    if (!trigger->comment.empty())
      co_yield row_of(oid_of(*trigger), of_triggers, 0, trigger->comment);
  }
}

}  // namespace

std::span<const ObjectList> object_lists() {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType flag = LogicalType::BOOLEAN;
  const LogicalType number = LogicalType::BIGINT;
  static const LogicalType numbers = LogicalType::LIST(number);
  static const LogicalType texts = LogicalType::LIST(text);
  // clang-format off
  static const ObjectList lists[] = {
      {"indexes",
       {{"oid", number}, {"table_oid", number}, {"schema_name", text}, {"table_name", text},
        {"name", text}, {"part_count", number}, {"is_unique", flag}, {"are_nulls_equal", flag},
        {"is_primary", flag}, {"places", text}, {"orders", text}, {"zeros", text},
        {"expressions", text}, {"predicate", text}},
       index_rows},
      {"constraints",
       {{"oid", number}, {"name", text}, {"schema_oid", number}, {"schema_name", text},
        {"table_oid", number}, {"table_name", text}, {"kind", text}, {"index_oid", number},
        {"index_name", text}, {"places", numbers}, {"expression", text}, {"parent_oid", number},
        {"parent_schema", text}, {"parent_places", numbers}, {"on_update", text},
        {"on_delete", text}},
       constraint_rows},
      {"constraint_columns",
       {{"schema_name", text}, {"name", text}, {"kind", text}, {"table_name", text},
        {"column_name", text}, {"place", number}, {"used_schema", text}, {"used_table", text},
        {"used_column", text}, {"place_in_parent", number}},
       constraint_column_rows},
      {"sequences",
       {{"oid", number}, {"schema_name", text}, {"name", text}, {"type_oid", number},
        {"first_value", number}, {"step", number}, {"least_value", number},
        {"greatest_value", number}, {"cycles", flag}, {"last_value", number},
        {"owner_oid", number}, {"owner_place", number}, {"is_identity", flag}},
       sequence_rows},
      {"routines",
       {{"oid", number}, {"name", text}, {"schema_oid", number}, {"schema_name", text},
        {"is_sql", flag}, {"kind", text}, {"is_strict", flag}, {"returns_set", flag},
        {"volatility", text}, {"input_count", number}, {"default_count", number},
        {"result_oid", number}, {"input_types", text}, {"all_types", numbers}, {"modes", texts},
        {"parameter_names", texts}, {"body", text}},
       routine_rows},
      {"parameters",
       {{"oid", number}, {"schema_name", text}, {"routine_name", text}, {"place", number},
        {"kind", text}, {"name", text}, {"type_oid", number}, {"default_text", text}},
       parameter_rows},
      {"triggers",
       {{"oid", number}, {"name", text}, {"schema_name", text}, {"source_oid", number},
        {"source_name", text}, {"function_oid", number}, {"type_bits", number},
        {"is_paused", flag}, {"argument_count", number}, {"timing", text}, {"events", texts},
        {"condition", text}, {"old_table", text}, {"new_table", text}, {"action_text", text}},
       trigger_rows},
      {"comments",
       {{"oid", number}, {"class_oid", number}, {"place", number}, {"description", text}},
       comment_rows}};
  // clang-format on
  return lists;
}

}  // namespace weir::sql
