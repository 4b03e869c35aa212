#include "record/validation.hpp"

#include <gtest/gtest.h>
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <random>

#include "record/builder.hpp"
#include "record/compression.hpp"
#include "record/repack.hpp"

namespace weir::record {
namespace {

Bytes sample(size_t value_bytes = 10) {
  BatchBuilder builder;
  const std::array headers{Header{"name", "value"}, Header{"null", std::nullopt}};
  builder.add(Timestamp(50), "key", Bytes(value_bytes, 'v'), headers);
  builder.add(Timestamp(20), std::nullopt, std::nullopt);
  builder.add(Timestamp(90), "", "");
  return builder.finish();
}

Bytes compress(Codec codec, Bytes plain, LZ4F_blockMode_t blocks) {
  Bytes packed(plain.size() + 1024, '\0');
  if (codec == Codec::snappy) {
    snappy::Compress(plain.data(), plain.size(), &packed);
  } else if (codec == Codec::lz4) {
    const LZ4F_preferences_t preferences{.frameInfo = {.blockMode = blocks}};
    packed.resize(
        LZ4F_compressFrame(packed.data(), packed.size(), plain.data(), plain.size(), &preferences));
  } else if (codec == Codec::zstd) {
    packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  } else {
    z_stream stream{.next_in = reinterpret_cast<Bytef*>(plain.data()),
                    .avail_in = static_cast<uInt>(plain.size()),
                    .next_out = reinterpret_cast<Bytef*>(packed.data()),
                    .avail_out = static_cast<uInt>(packed.size())};
    deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    deflate(&stream, Z_FINISH);
    packed.resize(stream.total_out);
    deflateEnd(&stream);
  }
  return packed;
}

Bytes compressed(Codec codec, const Bytes& batch, LZ4F_blockMode_t blocks = LZ4F_blockIndependent) {
  Bytes bytes =
      batch.substr(0, layout::records) + compress(codec, batch.substr(layout::records), blocks);
  bytes[layout::attributes + 1] = static_cast<char>(codec);
  seal(bytes);
  return bytes;
}

std::optional<ErrorCode> refusal(Bytes bytes, const Limits& limits = {}, bool reseal = true) {
  if (reseal) seal(bytes);
  const auto validated = validate(bytes, limits);
  return validated ? std::nullopt : std::optional(validated.error().code);
}

template <typename Integer>
Bytes with(size_t position, Integer value) {
  Bytes bytes = sample();
  store_big_endian(bytes.data() + position, value);
  return bytes;
}

TEST(Validation, TakesTimestampsFromTheRecordsAndNotTheHeader) {
  Bytes bytes = with<int64_t>(layout::max_timestamp, 5);
  seal(bytes);
  EXPECT_EQ(validate(bytes, {}).value().timestamps, (TimestampRange{Timestamp(20), Timestamp(90)}));
}

TEST(Validation, RefusesBrokenFrames) {
  EXPECT_EQ(refusal(with<int8_t>(70, 0), {}, false), ErrorCode::corrupt_batch);
  EXPECT_EQ(refusal(with<int32_t>(layout::length, 1 << 30), {}, false), ErrorCode::corrupt_batch);
  EXPECT_EQ(refusal(with<int32_t>(layout::length, -1), {}, false), ErrorCode::corrupt_batch);
  EXPECT_EQ(refusal(sample().substr(0, 30), {}, false), ErrorCode::corrupt_batch);
  EXPECT_EQ(refusal(sample() + sample(), {}, false), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(sample(), {.max_batch_bytes = 64}), ErrorCode::batch_too_large);
}

TEST(Validation, RefusesIntactBatchesThatBreakTheRules) {
  EXPECT_EQ(refusal(with<int8_t>(layout::magic, 1)), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(with<int32_t>(layout::record_count, 4)), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(with<int64_t>(layout::producer_id, 1)), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(with<int16_t>(layout::attributes, 0x20)), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(with<int16_t>(layout::attributes, 5)), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(sample() + "x"), ErrorCode::invalid_batch);
  EXPECT_EQ(refusal(sample().substr(0, sample().size() - 1)), ErrorCode::invalid_batch);
}

TEST(Validation, RefusesWhatJavaClientsCannotRead) {
  EXPECT_EQ(refusal(compressed(Codec::lz4, sample(200'000), LZ4F_blockLinked)),
            ErrorCode::invalid_batch);
  const auto with_offset_in = [](size_t bytes) {
    BatchBuilder builder;
    builder.add({}, {}, {});
    Bytes batch = builder.finish();
    batch[layout::records] += static_cast<char>(2 * (bytes - 1));
    return batch.insert(layout::records + 3, bytes - 1, '\x80');
  };
  EXPECT_EQ(refusal(with_offset_in(5)), std::nullopt);
  EXPECT_EQ(refusal(with_offset_in(6)), ErrorCode::invalid_batch);
}

/// A batch whose records have these expected offsets; an empty text means no such header.
Result<Findings> validate_expecting(const std::vector<std::optional<ByteView>>& texts) {
  BatchBuilder builder;
  for (const auto& text : texts) {
    const std::array headers{Header{"other", "x"}, Header{expected_offset_header, text}};
    builder.add({}, {}, {}, std::span(headers).first(text == "" ? 1 : 2));
  }
  return validate(builder.finish(), {});
}

TEST(Validation, AnyRecordMayNameItsOffset) {
  EXPECT_EQ(validate_expecting({"", ""}).value().expected_offset, std::nullopt);
  EXPECT_EQ(validate_expecting({"0"}).value().expected_offset, Offset(0));
  EXPECT_EQ(validate_expecting({"", "", "007"}).value().expected_offset, Offset(5));
  EXPECT_EQ(validate_expecting({"5", "", "7"}).value().expected_offset, Offset(5));
  EXPECT_EQ(validate_expecting({"9223372036854775807"}).value().expected_offset, Offset::max());
}

TEST(Validation, RefusesOffsetsThatAreMalformedOrCannotAllHold) {
  for (const auto& texts :
       std::vector<std::vector<std::optional<ByteView>>>{{"-1"},
                                                         {"-0"},
                                                         {"+1"},
                                                         {" 1"},
                                                         {"1 "},
                                                         {"0x1"},
                                                         {"1.0"},
                                                         {"9223372036854775808"},
                                                         {std::nullopt},
                                                         {"5", "5"},
                                                         {"", "0"}}) {
    const auto findings = validate_expecting(texts);
    ASSERT_FALSE(findings) << texts.front().value_or("null");
    EXPECT_EQ(findings.error().code, ErrorCode::invalid_batch);
    EXPECT_TRUE(findings.error().message.contains(expected_offset_header));
  }
}

class EachCodec : public testing::TestWithParam<Codec> {};

TEST_P(EachCodec, GivesBackTheRecords) {
  Decompressor decompressor;
  for (const size_t value_bytes : {0, 65'500, 3'000'000, 7}) {
    const Bytes plain = sample(value_bytes);
    const Bytes packed = compressed(GetParam(), plain);
    EXPECT_EQ(refusal(packed), std::nullopt);
    EXPECT_TRUE(decompressor.records_of(Batch(packed)).value() == Batch(plain).payload());
  }
}

TEST_P(EachCodec, RepackingThereAndBackGivesTheSameBatch) {
  Decompressor decompressor;
  for (const size_t value_bytes : {0, 3'000'000}) {
    const Bytes plain = sample(value_bytes);
    const Bytes packed = repack(Batch(plain), Batch(plain).payload(), 3, GetParam()).value();
    ASSERT_EQ(Batch(packed).codec(), GetParam());
    ASSERT_EQ(refusal(packed, {}, false), std::nullopt);
    EXPECT_LT(packed.size(), 200'000);
    const ByteView records = decompressor.records_of(Batch(packed)).value();
    EXPECT_TRUE(repack(Batch(packed), records, 3, Codec::none).value() == plain);
  }
}

TEST_P(EachCodec, ABatchRepackedWithoutRecordsKeepsItsOffsets) {
  const Bytes empty = repack(Batch(compressed(GetParam(), sample())), {}, 0, GetParam()).value();
  EXPECT_EQ(empty.size(), layout::records);
  EXPECT_EQ(Batch(empty).codec(), Codec::none);
  EXPECT_EQ(Batch(empty).end_offset(), Offset(3));
  EXPECT_TRUE(Batch(empty).checksum_holds());
}

TEST_P(EachCodec, StopsExactlyAtTheDecompressedLimit) {
  const Bytes plain = sample(1 * mib);
  const Bytes packed = compressed(GetParam(), plain);
  const size_t bytes = Batch(plain).payload().size();
  EXPECT_EQ(refusal(packed, {.max_decompressed_bytes = bytes}), std::nullopt);
  EXPECT_EQ(refusal(packed, {.max_decompressed_bytes = bytes - 1}), ErrorCode::batch_too_large);
  EXPECT_EQ(refusal(packed, {.max_decompressed_bytes = 1000}), ErrorCode::batch_too_large);
}

TEST_P(EachCodec, RefusesAPayloadThatIsCutShortOrOverlong) {
  const Bytes packed = compressed(GetParam(), sample());
  for (size_t size = layout::records; size < packed.size(); ++size) {
    ASSERT_EQ(refusal(packed.substr(0, size)), ErrorCode::invalid_batch) << size;
  }
  EXPECT_EQ(refusal(packed + "junk"), ErrorCode::invalid_batch);
}

TEST_P(EachCodec, WhateverIsAcceptedCanBeReadWhole) {
  std::mt19937 random(1);
  int accepted = 0;
  Decompressor decompressor;
  for (int round = 0; round < 3000; ++round) {
    Bytes plain = sample();
    plain[layout::records + random() % (plain.size() - layout::records)] =
        static_cast<char>(random());
    const Bytes packed = compressed(GetParam(), plain);
    if (refusal(packed)) continue;
    ++accepted;
    Cursor cursor(Batch(packed), *decompressor.records_of(Batch(packed)));
    Offset next;
    for (Record record; cursor.next(record); next = next + 1) {
      ASSERT_EQ(record.offset, next);
      ASSERT_TRUE(for_each_header(record, [](const Header&) {}));
    }
    ASSERT_EQ(next, Offset(3));
  }
  EXPECT_GT(accepted, 500);
  EXPECT_LT(accepted, 2500);
}

INSTANTIATE_TEST_SUITE_P(, EachCodec,
                         testing::Values(Codec::gzip, Codec::snappy, Codec::lz4, Codec::zstd));

}  // namespace
}  // namespace weir::record
