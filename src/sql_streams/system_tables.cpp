#include "sql_streams/system_tables.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/function/table_function.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>

#include "sql_streams/pushed_filters.hpp"
#include "sql_streams/statement.hpp"
#include "streams/listing.hpp"
#include "typing/layout.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::Value;
using streams::Holding;
using streams::StreamHandle;

using Row = std::vector<Value>;
using Rows = SystemRows;

/// Asking the shards about one small stream at a time would mostly be waiting.
constexpr size_t partitions_per_call = 1024;

/// Places among the columns of `weir_streams`. The first is also that of `weir_partitions`.
constexpr size_t name_column = 0;
constexpr size_t state_column = 1;
constexpr size_t offsets_column = 3;
constexpr size_t bytes_column = 4;
constexpr size_t configs_column = 9;
constexpr size_t format_column = 12;

struct Sources {
  const PushedFilters& wanted;
  streams::Streams& streams;
  const registry::Service& registry;
  const sql::GroupListing& groups;
  Caller caller;

  /// Nothing for a partition whose stream has gone.
  [[nodiscard]] std::vector<std::optional<Holding>> holdings(
      const std::vector<streams::PartitionRef>& partitions) const {
    std::vector<std::optional<Holding>> found;
    for (Result<Holding>& answer : ask_holdings(streams, caller, partitions)) {
      const bool has_gone = !answer && answer.error().code == ErrorCode::unknown_stream;
      found.push_back(has_gone ? std::nullopt
                               : std::optional(value_or_throw(wanted.context(), answer)));
    }
    return found;
  }
};

struct HeldStream {
  const streams::Stream& stream;
  std::span<const std::optional<Holding>> partitions;
};

using Handles = std::generator<StreamHandle>;

/// Those whose names may be wanted.
Handles live_streams(Sources sources) {
  Allowed<std::string> names = sources.wanted.allowed<std::string>(name_column);
  if (names.choices) {
    for (const std::string& name : *names.choices) {
      if (StreamHandle stream = sources.streams.find(sources.caller, name))
        co_yield std::move(stream);
    }
    co_return;
  }
  size_t count = 0;
  for (StreamHandle stream :
       streams::walk(sources.streams, sources.caller, {}, names.least.value_or(""))) {
    if (++count % STANDARD_VECTOR_SIZE == 0)
      names = sources.wanted.allowed<std::string>(name_column);
    if (names.greatest && *names.greatest < stream->name) co_return;
    co_yield std::move(stream);
  }
}

Handles live_and_dropped_streams(Sources sources) {
  const auto states = sources.wanted.allowed<std::string>(state_column);
  if (states.admits("live")) co_yield std::ranges::elements_of(live_streams(sources));
  if (!states.admits("dropped")) co_return;
  const auto names = sources.wanted.allowed<std::string>(name_column);
  for (StreamHandle& stream : sources.streams.list_dropped(sources.caller)) {
    if (names.admits(stream->name)) co_yield std::move(stream);
  }
}

std::generator<HeldStream> with_holdings(Sources sources, Handles listed) {
  for (auto next = listed.begin(); next != listed.end();) {
    std::vector<StreamHandle> some;
    std::vector<streams::PartitionRef> partitions;
    for (; next != listed.end() && partitions.size() < partitions_per_call; ++next) {
      add_partitions_of(*some.emplace_back(*next), partitions);
    }
    const std::vector<std::optional<Holding>> holdings = sources.holdings(partitions);
    std::span rest(holdings);
    for (const StreamHandle& stream : some) {
      const auto count = static_cast<size_t>(stream->partition_count());
      co_yield HeldStream{*stream, rest.first(count)};
      rest = rest.subspan(count);
    }
  }
}

constexpr auto& text = any_bytes_as_text;

Value number(std::integral auto value) { return Value::BIGINT(static_cast<int64_t>(value)); }

Value moment(Timestamp time) {
  return Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(time.value * 1000));
}

Value interval(catalog::Milliseconds span) {
  const auto days = std::chrono::floor<std::chrono::days>(span);
  return Value::INTERVAL(0, static_cast<int32_t>(std::min<int64_t>(days.count(), INT32_MAX)),
                         std::chrono::microseconds(span - days).count());
}

Value settings_map(const catalog::Settings& settings) {
  duckdb::vector<Value> names;
  duckdb::vector<Value> values;
  for (const auto& [name, value] : settings) {
    names.push_back(text(name));
    values.push_back(text(value));
  }
  return Value::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR, names, values);
}

const char* cleanup_policy(const catalog::StreamConfig& config) {
  if (config.compacts) return config.deletes ? "compact,delete" : "compact";
  return config.deletes ? "delete" : "";
}

/// NULL where columns are inferred.
Value format_of(const Sources& sources, const streams::Stream& stream) {
  const Result<typing::Layout> layout =
      typing::layout_of(sources.streams, sources.registry, stream);
  if (!layout || layout->value.definition == nullptr) return Value();
  switch (layout->value.definition->format()) {
    case schema::Format::avro:
      return "avro";
    case schema::Format::protobuf:
      return "protobuf";
    case schema::Format::json:
      return layout->value.is_plain ? "json" : "json_schema";
  }
  std::unreachable();
}

Row stream_row(const Sources& sources, const HeldStream& held) {
  const streams::Stream& stream = held.stream;
  const catalog::StreamConfig& config = stream.config;
  int64_t offsets = 0;
  uint64_t bytes = 0;
  bool is_known = true;
  for (const std::optional<Holding>& partition : held.partitions) {
    is_known &= partition.has_value();
    if (!partition) continue;
    offsets += partition->end - partition->first;
    bytes += partition->bytes;
  }
  const std::optional<Timestamp>& dropped = stream.dropped_at;
  return {text(stream.name),
          dropped ? "dropped" : "live",
          number(stream.partition_count()),
          is_known ? number(offsets) : Value(),
          is_known ? number(bytes) : Value(),
          cleanup_policy(config),
          config.deletes && config.retention ? interval(*config.retention) : Value(),
          config.deletes && config.retention_bytes ? number(*config.retention_bytes) : Value(),
          Value::BOOLEAN(config.deletes && config.drops_consumed),
          sources.wanted.wants(configs_column) ? settings_map(config.settings) : Value(),
          dropped ? moment(*dropped) : Value(),
          dropped ? moment(*dropped + catalog::restorable_for.count()) : Value(),
          sources.wanted.wants(format_column) ? format_of(sources, stream) : Value(),
          Value::BOOLEAN(stream.declaration != nullptr)};
}

Rows stream_rows(Sources sources) {
  Handles listed = live_and_dropped_streams(sources);
  if (!sources.wanted.wants(offsets_column) && !sources.wanted.wants(bytes_column)) {
    for (const StreamHandle& stream : listed) co_yield stream_row(sources, {*stream});
    co_return;
  }
  for (const HeldStream& held : with_holdings(sources, std::move(listed))) {
    co_yield stream_row(sources, held);
  }
}

Rows partition_rows(Sources sources) {
  for (const HeldStream& held : with_holdings(sources, live_streams(sources))) {
    for (size_t index = 0; index < held.partitions.size(); ++index) {
      const std::optional<Holding>& holding = held.partitions[index];
      if (!holding) continue;
      Row row{text(held.stream.name),       number(index),
              number(holding->first.value), number(holding->stable.value),
              number(holding->end.value),   number(holding->bytes)};
      co_yield std::move(row);
    }
  }
}

void add_progress(Row& row, const sql::ListedGroup::Partition& partition, const Holding& held) {
  std::optional<int64_t> lag = partition.lag;
  if (!lag && partition.committed) {
    lag = held.end - std::clamp(*partition.committed, held.first, held.end);
  }
  duckdb::vector<Value> members;
  std::ranges::transform(partition.members, std::back_inserter(members), text);
  row.insert(row.end(), {text(partition.stream->name), number(partition.id.value),
                         partition.committed ? number(partition.committed->value) : Value(),
                         number(held.end.value), lag ? number(*lag) : Value(),
                         Value::LIST(LogicalType::VARCHAR, members)});
}

Rows group_rows(Sources sources) {
  for (const sql::ListedGroup& group : sources.groups(sources.caller)) {
    Row facts{text(group.name), text(group.type), text(group.state), number(group.member_count)};
    std::vector<streams::PartitionRef> partitions(group.partitions.size());
    std::ranges::transform(group.partitions, partitions.begin(), [](const auto& partition) {
      return streams::PartitionRef{partition.stream.get(), partition.id};
    });
    const std::vector<std::optional<Holding>> holdings = sources.holdings(partitions);
    bool has_rows = false;
    for (size_t index = 0; index < holdings.size(); ++index) {
      const std::optional<Holding>& holding = holdings[index];
      if (!holding) continue;
      Row row = facts;
      add_progress(row, group.partitions[index], *holding);
      has_rows = true;
      co_yield std::move(row);
    }
    if (!has_rows) co_yield std::move(facts);
  }
}

std::vector<SystemTable> system_tables(const sql::Services& services) {
  const auto from = [&services](Rows (*rows)(Sources)) {
    return [&services, rows](const PushedFilters& wanted) {
      return rows({wanted, services.streams, services.registry, services.groups,
                   Statement::current(wanted.context())->caller()});
    };
  };
  using enum duckdb::LogicalTypeId;
  return {{"weir_streams",
           from(stream_rows),
           {{"name", VARCHAR},
            {"state", VARCHAR},
            {"partitions", INTEGER},
            {"offsets", BIGINT},
            {"bytes", BIGINT},
            {"cleanup_policy", VARCHAR},
            {"retention", INTERVAL},
            {"retention_bytes", BIGINT},
            {"retention_consumed", BOOLEAN},
            {"configs", LogicalType::MAP(VARCHAR, VARCHAR)},
            {"dropped_at", TIMESTAMP_TZ},
            {"purge_at", TIMESTAMP_TZ},
            {"format", VARCHAR},
            {"declared", BOOLEAN}}},
          {"weir_partitions",
           from(partition_rows),
           {{"stream", VARCHAR},
            {"partition", INTEGER},
            {"start_offset", BIGINT},
            {"stable_offset", BIGINT},
            {"end_offset", BIGINT},
            {"bytes", BIGINT}}},
          {"weir_groups",
           from(group_rows),
           {{"group_id", VARCHAR},
            {"type", VARCHAR},
            {"state", VARCHAR},
            {"member_count", INTEGER},
            {"stream", VARCHAR},
            {"partition", INTEGER},
            {"committed_offset", BIGINT},
            {"end_offset", BIGINT},
            {"lag", BIGINT},
            {"members", LogicalType::LIST(VARCHAR)}}}};
}

struct Definition final : duckdb::TableFunctionInfo {
  explicit Definition(SystemTable defined) : table(std::move(defined)) {}

  SystemTable table;
};

struct Plan final : duckdb::TableFunctionData {
  explicit Plan(const Definition& scanned) : definition(scanned) {}
  const Definition& definition;
};

duckdb::vector<LogicalType> types_of(const SystemTable& table) {
  duckdb::vector<LogicalType> types;
  for (const auto& [name, type] : table.columns) types.push_back(type);
  return types;
}

struct Scan final : duckdb::GlobalTableFunctionState {
  Scan(ClientContext& context, const duckdb::TableFunctionInitInput& input,
       const SystemTable& table)
      : wanted(context, input, types_of(table)), rows(table.rows(wanted)) {}

  PushedFilters wanted;
  Rows rows;
  std::ranges::iterator_t<Rows> next = rows.begin();
};

duckdb::unique_ptr<duckdb::FunctionData> bind(ClientContext& /*context*/,
                                              duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<LogicalType>& types,
                                              duckdb::vector<std::string>& names) {
  const auto& definition = input.info->Cast<Definition>();
  for (const auto& [name, type] : definition.table.columns) names.push_back(name);
  types = types_of(definition.table);
  return duckdb::make_uniq<Plan>(definition);
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start(ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  const Definition& definition = input.bind_data->Cast<Plan>().definition;
  return duckdb::make_uniq<Scan>(context, input, definition.table);
}

void take_rows(Scan& scan, duckdb::DataChunk& chunk) {
  const std::vector<duckdb::column_t>& columns = scan.wanted.columns();
  size_t count = 0;
  for (; count < STANDARD_VECTOR_SIZE && scan.next != scan.rows.end(); ++count, ++scan.next) {
    const Row row = *scan.next;
    for (size_t place = 0; place < columns.size(); ++place) {
      chunk.SetValue(place, count, columns[place] < row.size() ? row[columns[place]] : Value());
    }
  }
  chunk.SetCardinality(count);
}

void fill(ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& chunk) {
  auto& scan = input.global_state->Cast<Scan>();
  // An empty chunk would end the scan.
  while (chunk.size() == 0 && scan.next != scan.rows.end()) {
    if (context.IsInterrupted()) throw duckdb::InterruptException();
    chunk.Reset();
    take_rows(scan, chunk);
    const std::vector<size_t> rows = scan.wanted.matches(chunk);
    duckdb::SelectionVector selection(chunk.size());
    for (size_t index = 0; index < rows.size(); ++index) selection.set_index(index, rows[index]);
    chunk.Slice(selection, rows.size());
  }
}

}  // namespace

void install_system_table(duckdb::DatabaseInstance& instance, SystemTable table) {
  duckdb::TableFunction function(table.name, {}, fill, bind, start);
  function.projection_pushdown = true;
  function.filter_pushdown = true;
  function.function_info = duckdb::make_shared_ptr<Definition>(std::move(table));
  duckdb::CreateTableFunctionInfo info(function);
  info.internal = true;
  duckdb::Catalog::GetSystemCatalog(instance).CreateFunction(
      duckdb::CatalogTransaction::GetSystemTransaction(instance), info);
}

void install_system_tables(duckdb::DatabaseInstance& instance, const sql::Services& services) {
  for (SystemTable& table : system_tables(services))
    install_system_table(instance, std::move(table));
}

Value any_bytes_as_text(const std::string& bytes) {
  return Value::StringIsValid(bytes) ? Value(bytes) : Value(Value::BLOB_RAW(bytes).ToString());
}

}  // namespace weir::sql_streams
