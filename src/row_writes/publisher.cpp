#include "row_writes/publisher.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::row_writes {

Publisher::Publisher(tables::Transaction& transaction, const tables::Table& table)
    : transaction_(transaction),
      table_(table),
      tombstone_(table.indexes.front().parts.size() + 1) {}

void Publisher::follow_stream() {
  const streams::Streams& streams = transaction_.database().streams();
  const uint64_t version = streams.catalog_version();
  if (catalog_version_ == version) return;
  const streams::StreamHandle stream = streams.find(transaction_.caller(), *table_.published_as);
  if (!stream) {
    sql::raise(
        sql::Failure{sql::Condition::object_not_in_prerequisite_state,
                     R"(the stream of the changes of table ")" + table_.name + R"(" is gone)",
                     "Stop publishing the table, and publish it again."});
  }
  catalog_version_ = version;
  if (rows_ && rows_->stream == stream) return;
  const auto add = [&](tables::Outlet& outlet, size_t column) {
    outlet.inputs.push_back({.key = table_.columns[column].name});
    outlet.types.push_back(table_.columns[column].type.logical);
  };
  tables::Outlet tombstones{.stream = stream};
  for (const tables::Index::Part& part : table_.indexes.front().parts) {
    add(tombstones, *part.column);
    tombstones.key_fields.push_back(table_.columns[*part.column].name);
  }
  tombstones.inputs.push_back({.role = ingest::Input::Role::value});
  tombstones.types.emplace_back(duckdb::LogicalType::BLOB);
  tables::Outlet rows{.stream = stream, .key_fields = tombstones.key_fields};
  for (size_t column = 0; column < table_.columns.size(); ++column) add(rows, column);
  rows_ = std::make_shared<tables::Outlet>(std::move(rows));
  tombstones_ = std::make_shared<tables::Outlet>(std::move(tombstones));
}

void Publisher::put(rows::RowView row) {
  follow_stream();
  transaction_.emissions().add(rows_, row, event_time(transaction_));
}

void Publisher::erase(rows::RowView row) {
  follow_stream();
  const std::vector<tables::Index::Part>& parts = table_.indexes.front().parts;
  for (size_t place = 0; place < parts.size(); ++place)
    tombstone_[place] = row[*parts[place].column];
  transaction_.emissions().add(tombstones_, tombstone_, event_time(transaction_));
}

}  // namespace weir::row_writes
