#include "sql/copy_table.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "reactions/processor.hpp"

#include "row_writes/inserter.hpp"
#include "rows/vectors.hpp"
#include "sql/block_loader.hpp"
#include "sql/catching_up.hpp"
#include "sql/row_statement.hpp"
#include "sql/workspace.hpp"
#include "sql_streams/system_columns.hpp"

namespace weir::sql {
namespace {

constexpr size_t table_block_bytes = 1 * mib;

TableName name_of(const Copy& copy) {
  const StreamName name = without_topic(copy.destination.stream);
  return {name.schema ? name.schema->text : "", name.table.text};
}

/// The relation, and the places of the columns that the data has.
struct CopyShape {
  row_plans::Relation relation;
  std::vector<size_t> given;
};

size_t place_of(const row_plans::Relation& relation, const std::string& name) {
  const auto columns = std::span(relation.columns).first(relation.visible_count);
  auto found = std::ranges::find(columns, name, &tables::Column::name);
  if (found == columns.end()) {
    found = std::ranges::find_if(columns, [&](const tables::Column& column) {
      return equal_ignoring_case(column.name, name);
    });
  }
  if (found != columns.end()) return found - columns.begin();
  raise(refuse(Condition::undefined_column, R"(column "{:.249}" of relation "{}" does not exist)",
               name, relation.name));
}

CopyShape find_shape(reactions::Processor& processor, const Copy& copy) {
  processor.refresh();
  const TableName name = name_of(copy);
  CopyShape shape{row_plans::find_relation(processor.machine(), name.schema, name.name, {})};
  const auto is_computed = [&](size_t place) {
    return shape.relation.columns[place].generation == tables::Column::Generation::stored;
  };
  for (const StreamName::Part& column : copy.destination.columns) {
    shape.given.push_back(place_of(shape.relation, column.text));
    if (!is_computed(shape.given.back())) continue;
    raise(refuse(Condition::invalid_column_reference, R"(column "{}" is a generated column)",
                 column.text));
  }
  for (size_t place = 0; copy.destination.columns.empty() && place < shape.relation.visible_count;
       ++place) {
    if (!is_computed(place)) shape.given.push_back(place);
  }
  return shape;
}

WritePlan plan_for(const CopyShape& shape) {
  auto target = std::make_shared<Target>();
  target->table = shape.relation.name;
  for (const size_t place : shape.given) {
    const tables::Column& column = shape.relation.columns[place];
    target->columns.push_back({column.name, {.key = column.name}, column.type.logical});
  }
  return or_raise(WritePlan::make(std::move(target), {}, std::nullopt));
}

/// All the data, which is taken before any lane is, as the client may be slow.
struct Received {
  std::vector<CopyBlock> blocks;
  std::vector<Holding> memory;
};

Outcome<Received> receive_all(Workspace& workspace, const Copy& copy, CopySource& source) {
  Received received;
  CopySplitter splitter(copy.options, 2 * workspace.engine().limits().max_batch_bytes);
  const auto at_line = [&](Failure failure) {
    failure.context = fmt::format("COPY {}, line {}", name_of(copy).name, splitter.line());
    return failure;
  };
  for (bool is_last = false; !is_last;) {
    WEIR_LET(data, source.next());
    is_last = !data;
    WEIR_TRY((data ? splitter.add(*data) : splitter.finish()).transform_error(at_line));
    if (splitter.whole_bytes() < (is_last ? 1 : table_block_bytes)) continue;
    WEIR_LET(memory, workspace.engine().hold(splitter.whole_bytes()));
    received.memory.push_back(std::move(memory));
    received.blocks.push_back(splitter.take());
  }
  return received;
}

size_t insert_blocks(reactions::Processor& processor, const CopyShape& shape, const LoadPlan& plan,
                     const std::vector<CopyBlock>& blocks) {
  row_writes::Inserter inserter(processor.machine(), shape.relation, shape.given);
  rows::Row row(shape.given.size());
  size_t count = 0;
  const ChunkSink insert = [&](duckdb::DataChunk& chunk, std::span<const size_t> lines) {
    chunk.Flatten();
    size_t index = 0;
    const Outcome<void> added = catching([&] {
      for (; index < chunk.size(); ++index) {
        rows::read_row(chunk, index, row);
        count += inserter.add(row) ? 1 : 0;
      }
    });
    if (!added) raise(plan.at_line(added.error(), lines[index]));
  };
  inserter.begin();
  for (const CopyBlock& block : blocks) {
    // Reading rewrites it, and the statement may have to run again.
    CopyBlock copy = block;
    or_raise(read_block(plan, copy, &block == blocks.data(), insert));
  }
  inserter.end();
  return count;
}

}  // namespace

bool copies_rows(Workspace& workspace, const Copy& copy) {
  const auto is_system_column = [](const StreamName::Part& name) {
    return std::ranges::any_of(sql_streams::system_column_names, [&](std::string_view system) {
      return equal_ignoring_case(system, name.text);
    });
  };
  const bool has_records = copy.options.format == CopyOptions::Format::json ||
                           std::ranges::any_of(copy.destination.columns, is_system_column);
  return is_table(workspace, name_of(copy), !has_records);
}

Outcome<size_t> copy_rows_in(Workspace& workspace, const Copy& copy, CopySource& source) {
  WEIR_TRY(workspace.check_writable("COPY FROM"));
  if (copy.options.format == CopyOptions::Format::json) {
    return refuse(Condition::feature_not_supported,
                  "COPY into a table takes the formats text, csv and binary");
  }
  std::vector<rows::Field> fields;
  const auto fields_of = [](const CopyShape& shape) {
    std::vector<rows::Field> given;
    given.reserve(shape.given.size());
    for (const size_t place : shape.given) given.push_back(shape.relation.columns[place]);
    return given;
  };
  WEIR_TRY(workspace.tables().bind({}, [&](reactions::Processor& processor) {
    const CopyShape shape = find_shape(processor, copy);
    std::ignore = plan_for(shape);
    fields = fields_of(shape);
  }));
  std::vector<std::string> names(fields.size());
  std::ranges::transform(fields, names.begin(), &rows::Field::name);
  WEIR_LET(forces_not_null, copy.options.force_not_null.among(names));
  WEIR_LET(forces_null, copy.options.force_null.among(names));
  source.begin(fields.size(), copy.options.format == CopyOptions::Format::binary);
  WEIR_LET(received, receive_all(workspace, copy, source));

  WEIR_TRY(catch_up(workspace, sql::quoted(name_of(copy).name, '"'), Purpose::write));
  size_t count = 0;
  WEIR_TRY(workspace.tables().run(
      TableTransaction::Manner::writes, {}, [&](reactions::Processor& processor) {
        const CopyShape shape = find_shape(processor, copy);
        if (!std::ranges::equal(fields_of(shape), names, {}, &rows::Field::name)) {
          raise(refuse(Condition::serialization_failure,
                       R"(the columns of "{}" were changed during the COPY)", shape.relation.name));
        }
        const WritePlan write = plan_for(shape);
        const LoadPlan plan{processor.machine().context(),
                            workspace.engine().streams(),
                            workspace.cancel(),
                            write,
                            copy.options,
                            source,
                            {},
                            forces_not_null,
                            forces_null};
        count = insert_blocks(processor, shape, plan, received.blocks);
      }));
  workspace.activity().count_rows(count);
  return count;
}

}  // namespace weir::sql
