#include "cli/records.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include "cli/json.hpp"
#include "files/moment.hpp"
#include "files/names.hpp"
#include "files/number.hpp"

namespace weir::cli {
namespace {

Result<int64_t> parse_timestamp(const std::string& text, std::optional<int> places) {
  const std::optional<Bytes> expanded = places ? std::nullopt : files::expand_compact_date(text);
  if (const std::optional<int64_t> instant = files::parse_instant(expanded ? *expanded : text))
    return *instant;
  Bytes scratch;
  files::Number number;
  if (!files::parse_number(text, files::DecimalMark::point, scratch, number)) {
    return fail(ErrorCode::invalid_argument, "is neither an ISO 8601 time nor an epoch number");
  }
  if (!places) places = number.whole == "0" ? 0 : files::epoch_places(number.whole.size());
  if (!places) {
    return fail(ErrorCode::invalid_argument,
                "is no recent time in any unit; pass --timestamp-unit s, ms, us or ns");
  }
  const Bytes digits = absl::StrCat("000000", number.whole, number.fraction, "000");
  // From the year 1 to the year 9999.
  const int64_t most = number.is_negative ? 62'135'596'800'000 : 253'402'300'799'999;
  int64_t milliseconds = 0;
  if (!absl::SimpleAtoi(digits.substr(0, number.whole.size() + 9 - *places), &milliseconds) ||
      milliseconds > most) {
    return fail(ErrorCode::invalid_argument, "is out of range; check --timestamp-unit");
  }
  return number.is_negative ? -milliseconds : milliseconds;
}

}  // namespace

Result<Stamp> stamp_of(ByteView value, const ProduceOptions& options) {
  Stamp stamp{.key = options.key_field ? json_member(value, *options.key_field) : options.key_text};
  if (options.key_field && !stamp.key) {
    return fail(ErrorCode::invalid_argument,
                "has no value for the field '{}', which --key names; --key-text gives every record "
                "one key",
                *options.key_field);
  }
  if (!options.timestamp_field) return stamp;
  const std::optional<std::string> text = json_member(value, *options.timestamp_field);
  if (!text) {
    return fail(ErrorCode::invalid_argument,
                "has no value for the field '{}', which --timestamp names",
                *options.timestamp_field);
  }
  const Result<int64_t> timestamp = parse_timestamp(*text, options.timestamp_places);
  if (!timestamp) {
    return fail(ErrorCode::invalid_argument, "has the timestamp {}, which {}",
                files::excerpt(*text), timestamp.error().message);
  }
  stamp.timestamp_ms = *timestamp;
  return stamp;
}

Status for_each_record(std::span<const files::Source> sources, const ProduceOptions& options,
                       size_t max_record_bytes, const RecordVisitor& visitor) {
  constexpr int64_t records_between_reports = 1'024;
  for (const files::Source& source : sources) {
    Input input(source, max_record_bytes, visitor.on_pause);
    RecordReader reader(input, options.reading.format);
    for (int64_t count = 0;; ++count) {
      WEIR_LET(record, reader.next());
      if (!record) break;
      if (record->value.size() > max_record_bytes) return input.too_long(record->line);
      const Result<Stamp> stamp = stamp_of(record->value, options);
      if (!stamp) {
        return fail(stamp.error().code, "{} line {} {}", source.name, record->line,
                    stamp.error().message);
      }
      WEIR_TRY(visitor.visit(input, *record, *stamp));
      if (visitor.bar != nullptr && count % records_between_reports == 0 &&
          !source.is_streaming()) {
        visitor.bar->show(source.name, input.share_read());
      }
    }
  }
  return {};
}

}  // namespace weir::cli
