#include "views/record_columns.hpp"

#include <fmt/format.h>

#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "json_schema/language.hpp"
#include "record/compression.hpp"
#include "record/cursor.hpp"
#include "sql_streams/key_identity.hpp"
#include "sql_streams/summaries.hpp"

namespace weir::views {
namespace {

using duckdb::Vector;
using sql_streams::SystemRow;

constexpr size_t max_chunk_bytes = 8 * mib;
constexpr size_t max_shown_value_bytes = 1024;

/// Reads JSON that has no schema as if the view's columns were its schema.
class PinnedValues final : public sql_streams::PartReader {
 public:
  PinnedValues(std::span<const schema::Column> columns, bool is_change_feed, size_t max_list_bytes,
               const Limits& limits, std::function<void(size_t row, ByteView reason)> refuse)
      : checker_(limits), refuse_(std::move(refuse)) {
    if (is_change_feed) changes_.emplace(limits);
    if (columns.empty()) return;
    definition_ = or_raise(json_schema::language.parse(
        or_raise(json_schema::language.describe("event", columns, {})), {}, limits));
    std::vector<schema::Wanted> wanted;
    while (wanted.size() < columns.size()) wanted.push_back({wanted.size()});
    decoder_ = definition_->make_decoder(wanted, {.max_list_bytes = max_list_bytes});
  }

  [[nodiscard]] const duckdb::LogicalType& type_of(size_t column) const {
    return definition_->columns()[column].type;
  }

  void begin(std::span<Vector* const> vectors) override {
    if (decoder_) decoder_->begin(vectors);
  }

  void read(SystemRow& from, size_t row) override {
    std::optional<ByteView> object = from.record.value;
    if (changes_) {
      const auto change = changes_->parse(object.value_or("null"), true);
      from.op = change ? change->op : sql_streams::Operation::none;
      if (!change) from.error = fault_.assign(change.error());
      object = change ? change->after : std::nullopt;
    }
    if (!object || *object == "null") return decoder_ ? decoder_->write_nulls(row) : void();
    const std::optional<ByteView> reason =
        decoder_ ? decoder_->read(*definition_, *object, row) : std::nullopt;
    if (decoder_ && !reason) return;
    from.error = checker_.fault(*object);
    if (reason && !from.error) refuse_(row, *reason);
  }

  [[nodiscard]] size_t list_bytes() const override { return decoder_ ? decoder_->list_bytes() : 0; }
  void finish() override {
    if (decoder_) decoder_->finish();
  }

 private:
  schema::JsonInference checker_;
  const std::function<void(size_t, ByteView)> refuse_;
  std::optional<sql_streams::ChangeParser> changes_;
  schema::DefinitionHandle definition_;
  std::unique_ptr<schema::PayloadDecoder> decoder_;
  std::string fault_;
};

bool has_key(const schema::Column& column, const std::string& key) {
  return column.key == key || std::ranges::contains(column.former_keys, key);
}

}  // namespace

struct RecordColumns::State {
  /// Reads the values or the keys, in the types that they have now.
  struct Side {
    std::unique_ptr<sql_streams::PartReader> reader;
    std::vector<schema::Wanted> wanted;
    std::vector<size_t> places;
    duckdb::vector<duckdb::LogicalType> types;
    duckdb::DataChunk chunk;
  };

  void find_shape(tables::Database& database) {
    streams::Streams& streams = database.streams();
    shape = {.layout = or_raise(typing::layout_of(streams, database.registry(), *stream)),
             .is_change_feed = sql_streams::is_change_feed(*stream)};
    if (!shape.is_inferred()) shape = sql_streams::shape_of_schema(shape.layout, *stream);
  }

  /// False if the stream has no schema that has the column.
  bool want_from_schema(size_t place) {
    const std::string& key = columns[place].key;
    const auto want = [&](Side& side, size_t index, const duckdb::LogicalType& type) {
      side.wanted.push_back({index});
      side.places.push_back(place);
      side.types.push_back(type);
      return true;
    };
    for (const sql_streams::StreamColumn& column : shape.columns) {
      if (column.part == typing::Part::value && has_key(column, key))
        return want(values, column.index, column.type);
    }
    const schema::Definition* const definition = shape.layout.key.definition;
    for (size_t index = 0; definition != nullptr && index < definition->columns().size(); ++index) {
      const schema::Column& column = definition->columns()[index];
      if (definition->is_record() ? has_key(column, key) : key == "key")
        return want(keys, index, column.type);
    }
    return false;
  }

  void make_readers(tables::Database& database) {
    std::vector<schema::Column> inferred;
    for (size_t place = 0; place < columns.size(); ++place) {
      const View::Input::Column& column = columns[place];
      const std::span<const ByteView> names = sql_streams::reserved_names(true);
      if (const auto name = std::ranges::find(names, column.name);
          column.key.empty() && name != names.end()) {
        system_places.emplace_back(static_cast<sql_streams::SystemColumn>(name - names.begin()),
                                   place);
      } else if (want_from_schema(place)) {
        continue;
      } else if (shape.is_inferred()) {
        inferred.push_back({column.key, column.type.logical});
        values.places.push_back(place);
      } else {
        sql::raise(sql::refuse(sql::Condition::undefined_column,
                               R"(the schema of stream "{}" no longer has column "{}")",
                               stream->name, column.name));
      }
    }
    const Limits& limits = database.streams().options().limits;
    max_list_bytes = database.streams().memory().query_bytes() / 4 + max_chunk_bytes;
    const bool wants_error =
        std::ranges::contains(system_places | std::views::keys, sql_streams::SystemColumn::error);
    if (values.places.empty() && !wants_error && !shape.is_change_feed) {
      values.reader = nullptr;
    } else if (shape.is_inferred()) {
      auto pinned = std::make_unique<PinnedValues>(
          inferred, shape.is_change_feed, max_list_bytes, limits,
          [this](size_t row, ByteView reason) { refuse(row, reason, true); });
      while (values.types.size() < inferred.size())
        values.types.push_back(pinned->type_of(values.types.size()));
      values.reader = std::move(pinned);
    } else {
      values.reader =
          make_reader(shape, typing::Part::value,
                      {.wanted = values.wanted, .max_list_bytes = max_list_bytes}, limits);
    }
    if (!keys.places.empty())
      keys.reader = make_reader(shape, typing::Part::key,
                                {.wanted = keys.wanted, .max_list_bytes = max_list_bytes}, limits);
    if (shape.is_change_feed) {
      identities.reader = sql_streams::make_key_identities(shape, max_list_bytes, limits);
      identities.types = {duckdb::LogicalType::BLOB};
    }
    for (Side* side : {&values, &keys, &identities}) {
      if (!side->types.empty())
        side->chunk.Initialize(duckdb::Allocator::DefaultAllocator(), side->types);
      if (side->reader) sides.push_back(side);
    }
  }

  void refuse(size_t row, ByteView reason, bool has_value) {
    const SystemRow& from = chunk.records[row];
    chunk.misfits.try_emplace(
        row,
        sql::Failure{sql::Condition::datatype_mismatch,
                     fmt::format("the record does not fit the view's types: {}", reason)},
        workflows::Origin{stream->id, from.partition, from.record.offset},
        has_value ? Bytes(from.record.value.value_or("").substr(0, max_shown_value_bytes))
                  : Bytes());
  }

  void begin_chunk() {
    chunk.rows.Reset();
    chunk.records.clear();
    chunk.pieces.clear();
    chunk.misfits.clear();
    kept_keys.clear();
    chunk_bytes = 0;
    for (Side* side : sides) {
      side->chunk.Reset();
      std::vector<Vector*> vectors;
      for (Vector& vector : side->chunk.data) vectors.push_back(&vector);
      side->reader->begin(vectors);
    }
  }

  /// False once the chunk is full.
  bool add(const Piece& piece, const record::Record& record, bool is_compressed) {
    const size_t row = chunk.records.size();
    SystemRow& from = chunk.records.emplace_back(piece.partition, record);
    chunk.pieces.push_back(&piece);
    size_t list_bytes = 0;
    for (Side* side : sides) {
      side->reader->read(from, row);
      list_bytes += side->reader->list_bytes();
    }
    for (const auto& [column, place] : system_places)
      sql_streams::write_system_column(column, from, chunk.rows.data[place], row, max_list_bytes);
    // The decompressor keeps one batch at a time.
    if (is_compressed && record.key && (stream->config.compacts || shape.is_change_feed))
      from.record.key = kept_keys.emplace_back(*record.key);
    chunk_bytes +=
        record.key.value_or("").size() + record.value.value_or("").size() + record.headers.size();
    return row + 1 < STANDARD_VECTOR_SIZE && chunk_bytes + list_bytes < max_chunk_bytes;
  }

  /// For a column whose type has changed since the view was made.
  void convert(Vector& from, size_t place, size_t count) {
    Vector& to = chunk.rows.data[place];
    std::string ignored;
    duckdb::VectorOperations::DefaultTryCast(from, to, count, &ignored);
    Vector back(from.GetType(), count);
    const bool checks_values = from.GetType().IsNumeric() || from.GetType().IsTemporal();
    if (checks_values) duckdb::VectorOperations::DefaultTryCast(to, back, count, &ignored);
    for (size_t row = 0; row < count; ++row) {
      const duckdb::Value value = from.GetValue(row);
      if (checks_values ? duckdb::Value::NotDistinctFrom(value, back.GetValue(row))
                        : value.IsNull() == to.GetValue(row).IsNull())
        continue;
      refuse(row,
             fmt::format(R"(column "{}" is {:.200}, which is no {})", columns[place].name,
                         value.ToString(), columns[place].type.name),
             false);
    }
  }

  void end_chunk(const std::function<void(Chunk&)>& take) {
    const size_t count = chunk.records.size();
    for (Side* side : sides) {
      side->reader->finish();
      for (size_t index = 0; index < side->places.size(); ++index) {
        Vector& read = side->chunk.data[index];
        Vector& column = chunk.rows.data[side->places[index]];
        read.GetType() == column.GetType() ? column.Reference(read)
                                           : convert(read, side->places[index], count);
      }
    }
    if (identities.reader) chunk.identities.Reference(identities.chunk.data.front());
    chunk.rows.SetCardinality(count);
    if (count > 0) take(chunk);
  }

  const streams::StreamHandle stream;
  const std::vector<View::Input::Column> columns;
  sql_streams::TableShape shape;
  size_t max_list_bytes = 0;
  Side values;
  Side keys;
  Side identities;
  std::vector<Side*> sides;
  std::vector<std::pair<sql_streams::SystemColumn, size_t>> system_places;
  record::Decompressor decompressor;
  Chunk chunk;
  std::deque<Bytes> kept_keys;
  size_t chunk_bytes = 0;
};

RecordColumns::RecordColumns(tables::Database& database, const streams::StreamHandle& stream,
                             std::vector<View::Input::Column> columns)
    : state_(std::make_unique<State>(stream, std::move(columns))) {
  state_->find_shape(database);
  state_->make_readers(database);
  duckdb::vector<duckdb::LogicalType> types;
  for (const View::Input::Column& column : state_->columns) types.push_back(column.type.logical);
  if (!types.empty()) state_->chunk.rows.Initialize(duckdb::Allocator::DefaultAllocator(), types);
}

RecordColumns::~RecordColumns() = default;

void RecordColumns::decode(std::span<const Piece> pieces, const std::function<void(Chunk&)>& take) {
  State& state = *state_;
  state.begin_chunk();
  record::Record record;
  for (const Piece& piece : pieces) {
    const record::Batch batch(piece.stored.bytes);
    const bool is_compressed = batch.codec() != record::Codec::none;
    for (record::Cursor cursor(batch, or_raise(state.decompressor.records_of(batch)));
         cursor.next(record);) {
      if (record.offset < piece.first || (piece.is_replay && !record.key) ||
          state.add(piece, record, is_compressed))
        continue;
      state.end_chunk(take);
      state.begin_chunk();
    }
  }
  state.end_chunk(take);
  state.decompressor.trim();
}

}  // namespace weir::views
