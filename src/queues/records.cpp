#include "queues/records.hpp"

#include "base/encoding.hpp"

namespace weir::queues {

namespace {

enum class Kind : uint8_t { deliveries = 1 };
constexpr uint8_t value_version = 2;

bool decode_value(ByteView bytes, Record& record) {
  Decoder decoder(bytes);
  uint8_t version = 0;
  decoder(version, record.value.emplace());
  if (version > 1) decoder(record.first_added);
  return version >= 1 && version <= value_version && decoder.ok() && decoder.at_end();
}

}  // namespace

streams::StateChange encode_record(const Record& record) {
  const auto encode_value = [&](const auto& value) {
    return encode(value_version, value, record.first_added);
  };
  return {encode(Kind::deliveries, record.key), record.value.transform(encode_value)};
}

Result<Record> decode_record(ByteView key, std::optional<ByteView> value) {
  Record record;
  Kind kind{};
  if (decode(key, kind, record.key) && kind == Kind::deliveries &&
      (!value || decode_value(*value, record))) {
    return record;
  }
  return fail(ErrorCode::unsupported,
              "a queue's stored record is in a format that this version cannot read; run the "
              "version of Weir that wrote this data directory, or a later one");
}

}  // namespace weir::queues
