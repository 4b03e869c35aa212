#include "sql_streams/keyed_table.hpp"

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/constraints/unique_constraint.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>
#include <duckdb/storage/table_storage_info.hpp>

#include "rows/vectors.hpp"
#include "sql_streams/chunk_filters.hpp"
#include "sql_streams/index_choice.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"
#include "sql_streams/unserialisable.hpp"
#include "tables/transaction.hpp"

namespace weir::sql_streams {
namespace {

struct KeyedPlan final : duckdb::TableFunctionData {
  explicit KeyedPlan(KeyedTable& scanned) : entry(scanned) {}

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<KeyedPlan>(entry);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return KeyedTable::scanned_by(&other) == &entry;
  }
  [[nodiscard]] bool SupportStatementCache() const override { return false; }

  KeyedTable& entry;
};

class KeyedScan final : public duckdb::GlobalTableFunctionState {
 public:
  KeyedScan(duckdb::ClientContext& context, const duckdb::TableFunctionInitInput& input)
      : context_(context),
        entry_(input.bind_data->Cast<KeyedPlan>().entry),
        columns_(columns_of(entry_, input)),
        filters_(context, input.filters),
        choice_(*entry_.table(), by_column()),
        reader_(entry_.table()),
        row_(entry_.table()->columns.size()) {
    if (entry_.table()->is_view) {
      entry_.statement().access()->with_transaction(
          [this](tables::Transaction& transaction) { transaction.check_view(*entry_.table()); });
    }
    if (entry_.statement().calls_volatile_routine) read_ahead();
  }

  void next(duckdb::DataChunk& chunk) {
    if (read_ahead_) {
      read_ahead_->Scan(read_ahead_position_, chunk);
    } else {
      read_passing(chunk);
    }
  }

  [[nodiscard]] std::string index_name() const {
    return choice_.is_narrow() ? entry_.table()->indexes[choice_.index()].name : "";
  }
  [[nodiscard]] size_t rows_read() const { return rows_read_; }

 private:
  using Columns = std::vector<std::optional<size_t>>;

  static Columns columns_of(const KeyedTable& entry, const duckdb::TableFunctionInitInput& input) {
    Columns columns;
    for (const duckdb::column_t id : input.column_ids) columns.push_back(entry.column_of(id));
    return columns;
  }

  [[nodiscard]] IndexChoice::Filters by_column() const {
    IndexChoice::Filters filters;
    for (size_t place = 0; place < columns_.size(); ++place) {
      const duckdb::TableFilter* const filter = filters_.on(place);
      if (filter != nullptr && columns_[place]) filters[*columns_[place]] = filter;
    }
    return filters;
  }

  /// The statement must not see what its own calls write to the table.
  void read_ahead() {
    duckdb::vector<duckdb::LogicalType> types;
    for (const std::optional<size_t> column : columns_) {
      types.push_back(column ? entry_.table()->columns[*column].type.logical
                             : duckdb::LogicalType::BOOLEAN);
    }
    read_ahead_.emplace(context_, types);
    duckdb::DataChunk chunk;
    chunk.Initialize(context_, types);
    for (read_passing(chunk); chunk.size() > 0; read_passing(chunk)) read_ahead_->Append(chunk);
    read_ahead_->InitializeScan(read_ahead_position_);
  }

  void read_passing(duckdb::DataChunk& chunk) {
    do {
      if (context_.IsInterrupted()) throw duckdb::InterruptException();
      chunk.Reset();
      entry_.statement().access()->with_draft([&](state::Draft& draft) { read(draft, chunk); });
      filters_.apply(chunk);
    } while (chunk.size() == 0 && has_more());
  }

  [[nodiscard]] bool has_more() const {
    return is_searching_ || searches_begun_ < choice_.search_count();
  }

  void read(state::Draft& draft, duckdb::DataChunk& chunk) {
    constexpr size_t most_chunk_bytes = 4 * mib;
    size_t count = 0;
    for (size_t bytes = 0;
         count < STANDARD_VECTOR_SIZE && bytes < most_chunk_bytes && has_more();) {
      if (!is_searching_) reader_.open(draft, choice_.search(searches_begun_++));
      is_searching_ = reader_.next(row_);
      if (!is_searching_) continue;
      for (size_t place = 0; place < columns_.size(); ++place) {
        if (!columns_[place]) continue;
        const rows::Datum& value = row_[*columns_[place]];
        rows::write(value, chunk.data[place], count);
        if (value.kind() >= rows::Datum::Kind::long_bytes) bytes += rows::heap_bytes(value);
      }
      ++count;
    }
    for (size_t place = 0; place < columns_.size(); ++place) {
      if (!columns_[place]) chunk.data[place].Reference(duckdb::Value::BOOLEAN(false));
    }
    chunk.SetCardinality(count);
    rows_read_ += count;
  }

  duckdb::ClientContext& context_;
  const KeyedTable& entry_;
  const Columns columns_;
  ChunkFilters filters_;
  IndexChoice choice_;
  tables::Reader reader_;
  rows::Row row_;
  size_t searches_begun_ = 0;
  bool is_searching_ = false;
  size_t rows_read_ = 0;
  std::optional<duckdb::ColumnDataCollection> read_ahead_;
  duckdb::ColumnDataScanState read_ahead_position_;
};

void describe_keyed_scans(duckdb::TableFunction& scan) {
  scan.cardinality = [](duckdb::ClientContext&, const duckdb::FunctionData* plan) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(KeyedTable::scanned_by(plan)->row_count());
  };
  scan.get_bind_info = [](const duckdb::optional_ptr<duckdb::FunctionData> plan) {
    return duckdb::BindInfo(plan->Cast<KeyedPlan>().entry);
  };
  scan.get_virtual_columns = [](duckdb::ClientContext&,
                                duckdb::optional_ptr<duckdb::FunctionData> plan) {
    return plan->Cast<KeyedPlan>().entry.GetVirtualColumns();
  };
  scan.to_string = [](duckdb::TableFunctionToStringInput& input) {
    duckdb::InsertionOrderPreservingMap<std::string> facts;
    facts["Table"] = input.bind_data->Cast<KeyedPlan>().entry.name;
    return facts;
  };
  scan.dynamic_to_string = [](duckdb::TableFunctionDynamicToStringInput& input) {
    const auto& state = input.global_state->Cast<KeyedScan>();
    duckdb::InsertionOrderPreservingMap<std::string> facts;
    if (!state.index_name().empty()) facts["Index"] = state.index_name();
    facts["Rows Read"] = std::to_string(state.rows_read());
    return facts;
  };
}

}  // namespace

std::unique_ptr<KeyedTable> KeyedTable::make(Statement& statement,
                                             duckdb::SchemaCatalogEntry& parent,
                                             tables::TableHandle table) {
  duckdb::CreateTableInfo info(parent, table->name);
  for (size_t place = 0; place < table->visible_count(); ++place) {
    const tables::Column& column = table->columns[place];
    info.columns.AddColumn({column.name, column.type.logical});
    if (!column.is_not_null) continue;
    info.constraints.push_back(
        duckdb::make_uniq<duckdb::NotNullConstraint>(duckdb::LogicalIndex(place)));
  }
  if (!table->has_hidden_key && !table->indexes.empty()) {
    duckdb::vector<std::string> key;
    for (const tables::Index::Part& part : table->indexes.front().parts) {
      key.push_back(table->columns[part.column.value()].name);
    }
    info.constraints.push_back(duckdb::make_uniq<duckdb::UniqueConstraint>(std::move(key), true));
  }
  return std::make_unique<KeyedTable>(parent, info, statement, std::move(table));
}

KeyedTable::KeyedTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info,
                       Statement& statement, tables::TableHandle table)
    : TableCatalogEntry(parent.catalog, parent, info),
      statement_(statement),
      table_(std::move(table)) {
  oid = oid_of_object(table_->id.value);
}

const KeyedTable* KeyedTable::scanned_by(const duckdb::FunctionData* bind_data) {
  const auto* plan = dynamic_cast<const KeyedPlan*>(bind_data);
  return plan == nullptr ? nullptr : &plan->entry;
}

std::optional<size_t> KeyedTable::column_of(duckdb::column_t id) const {
  if (id == hidden_key_id()) return table_->visible_count();
  return duckdb::IsVirtualColumn(id) ? std::nullopt : std::optional<size_t>(id);
}

size_t KeyedTable::row_count() const {
  if (statement_.store == nullptr || table_->indexes.empty()) return 0;
  return size_of(*statement_.store, *table_, table_->indexes.front().space).keys;
}

duckdb::TableFunction KeyedTable::GetScanFunction(duckdb::ClientContext& /*context*/,
                                                  duckdb::unique_ptr<duckdb::FunctionData>& plan) {
  statement_.access()->join();
  plan = duckdb::make_uniq<KeyedPlan>(*this);
  duckdb::TableFunction scan(
      "table_scan", {},
      [](duckdb::ClientContext&, duckdb::TableFunctionInput& input, duckdb::DataChunk& chunk) {
        input.global_state->Cast<KeyedScan>().next(chunk);
      });
  scan.init_global = [](duckdb::ClientContext& context, duckdb::TableFunctionInitInput& input)
      -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    return duckdb::make_uniq<KeyedScan>(context, input);
  };
  scan.projection_pushdown = true;
  scan.filter_pushdown = true;
  describe_keyed_scans(scan);
  refuse_serialising(scan);
  return scan;
}

duckdb::virtual_column_map_t KeyedTable::GetVirtualColumns() const {
  duckdb::virtual_column_map_t hidden{
      {duckdb::COLUMN_IDENTIFIER_EMPTY, {"", duckdb::LogicalType::BOOLEAN}}};
  if (table_->has_hidden_key) {
    const tables::Column& key = table_->columns.back();
    hidden.emplace(hidden_key_id(), duckdb::TableColumn(key.name, key.type.logical));
  }
  return hidden;
}

duckdb::vector<duckdb::column_t> KeyedTable::GetRowIdColumns() const {
  if (table_->has_hidden_key) return {hidden_key_id()};
  duckdb::vector<duckdb::column_t> key;
  for (const tables::Index::Part& part : table_->indexes.front().parts) {
    key.push_back(part.column.value());
  }
  return key;
}

duckdb::unique_ptr<duckdb::BaseStatistics> KeyedTable::GetStatistics(
    duckdb::ClientContext& /*context*/, duckdb::column_t /*id*/) {
  return nullptr;
}

duckdb::TableStorageInfo KeyedTable::GetStorageInfo(duckdb::ClientContext& /*context*/) {
  duckdb::TableStorageInfo info;
  info.cardinality = row_count();
  return info;
}

state::Store::Size size_of(const state::Store& store, const tables::Table& table,
                           state::SpaceId space) {
  if (table.partition_key.empty()) return store.size_of({space, table.lane});
  state::Store::Size total;
  for (uint8_t lane = 0; lane < state::lane_count; ++lane) {
    const state::Store::Size part = store.size_of({space, state::LaneId(lane)});
    total.keys += part.keys;
    total.bytes += part.bytes;
    total.resident_bytes += part.resident_bytes;
  }
  return total;
}

state::Store::Size total_size_of(const state::Store& store, const tables::Table& table) {
  state::Store::Size total;
  if (table.window) total = size_of(store, table, table.window->frame_space);
  for (const tables::Index& index : table.indexes) {
    const state::Store::Size part = size_of(store, table, index.space);
    if (&index == table.indexes.data()) total.keys = part.keys;
    total.bytes += part.bytes;
    total.resident_bytes += part.resident_bytes;
  }
  return total;
}

}  // namespace weir::sql_streams
