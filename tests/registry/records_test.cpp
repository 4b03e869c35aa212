#include "registry/records.hpp"

#include <gtest/gtest.h>

#include "registry/ledger.hpp"
#include "streams/state_log.hpp"

namespace weir::registry {
namespace {

using namespace std::string_literals;

constexpr TenantId tenant(7);

/// Released versions have stored these bytes, so they never change.
void expect_stored_as(const Record& record, const Bytes& key, const std::optional<Bytes>& value) {
  const streams::StateChange written = encode_record(tenant, record);
  EXPECT_EQ(written.key, key);
  EXPECT_EQ(written.value, value);
  const auto read = decode_record(key, value);
  ASSERT_TRUE(read);
  const streams::StateChange again = encode_record(read->first, read->second);
  EXPECT_EQ(again.key, key);
  EXPECT_EQ(again.value, value);
}

TEST(RegistryRecords, ASchemaKeepsItsBytes) {
  const Content content{schema::Format::protobuf, "text", {{"n", "su", 3, SchemaId(5)}}};
  expect_stored_as(SchemaRecord{SchemaId(100), "0123456789ABCDEF", content}, "\1\7\310\1",
                   "\1\20"
                   "0123456789ABCDEF"
                   "\2\4text\1\1n\2su\6\12");
}

TEST(RegistryRecords, AVersionKeepsItsBytes) {
  expect_stored_as(VersionRecord{"su", {2, SchemaId(3), true, false}}, "\2\7\2su\4", "\1\6\1\0"s);
  expect_stored_as(VersionRecord{"su", {2, SchemaId(3), false, true}}, "\2\7\2su\4", "\1\6\0\1"s);
  expect_stored_as(VersionRecord{"su", {2}, true}, "\2\7\2su\4", std::nullopt);
}

TEST(RegistryRecords, APolicyKeepsItsBytes) {
  const Policy policy{Level::full_transitive, Normalization::always, Mode::importing};
  expect_stored_as(PolicyRecord{"su", policy}, "\3\7\2su", "\1\7\2\3");
  expect_stored_as(PolicyRecord{}, "\3\7\0"s, std::nullopt);
}

TEST(RegistryRecords, ALaterFormatIsRefused) {
  EXPECT_EQ(decode_record("\4\7\2su", "\1").error().code, ErrorCode::unsupported);
  EXPECT_EQ(decode_record("\3\7\2su", "\2\7\2\3").error().code, ErrorCode::unsupported);
  EXPECT_EQ(decode_record("\3\7\2su", "\1\10\2\3").error().code, ErrorCode::unsupported);
}

TEST(RegistryRecords, AVersionWithoutItsSchemaIsDamage) {
  const Limits limits;
  Ledger ledger(limits);
  EXPECT_EQ(ledger.apply(VersionRecord{"su", {1, SchemaId(1)}}).error().code, ErrorCode::damaged);
}

}  // namespace
}  // namespace weir::registry
