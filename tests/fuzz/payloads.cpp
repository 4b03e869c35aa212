#include "fuzz/payloads.hpp"

#include <duckdb/common/types/vector.hpp>

#include "schema/column.hpp"

namespace weir::fuzz {
namespace {

using duckdb::LogicalType;
using duckdb::Value;
using schema::Definition;

constexpr uint8_t own_schema_flag = 0x80;

/// One row of vectors for some of a definition's columns.
struct Row {
  Row(const Definition& definition, size_t stride) {
    for (size_t index = 0; stride > 0 && index < definition.columns().size(); index += stride) {
      wanted.push_back({index});
      owned.push_back(std::make_unique<duckdb::Vector>(definition.columns()[index].type, 1));
      vectors.push_back(owned.back().get());
    }
  }

  /// The fault, if there is one.
  std::optional<std::string> read(const Definition& reader, const Definition& writer,
                                  ByteView payload) {
    const auto decoder = reader.make_decoder(wanted, {.max_list_bytes = 256 * kib});
    const Padded padded(payload);
    decoder->begin(vectors);
    const std::optional<std::string> fault(decoder->read(writer, padded.view(), 0));
    decoder->finish();
    return fault;
  }

  [[nodiscard]] std::optional<Bytes> write(const Definition& definition) const {
    const auto encoder = definition.make_encoder();
    encoder->begin(vectors);
    Bytes payload;
    return encoder->write(0, payload) ? std::optional(payload) : std::nullopt;
  }

  std::vector<schema::Wanted> wanted;
  std::vector<std::unique_ptr<duckdb::Vector>> owned;
  std::vector<duckdb::Vector*> vectors;
};

void try_payload(const Definition& writer, const Definition& reader, ByteView payload) {
  Row all(reader, 1);
  const bool has_fault = all.read(reader, writer, payload).has_value();
  WEIR_ASSERT(Row(reader, 0).read(reader, writer, payload).has_value() == has_fault);
  WEIR_ASSERT(Row(reader, 3).read(reader, writer, payload).has_value() == has_fault);
  if (has_fault) return;
  for (size_t index = 0; index < all.vectors.size(); ++index) {
    const Value value = all.vectors[index]->GetValue(0);
    if (value.IsNull() && reader.columns()[index].is_required) return;
    // This throws on text that is not UTF-8, and on a date or a time that DuckDB cannot show.
    static_cast<void>(value.ToString());
  }
  const std::optional<Bytes> written = all.write(reader);
  WEIR_ASSERT(!written || !Row(reader, 1).read(reader, reader, *written));
}

Sample declared_sample(const schema::Language& language) {
  const std::pair<LogicalType, const char*> cells[] = {
      {LogicalType::BOOLEAN, "true"},
      {LogicalType::TINYINT, "-3"},
      {LogicalType::INTEGER, "70000"},
      {LogicalType::BIGINT, "-9007199254740993"},
      {LogicalType::UINTEGER, "4000000000"},
      {LogicalType::UBIGINT, "18446744073709551615"},
      {LogicalType::HUGEINT, "-18446744073709551617"},
      {LogicalType::FLOAT, "0.5"},
      {LogicalType::DOUBLE, "1e-7"},
      {LogicalType::DECIMAL(9, 2), "-12.34"},
      {LogicalType::VARCHAR, "some text, \"é\""},
      {LogicalType::BLOB, "\\x00\\xFF"},
      {LogicalType::DATE, "2024-02-29"},
      {LogicalType::TIME, "01:02:03.5"},
      {LogicalType::TIME_TZ, "01:02:03+04:30"},
      {LogicalType::TIMESTAMP, "2024-02-29 01:02:03.000004"},
      {LogicalType::TIMESTAMP_NS, "2024-02-29 01:02:03.000000004"},
      {LogicalType::TIMESTAMP_TZ, "2024-02-29 01:02:03+00"},
      {LogicalType::INTERVAL, "1 month 2 days 3 seconds"},
      {LogicalType::UUID, "0f0e0d0c-0b0a-0908-0706-050403020100"},
      {LogicalType::JSON(), R"({"a":[1,null,"b"]})"},
      {LogicalType::LIST(LogicalType::LIST(LogicalType::INTEGER)), "[[1, NULL], []]"},
      {LogicalType::STRUCT({{"a b", LogicalType::VARCHAR}}), "{'a b': c}"},
      {LogicalType::MAP(LogicalType::VARCHAR, LogicalType::DOUBLE), "{a=1, b=NULL}"},
      {LogicalType::MAP(LogicalType::INTEGER, LogicalType::VARCHAR), "{1=a, 2=b}"},
  };
  std::vector<schema::Column> columns;
  for (const auto& [type, text] : cells) {
    columns.push_back({"c" + std::to_string(columns.size()), type, false, Value()});
  }
  const std::string text = language.describe("declared", columns, {}).value();
  const schema::DefinitionHandle definition = language.parse(text, {}, {}).value();
  const Row row(*definition, 1);
  for (size_t index = 0; index < columns.size(); ++index) {
    row.vectors[index]->SetValue(0, Value(cells[index].second).DefaultCastAs(cells[index].first));
  }
  return {text, row.write(*definition).value()};
}

}  // namespace

PayloadFuzzer::PayloadFuzzer(const schema::Language& language, std::vector<Sample> samples)
    : language_(language), samples_(std::move(samples)) {
  samples_.push_back(declared_sample(language));
  for (const auto& [text, payload] : samples_) {
    const Definition& definition = *definitions_.emplace_back(language.parse(text, {}, {}).value());
    WEIR_ASSERT(!Row(definition, 1).read(definition, definition, payload));
  }
}

std::vector<Bytes> PayloadFuzzer::seeds() const {
  std::vector<Bytes> seeds;
  for (size_t writer = 0; writer < samples_.size(); ++writer) {
    const auto& [text, payload] = samples_[writer];
    for (size_t reader = 0; reader < samples_.size(); ++reader) {
      seeds.push_back(Bytes{static_cast<char>(writer), static_cast<char>(reader)} + payload);
    }
    Bytes seed{static_cast<char>(own_schema_flag | writer), static_cast<char>(writer)};
    seeds.push_back(seed.append(text).append(1, '\0').append(payload));
  }
  return seeds;
}

schema::DefinitionHandle PayloadFuzzer::try_schema(ByteView text) const {
  const auto parsed = language_.parse(text, {}, {});
  if (!parsed) return nullptr;
  // The registry stores one of these texts, and must be able to read it again.
  const Definition& definition = **parsed;
  WEIR_ASSERT(language_.parse(definition.text(), {}, {}).value()->text() == definition.text());
  WEIR_ASSERT(language_.parse(definition.normalized_text(), {}, {}).has_value());
  return *parsed;
}

void PayloadFuzzer::try_input(ByteView input) const {
  const uint8_t first = take_byte(input);
  const Definition& writer = *definitions_[(first & ~own_schema_flag) % definitions_.size()];
  const Definition& reader = *definitions_[take_byte(input) % definitions_.size()];
  try {
    if ((first & own_schema_flag) == 0) return try_payload(writer, reader, input);
    const ByteView text = input.substr(0, input.find('\0'));
    const ByteView payload = input.substr(std::min(text.size() + 1, input.size()));
    const schema::DefinitionHandle own = try_schema(text);
    if (own == nullptr) return;
    static_cast<void>(own->objections_to(writer));
    static_cast<void>(reader.objections_to(*own));
    try_payload(*own, *own, payload);
    try_payload(writer, *own, payload);
    try_payload(*own, reader, payload);
  } catch (const duckdb::OutOfMemoryException&) {  // NOLINT(bugprone-empty-catch)
    // This is how a decoder says that the lists pass their limit.
  }
}

}  // namespace weir::fuzz
