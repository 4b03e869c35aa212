#include "workflows/event_decoder.hpp"

#include <fmt/format.h>

#include "dialect/duckdb_errors.hpp"
#include "json_schema/language.hpp"
#include "rows/vectors.hpp"
#include "schema/column.hpp"
#include "typing/record_decoder.hpp"

namespace weir::workflows {
namespace {

template <typename T>
T decoder_part(Result<T> result) {
  return sql::or_raise(std::move(result).transform_error(sql::to_failure));
}

std::optional<size_t> place_in(const typing::Side& side, typing::Part part,
                               const std::string& key) {
  if (side.definition == nullptr) return std::nullopt;
  if (part == typing::Part::key && !side.definition->is_record())
    return key == "key" ? std::optional<size_t>(0) : std::nullopt;
  const std::span<const schema::Column> columns = side.definition->columns();
  const auto found = std::ranges::find(columns, key, &schema::Column::key);
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

/// Reads the values, or the keys.
struct EventPart {
  typing::Part part;
  std::vector<schema::Wanted> wanted;
  /// Where each of them goes among the stream's columns.
  std::vector<size_t> places;
  std::optional<typing::RecordDecoder> decoder;
};

}  // namespace

void check_watchable(const streams::Stream& stream) {
  if (stream.config.envelope != catalog::StreamConfig::Envelope::debezium) return;
  sql::raise(sql::refuse(sql::Condition::feature_not_supported,
                         "stream \"{}\" is a change feed, which cannot have triggers or windows",
                         stream.name));
}

struct EventDecoder::State {
  void prepare(tables::Database& database, const row_plans::Relation& stream) {
    check_watchable(*stream.stream);
    typing::Layout layout =
        decoder_part(typing::layout_of(database.streams(), database.registry(), *stream.stream));
    if (layout.value.definition == nullptr) {
      describe_inferred(stream, layout.key, database.streams().options().limits);
      layout.value = {.definition = inferred.get(), .is_plain = true};
    }
    duckdb::vector<duckdb::LogicalType> types;
    for (size_t place = 0; place < stream.columns.size(); ++place) {
      types.push_back(stream.columns[place].type.logical);
      want(layout, stream, place);
    }
    for (EventPart& one : parts) {
      if (!one.wanted.empty()) one.decoder.emplace(layout, one.part, one.wanted);
    }
    if (!types.empty()) chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  }

  /// Later records may not fit the columns that were inferred, so they are read as a schema's are.
  void describe_inferred(const row_plans::Relation& stream, const typing::Side& keys,
                         const Limits& limits) {
    std::vector<schema::Column> columns;
    for (size_t place = 0; place < stream.columns.size(); ++place) {
      if (!place_in(keys, typing::Part::key, stream.keys[place]))
        columns.push_back({stream.keys[place], stream.columns[place].type.logical});
    }
    if (columns.empty()) return;
    const std::string text = decoder_part(json_schema::language.describe("event", columns, {}));
    inferred = decoder_part(json_schema::language.parse(text, {}, limits));
  }

  void want(const typing::Layout& layout, const row_plans::Relation& stream, size_t place) {
    for (EventPart& one : parts) {
      const typing::Side& side = layout.side(one.part);
      const std::optional<size_t> index = place_in(side, one.part, stream.keys[place]);
      if (!index || side.definition->columns()[*index].type != stream.columns[place].type.logical)
        continue;
      one.wanted.push_back({*index});
      one.places.push_back(place);
      return;
    }
    sql::raise(sql::refuse(sql::Condition::datatype_mismatch,
                           "the schema of stream \"{}\" no longer has column \"{}\" as {}",
                           stream.stream->name, stream.columns[place].name,
                           stream.columns[place].type.name));
  }

  void decode_part(EventPart& one, std::span<const record::Record> records, size_t first) {
    std::vector<duckdb::Vector*> vectors;
    vectors.reserve(one.places.size());
    for (const size_t place : one.places) vectors.push_back(&chunk.data[place]);
    one.decoder->payloads().begin(vectors);
    for (size_t row = 0; row < records.size(); ++row) {
      const std::optional<ByteView> fault = one.decoder->read(records[row], row);
      if (!fault) [[likely]]
        continue;
      events.faults.try_emplace(
          first + row, sql::Condition::data_exception,
          fmt::format("the record's {} does not decode: {}",
                      one.part == typing::Part::key ? "key" : "value", *fault));
    }
    one.decoder->payloads().finish();
  }

  /// A decoder throws if the lists of a chunk take too much memory, so halves are tried then.
  void decode_chunk(std::span<const record::Record> records, size_t first) {
    chunk.Reset();
    const sql::Outcome<void> decoded = sql::catching([&] {
      for (EventPart& one : parts) {
        if (one.decoder) decode_part(one, records, first);
      }
    });
    if (!decoded && records.size() == 1) {
      events.faults.try_emplace(first, decoded.error());
    } else if (!decoded) {
      const size_t half = records.size() / 2;
      decode_chunk(records.first(half), first);
      decode_chunk(records.subspan(half), first + half);
    } else {
      chunk.SetCardinality(records.size());
      for (size_t row = 0; row < records.size(); ++row) {
        rows::read_row(chunk, row,
                       std::span(events.cells).subspan((first + row) * events.width, events.width));
      }
    }
  }

  std::optional<sql::Failure> defect;
  schema::DefinitionHandle inferred;
  std::array<EventPart, 2> parts{{{typing::Part::value}, {typing::Part::key}}};
  duckdb::DataChunk chunk;
  DecodedEvents events;
};

EventDecoder::EventDecoder(tables::Database& database, const row_plans::Relation& stream)
    : state_(std::make_unique<State>()) {
  state_->events.width = stream.columns.size();
  const sql::Outcome<void> prepared = sql::catching([&] { state_->prepare(database, stream); });
  if (!prepared) state_->defect = prepared.error();
}

EventDecoder::~EventDecoder() = default;

const DecodedEvents& EventDecoder::decode(std::span<const record::Record> records) {
  DecodedEvents& events = state_->events;
  events.faults.clear();
  events.cells.resize(records.size() * events.width);
  if (state_->defect) {
    for (size_t place = 0; place < records.size(); ++place)
      events.faults.emplace(place, *state_->defect);
  } else if (events.width > 0) {
    for (size_t first = 0; first < records.size(); first += STANDARD_VECTOR_SIZE) {
      const size_t count = std::min<size_t>(records.size() - first, STANDARD_VECTOR_SIZE);
      state_->decode_chunk(records.subspan(first, count), first);
    }
  }
  for (const auto& [place, fault] : events.faults) {
    std::ranges::fill(std::span(events.cells).subspan(place * events.width, events.width),
                      rows::Datum());
  }
  return events;
}

}  // namespace weir::workflows
