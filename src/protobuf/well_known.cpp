#include "protobuf/well_known.hpp"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <span>

namespace weir::protobuf {
namespace {

struct KnownFile {
  ByteView path;
  ByteView package;
  ByteView declarations;
};

constexpr KnownFile known_files[] = {
    {"confluent/meta.proto", "confluent", R"(
      import "google/protobuf/descriptor.proto";
      message Meta {
        string doc = 1; map<string, string> params = 2; repeated string tags = 3;
        repeated Rule rules = 4;
      }
      message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
      extend google.protobuf.FileOptions { Meta file_meta = 1088; }
      extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
      extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
      extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
      extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; })"},
    {"confluent/type/decimal.proto", "confluent.type",
     "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"},
    {"confluent/types/decimal.proto", "confluent.type",
     R"(import public "confluent/type/decimal.proto";)"},
    {"confluent/type/variant.proto", "confluent.type",
     "message Variant { bytes metadata = 1; bytes value = 2; }"},
    {"google/type/calendar_period.proto", "google.type", R"(
      enum CalendarPeriod {
        CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4; QUARTER = 5;
        HALF = 6; YEAR = 7;
      })"},
    {"google/type/color.proto", "google.type", R"(
      import "google/protobuf/wrappers.proto";
      message Color {
        float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4;
      })"},
    {"google/type/date.proto", "google.type",
     "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"},
    {"google/type/datetime.proto", "google.type", R"(
      import "google/protobuf/duration.proto";
      message DateTime {
        int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
        int32 seconds = 6; int32 nanos = 7;
        oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }
      }
      message TimeZone { string id = 1; string version = 2; })"},
    {"google/type/dayofweek.proto", "google.type", R"(
      enum DayOfWeek {
        DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4;
        FRIDAY = 5; SATURDAY = 6; SUNDAY = 7;
      })"},
    {"google/type/decimal.proto", "google.type", "message Decimal { string value = 1; }"},
    {"google/type/expr.proto", "google.type", R"(
      message Expr {
        string expression = 1; string title = 2; string description = 3; string location = 4;
      })"},
    {"google/type/fraction.proto", "google.type",
     "message Fraction { int64 numerator = 1; int64 denominator = 2; }"},
    {"google/type/interval.proto", "google.type", R"(
      import "google/protobuf/timestamp.proto";
      message Interval {
        google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2;
      })"},
    {"google/type/latlng.proto", "google.type",
     "message LatLng { double latitude = 1; double longitude = 2; }"},
    {"google/type/localized_text.proto", "google.type",
     "message LocalizedText { string text = 1; string language_code = 2; }"},
    {"google/type/money.proto", "google.type",
     "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"},
    {"google/type/month.proto", "google.type", R"(
      enum Month {
        MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
        JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12;
      })"},
    {"google/type/phone_number.proto", "google.type", R"(
      message PhoneNumber {
        message ShortCode { string region_code = 1; string number = 2; }
        oneof kind { string e164_number = 1; ShortCode short_code = 2; }
        string extension = 3;
      })"},
    {"google/type/postal_address.proto", "google.type", R"(
      message PostalAddress {
        int32 revision = 1; string region_code = 2; string language_code = 3;
        string postal_code = 4; string sorting_code = 5; string administrative_area = 6;
        string locality = 7; string sublocality = 8; repeated string address_lines = 9;
        repeated string recipients = 10; string organization = 11;
      })"},
    {"google/type/quaternion.proto", "google.type",
     "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }"},
    {"google/type/timeofday.proto", "google.type",
     "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; "
     "}"},
};

struct KnownMessage {
  ByteView full_name;
  Meaning meaning;
  /// Of the fields from 1 on. A schema is free to declare something else under a known name.
  std::vector<Type> types;
};

const KnownMessage known_messages[] = {
    {"google.protobuf.Timestamp", Meaning::timestamp, {Type::int64, Type::int32}},
    {"google.protobuf.Duration", Meaning::duration, {Type::int64, Type::int32}},
    {"google.type.Date", Meaning::date, {Type::int32, Type::int32, Type::int32}},
    {"google.type.TimeOfDay",
     Meaning::time_of_day,
     {Type::int32, Type::int32, Type::int32, Type::int32}},
    {"confluent.type.Decimal", Meaning::decimal, {Type::bytes, Type::uint32, Type::int32}},
    {"google.protobuf.Struct", Meaning::json_box, {Type::message}},
    {"google.protobuf.ListValue", Meaning::json_box, {Type::message}},
    {"google.protobuf.Value",
     Meaning::json_value,
     {Type::enumeration, Type::float64, Type::string, Type::boolean, Type::message, Type::message}},
    {"google.protobuf.DoubleValue", Meaning::box, {Type::float64}},
    {"google.protobuf.FloatValue", Meaning::box, {Type::float32}},
    {"google.protobuf.Int64Value", Meaning::box, {Type::int64}},
    {"google.protobuf.UInt64Value", Meaning::box, {Type::uint64}},
    {"google.protobuf.Int32Value", Meaning::box, {Type::int32}},
    {"google.protobuf.UInt32Value", Meaning::box, {Type::uint32}},
    {"google.protobuf.BoolValue", Meaning::box, {Type::boolean}},
    {"google.protobuf.StringValue", Meaning::box, {Type::string}},
    {"google.protobuf.BytesValue", Meaning::box, {Type::bytes}},
};

}  // namespace

std::optional<std::string> well_known_file(ByteView path) {
  const auto* const found = std::ranges::find(known_files, path, &KnownFile::path);
  if (found == std::end(known_files)) return std::nullopt;
  return absl::StrCat("syntax = \"proto3\"; package ", found->package, ";", found->declarations);
}

Meaning meaning_of(ByteView full_name, const Message& message) {
  const std::span<const Field> fields = message.fields;
  if (fields.size() == (message.nulls == nullptr ? 1 : 2) &&
      fields[0].parameter(parameter::role) == "content") {
    return Meaning::box;
  }
  const auto* const known = std::ranges::find(known_messages, full_name, &KnownMessage::full_name);
  if (known == std::end(known_messages) || known->types.size() != fields.size()) {
    return Meaning::record;
  }
  for (size_t place = 0; place < fields.size(); ++place) {
    if (fields[place].number != place + 1 || fields[place].type != known->types[place]) {
      return Meaning::record;
    }
  }
  return known->meaning;
}

}  // namespace weir::protobuf
