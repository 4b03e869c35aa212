#include <gtest/gtest.h>

#include <duckdb/common/types/vector.hpp>
#include <random>

#include "protobuf/language.hpp"
#include "record/compression.hpp"
#include "schema/column.hpp"

namespace weir::protobuf {
namespace {

using duckdb::LogicalType;
using duckdb::Value;
using schema::Column;
using schema::DefinitionHandle;

DefinitionHandle parsed(const Result<std::string>& text) {
  if (!text) throw std::runtime_error(text.error().message);
  const Result<DefinitionHandle> definition = language.parse(*text, {}, Limits());
  if (!definition) throw std::runtime_error(definition.error().message);
  return *definition;
}

/// An empty vector for each column.
struct Chunk {
  explicit Chunk(const schema::Definition& definition) {
    for (const Column& column : definition.columns()) {
      wanted.push_back({vectors.size()});
      vectors.push_back(owned.emplace_back(std::make_unique<duckdb::Vector>(column.type, 4)).get());
    }
  }

  std::vector<std::unique_ptr<duckdb::Vector>> owned;
  std::vector<duckdb::Vector*> vectors;
  std::vector<schema::Wanted> wanted;
};

Bytes encode(const schema::Definition& definition, const std::vector<std::string>& texts) {
  const Chunk chunk(definition);
  for (size_t index = 0; index < texts.size(); ++index) {
    const Value value = texts[index] == "NULL" ? Value() : Value(texts[index]);
    chunk.vectors[index]->SetValue(0, value.DefaultCastAs(definition.columns()[index].type));
  }
  const auto encoder = definition.make_encoder();
  encoder->begin(chunk.vectors);
  Bytes payload;
  const Status written = encoder->write(0, payload);
  if (!written) throw std::runtime_error(written.error().message);
  return payload;
}

/// Each column's text, or the fault alone, which a decoder that wants no column must find too.
std::vector<std::string> decode(const schema::Definition& definition, const Bytes& payload) {
  // No more than the padding is readable, and the padding is not zeros.
  std::vector<char> padded(payload.size() + record::read_padding_bytes, '\x81');
  std::ranges::copy(payload, padded.begin());
  const ByteView bytes(padded.data(), payload.size());
  const Chunk chunk(definition);
  const auto decoder = definition.make_decoder(chunk.wanted, {});
  decoder->begin(chunk.vectors);
  const std::optional<ByteView> fault = decoder->read(definition, bytes, 0);
  decoder->finish();
  const auto checker = definition.make_decoder({}, {});
  EXPECT_EQ(checker->read(definition, bytes, 0), fault);
  if (fault) return {std::string(*fault)};
  std::vector<std::string> texts;
  texts.reserve(chunk.vectors.size());
  for (const duckdb::Vector* vector : chunk.vectors) {
    texts.push_back(vector->GetValue(0).ToString());
  }
  return texts;
}

struct Sample {
  DefinitionHandle definition;
  std::vector<std::string> texts;
};

Sample declared_sample() {
  const LogicalType numbers = LogicalType::LIST(LogicalType::SMALLINT);
  const std::vector<std::pair<LogicalType, std::string>> cells = {
      {LogicalType::BOOLEAN, "true"},
      {LogicalType::TINYINT, "-128"},
      {LogicalType::UBIGINT, "18446744073709551615"},
      {LogicalType::HUGEINT, "-170141183460469231731687303715884105727"},
      {LogicalType::FLOAT, "0.1"},
      {LogicalType::DECIMAL(38, 4), "-1234567890123456789012345678901234.5678"},
      {LogicalType::VARCHAR, "grüße"},
      {LogicalType::BLOB, "\\x00\\xFF"},
      {LogicalType::DATE, "1969-12-31"},
      {LogicalType::TIME, "23:59:59.999999"},
      {LogicalType::TIME_TZ, "01:02:03.5-05:30"},
      {LogicalType::TIMESTAMP, "1969-12-31 23:59:59.5"},
      {LogicalType::TIMESTAMP_NS, "2026-01-02 03:04:05.123456789"},
      {LogicalType::INTERVAL, "1 month -2 days 00:00:03"},
      {LogicalType::UUID, "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"},
      {LogicalType::JSON(), R"({"a": [1, null]})"},
      {numbers, "NULL"},
      {LogicalType::LIST(numbers), "[[1, NULL], NULL, []]"},
      {LogicalType::MAP(LogicalType::VARCHAR, numbers), "{b=NULL, a=[2]}"},
      {LogicalType::MAP(LogicalType::BIGINT, LogicalType::DATE), "{-1=NULL, 0=2026-01-02}"},
      {LogicalType::MAP(LogicalType::DATE, numbers), "{2026-01-02=NULL, 2026-01-03=[NULL]}"},
      {LogicalType::STRUCT({{"a b", numbers}, {"c", LogicalType::DOUBLE}}),
       "{'a b': [3], 'c': NULL}"},
  };
  std::vector<Column> columns;
  Sample sample;
  for (const auto& [type, text] : cells) {
    columns.push_back({"column " + std::to_string(columns.size()), type, false, Value()});
    sample.texts.push_back(text);
  }
  sample.definition = parsed(language.describe("every.type", columns, {}));
  return sample;
}

Sample registered_sample() {
  return {parsed(R"(
    syntax = "proto2";
    import "google/protobuf/struct.proto";
    import "google/protobuf/wrappers.proto";
    message Tree {
      required sint32 id = 1;
      optional group Part = 2 { repeated fixed32 sizes = 3 [packed = true]; }
      oneof label { string name = 4; Color color = 5; }
      repeated Tree children = 6;
      optional google.protobuf.Struct extra = 7;
      optional google.protobuf.Int64Value count = 536870911;
      enum Color { RED = 3; }
    })"),
          {"-7", "{'sizes': [1, 2]}", "NULL", "RED", R"(['{"id":1,"name":"x","children":[]}'])",
           R"({"a":[1.5,null,{"b":true}]})", "0"}};
}

TEST(Codec, ValuesOfEveryTypeComeBackAsTheyWereWritten) {
  for (const Sample& sample : {declared_sample(), registered_sample()}) {
    const std::vector<std::string> texts =
        decode(*sample.definition, encode(*sample.definition, sample.texts));
    EXPECT_EQ(texts, sample.texts);
    EXPECT_EQ(parsed(sample.definition->text())->text(), sample.definition->text());
    EXPECT_EQ(parsed(*sample.definition->text_as("serialized"))->text(), sample.definition->text());
  }
}

TEST(Codec, DamagedPayloadsAreRowsOrFaultsWhicheverColumnsAreWanted) {
  std::mt19937 random(1);
  for (const Sample& sample : {declared_sample(), registered_sample()}) {
    const Bytes intact = encode(*sample.definition, sample.texts);
    int faults = 0;
    constexpr int rounds = 1'000;
    for (int round = 0; round < rounds; ++round) {
      Bytes payload = intact;
      if (round % 3 == 0) payload += intact.substr(1);
      payload[random() % payload.size()] = static_cast<char>(random());
      if (round % 4 == 0) payload.resize(random() % payload.size());
      faults += decode(*sample.definition, payload).size() == 1 ? 1 : 0;
    }
    EXPECT_GT(faults, rounds / 4);
    EXPECT_LT(faults, rounds);
  }
}

}  // namespace
}  // namespace weir::protobuf
