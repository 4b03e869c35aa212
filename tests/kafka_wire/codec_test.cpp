#include <gtest/gtest.h>

#include <random>

#include "kafka_wire/api_versions.hpp"
#include "kafka_wire/fetch.hpp"
#include "kafka_wire/frame.hpp"
#include "kafka_wire/metadata.hpp"
#include "kafka_wire/produce.hpp"

namespace weir::kafka_wire {
namespace {

using namespace std::string_literals;

constexpr size_t max_elements = 1000;

template <typename Request>
Bytes frame_of(const Request& request, int16_t version) {
  Writer writer;
  write_request(writer, request, version, 7, "c");
  const Bytes whole = writer.flatten();
  EXPECT_EQ(load_big_endian<int32_t>(whole.data()), whole.size() - frame_length_bytes);
  return whole.substr(frame_length_bytes);
}

template <typename Request>
std::optional<Request> parse(ByteView frame) {
  Request request;
  const auto header = read_request_header(frame);
  if (!header || !read_request(*header, max_elements, request)) return std::nullopt;
  return request;
}

FetchRequest sample_fetch() {
  return {.cluster_id = "cluster",
          .replica_state = {3, 4},
          .max_wait_ms = 500,
          .topics = {{"a", {1, 2}, {{.partition = 5, .fetch_offset = 6, .high_watermark = 9}}},
                     {"b", {3, 4}, {{.partition = 1}, {.partition = 2}}}},
          .forgotten_topics_data = {{"c", {5, 6}, {7, 8}}},
          .rack_id = "rack"};
}

TEST(Codec, WritesFixedLengthsBeforeTheFlexibleVersionsAndVarintsFromThem) {
  const MetadataRequest request{.topics = {{{.name = "ab"}}}};
  EXPECT_EQ(frame_of(request, 4), "\0\3\0\4\0\0\0\7\0\1c"s + "\0\0\0\1"s + "\0\2ab"s + "\1");
  EXPECT_EQ(frame_of(request, 9), "\0\3\0\x09\0\0\0\7\0\1c\0"s + "\2" + "\3ab\0"s + "\1\0\0\0"s);
}

TEST(Codec, TellsANullArrayFromAnEmptyOne) {
  for (const int16_t version : {1, 12}) {
    const Bytes null = frame_of(MetadataRequest{.topics = std::nullopt}, version);
    EXPECT_FALSE(parse<MetadataRequest>(null)->topics.has_value());
    EXPECT_TRUE(parse<MetadataRequest>(frame_of(MetadataRequest(), version))->topics.has_value());
  }
}

TEST(Codec, RefusesNullWhereTheVersionHasNone) {
  EXPECT_FALSE(parse<MetadataRequest>("\0\3\0\0\0\0\0\7\0\1c\xff\xff\xff\xff"s));
  EXPECT_TRUE(parse<MetadataRequest>("\0\3\0\1\0\0\0\7\0\1c\xff\xff\xff\xff"s));
}

TEST(Codec, KeepsTheFieldsOfEachVersionAndDefaultsTheRest) {
  for (int16_t version = 4; version <= FetchRequest::api.max_version; ++version) {
    SCOPED_TRACE(version);
    const Bytes frame = frame_of(sample_fetch(), version);
    const FetchRequest read = parse<FetchRequest>(frame).value();
    EXPECT_EQ(frame_of(read, version), frame);
    EXPECT_EQ(read.topics[0].topic, version <= 12 ? "a" : "");
    EXPECT_EQ(read.topics[0].topic_id.low, version <= 12 ? 0 : 2);
    EXPECT_EQ(read.topics[0].partitions[0].fetch_offset, 6);
    EXPECT_EQ(read.topics[0].partitions[0].high_watermark, version >= 18 ? 9 : INT64_MAX);
    EXPECT_EQ(read.cluster_id.has_value(), version >= 12);
    EXPECT_EQ(read.replica_state.replica_epoch, version >= 15 ? 4 : -1);
  }
}

TEST(Codec, SkipsTaggedFieldsThatItDoesNotKnow) {
  const Bytes frame = "\0\x12\0\3\0\0\0\7\0\1c"s + "\1\x63\2zz" + "\2x\2y" + "\1\x64\3zzz";
  EXPECT_EQ(parse<ApiVersionsRequest>(frame)->client_software_version, "y");
}

TEST(Codec, GivesTheApiVersionsResponseAHeaderWithoutTags) {
  Writer writer;
  write_response(writer, ApiVersionsResponse{.error_code = Code::unsupported_version}, 3, 7);
  EXPECT_EQ(writer.flatten(), "\0\0\0\x0c\0\0\0\7"s + "\0\x23\1\0\0\0\0\0"s);
}

TEST(Codec, RefusesEveryTruncationOfARequest) {
  for (const int16_t version : {11, 18}) {
    const Bytes frame = frame_of(sample_fetch(), version);
    for (size_t size = 0; size < frame.size(); ++size) {
      EXPECT_FALSE(parse<FetchRequest>(frame.substr(0, size))) << size;
    }
  }
}

TEST(Codec, BoundsTheElementsOfAllArraysTogether) {
  FetchRequest request;
  request.topics.resize(2);
  request.topics[0].partitions.resize(max_elements - 2);
  EXPECT_TRUE(parse<FetchRequest>(frame_of(request, 12)));
  request.topics[1].partitions.resize(1);
  EXPECT_FALSE(parse<FetchRequest>(frame_of(request, 12)));
}

TEST(Codec, AllocatesNothingForALengthThatTheFrameCannotHold) {
  Reader reader("\x7f\xff\xff\xff....", 0, false, SIZE_MAX);
  std::vector<FetchRequest::FetchTopic> topics;
  reader.value(topics);
  EXPECT_FALSE(reader.ok());
  EXPECT_EQ(topics.capacity(), 0);
}

TEST(Codec, ReadsADamagedRequestAsNothingOrAsOneThatSurvivesARoundTrip) {
  std::mt19937 random(1);
  size_t accepted = 0;
  constexpr size_t rounds = 3000;
  for (size_t round = 0; round < rounds; ++round) {
    const int16_t version = round % 2 == 0 ? 11 : 18;
    Bytes frame = frame_of(sample_fetch(), version);
    constexpr size_t after_version = 4;
    frame[after_version + random() % (frame.size() - after_version)] = static_cast<char>(random());
    const auto read = parse<FetchRequest>(frame);
    if (!read) continue;
    ++accepted;
    const Bytes again = frame_of(*read, version);
    EXPECT_EQ(frame_of(parse<FetchRequest>(again).value(), version), again);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, rounds);
}

TEST(Codec, RefersToLargeBatchesAndCopiesSmallOnes) {
  const Bytes large(Writer::least_referenced_bytes, 'L');
  const std::vector<ByteView> batches = {"small", large, "tail"};
  const FetchResponse response{.responses = {{.partitions = {{.records = {.more = batches}}}}}};
  Writer writer;
  write_response(writer, response, 12, 7);
  ASSERT_EQ(writer.piece_count(), 3);
  EXPECT_EQ(writer.piece(1).data(), large.data());

  const Bytes whole = writer.flatten();
  EXPECT_EQ(whole.size(), writer.size());
  FetchResponse read;
  EXPECT_EQ(read_response(ByteView(whole).substr(frame_length_bytes), 12, read), 7);
  EXPECT_EQ(read.responses[0].partitions[0].records.bytes, "small" + large + "tail");
}

TEST(Codec, ReadsRecordsAsAViewOfTheFrame) {
  const ProduceRequest request{.topic_data = {{.name = "t", .partition_data = {{0, {"batch"}}}}}};
  const Bytes frame = frame_of(request, 9);
  EXPECT_EQ(parse<ProduceRequest>(frame)->topic_data[0].partition_data[0].records.bytes.data(),
            frame.data() + frame.find("batch"));
}

}  // namespace
}  // namespace weir::kafka_wire
