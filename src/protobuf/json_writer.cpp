#include "protobuf/json_writer.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <absl/time/time.h>

#include <charconv>
#include <cmath>

#include "schema/json_parser.hpp"

namespace weir::protobuf {
namespace {

bool is_next(const Field& field, const char* next, const char* end) {
  return next < end && read_varint(next).value >> 3 == field.number;
}

const Field* counterpart(const Field& written, const Field& read, uint32_t number) {
  return (read.message != nullptr ? read : written).message->find(number);
}

std::string real_text(double value, Type type) {
  if (std::isnan(value)) return "\"NaN\"";
  if (std::isinf(value)) return value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  char text[32];
  return {text, type == Type::float32
                    ? std::to_chars(text, std::end(text), static_cast<float>(value)).ptr
                    : std::to_chars(text, std::end(text), value).ptr};
}

std::string moment_text(const Datum& datum) {
  const auto seconds = static_cast<int64_t>(datum.number / nanoseconds_per_second);
  const auto nanos = static_cast<int64_t>(datum.number % nanoseconds_per_second);
  if (datum.kind == Datum::Kind::instant) {
    const absl::Time time = absl::FromUnixSeconds(seconds) + absl::Nanoseconds(nanos);
    return absl::FormatTime("\"%E4Y-%m-%dT%H:%M:%E*SZ\"", time, absl::UTCTimeZone());
  }
  std::string text = absl::StrFormat("\"%s%d.%09d", datum.number < 0 ? "-" : "", std::abs(seconds),
                                     std::abs(nanos));
  text.erase(nanos == 0 ? text.find('.') : text.find_last_not_of('0') + 1);
  return text + "s\"";
}

}  // namespace

std::optional<ByteView> JsonWriter::write(const Field& written, const Field* read, ByteView message,
                                          size_t max_nesting, Fault& fault) {
  fault_ = &fault;
  // Two bytes can stand for a message with thousands of fields at their defaults.
  max_bytes_ = std::min(64 * kib + 512 * message.size(), 256 * mib);
  text_.clear();
  if (!write_value({written, read != nullptr ? *read : written}, {.bytes = message}, max_nesting)) {
    return std::nullopt;
  }
  return text_;
}

bool JsonWriter::write_value(Pair field, const Token& token, size_t depth) {
  if (text_.size() > max_bytes_) return fault_->set("is too large as JSON");
  const Meaning meaning = field.written.meaning;
  if (meaning != Meaning::scalar && meaning != Meaning::timestamp && meaning != Meaning::duration) {
    return depth > 0 ? write_message(field, token.bytes, depth - 1) : fault_->set(too_deep);
  }
  Datum datum;
  const Problem problem = read_datum(field.written, token, datum);
  return problem != nullptr ? fault_->set(problem) : write_datum(field, datum);
}

bool JsonWriter::write_message(Pair field, ByteView rest, size_t depth) {
  const Message& written = *field.written.message;
  const Meaning meaning = field.written.meaning;
  const bool is_object =
      meaning != Meaning::box && meaning != Meaning::json_box && meaning != Meaning::json_value;
  const size_t start = text_.size();
  if (is_object) text_ += '{';
  const char* next = rest.data();
  std::vector<bool> set_oneofs(written.oneofs.size());
  for (const Field* const member : written.wire_order) {
    const bool is_present = is_next(*member, next, rest.end());
    if (!is_present && member->label == Label::required) {
      return fault_->set(missing) || fault_->within(member->name);
    }
    if (!is_present && member->has_presence) continue;
    if (member->oneof >= 0) {
      if (set_oneofs[member->oneof]) return fault_->set(cut_short);
      set_oneofs[member->oneof] = true;
    }
    const Field* const read =
        is_object ? counterpart(field.written, field.read, member->number) : member;
    const size_t before = text_.size();
    if (is_object && read != nullptr) text_.append("\"").append(read->name).append("\":");
    if (!write_field({*member, read != nullptr ? *read : *member}, next, rest.end(), depth)) {
      return is_object && fault_->within(member->name);
    }
    if (is_object) text_ += ',';
    if (read == nullptr || (meaning == Meaning::json_value && member->number == 1)) {
      text_.resize(before);
    }
  }
  if (next != rest.end()) return fault_->set(cut_short);
  if (is_object && field.read.message != nullptr && field.read.message != &written) {
    for (const Field* const added : field.read.message->wire_order) {
      if (added->has_presence || written.find(added->number) != nullptr) continue;
      text_.append("\"").append(added->name).append("\":");
      if (!write_field({*added, *added}, next, next, depth)) return false;
      text_ += ',';
    }
  }
  if (is_object) close('}');
  if (text_.size() == start) text_ += "null";
  return true;
}

bool JsonWriter::write_field(Pair field, const char*& next, const char* end, size_t depth) {
  if (field.written.is_map && field.written.message->is_map_entry) {
    return write_map(field, next, end, depth);
  }
  const bool is_list = field.written.is_repeated();
  if (!is_list && !is_next(field.written, next, end)) return write_value(field, {}, depth);
  if (is_list) text_ += '[';
  bool is_written = true;
  next = each_value(field.written, next, end, [&](const char* start, const char* bound) {
    Token token{.wire = wire_of(field.written.type)};
    const char* const after = read_value(start, bound, token);
    if (after != nullptr) is_written = write_value(field, token, depth);
    if (is_list) text_ += ',';
    return is_written ? after : nullptr;
  });
  if (next == nullptr) return is_written && fault_->set(cut_short);
  if (is_list) close(']');
  return true;
}

bool JsonWriter::write_map(Pair field, const char*& next, const char* end, size_t depth) {
  std::vector<MapEntry> entries;
  next = read_entries(field.written, next, end, entries);
  if (next == nullptr) return fault_->set(cut_short);
  const Field& key = field.written.message->fields[0];
  const Field& value = field.written.message->fields[1];
  const Field* const read = counterpart(field.written, field.read, value.number);
  const ByteView quote = key.type == Type::string ? "" : "\"";
  text_ += '{';
  for (const MapEntry& entry : entries) {
    const ByteView parts = read_sized(entry.start, end);
    const char* part = parts.data();
    text_ += quote;
    if (!write_field({key, key}, part, parts.end(), depth)) return false;
    text_.append(quote) += ':';
    if (!write_field({value, read != nullptr ? *read : value}, part, parts.end(), depth)) {
      return false;
    }
    if (part != parts.end()) return fault_->set(cut_short);
    text_ += ',';
  }
  close('}');
  return true;
}

bool JsonWriter::write_datum(Pair field, const Datum& datum) {
  switch (datum.kind) {
    case Datum::Kind::integer:
      if (const Enum* const names = field.read.enumeration) {
        const auto found = names->names.find(static_cast<int32_t>(datum.number));
        if (found != names->names.end() && found->first == datum.number) {
          write_string(found->second);
          return true;
        }
      }
      if (field.read.type == Type::boolean && (datum.number == 0 || datum.number == 1)) {
        text_ += datum.number != 0 ? "true" : "false";
      } else {
        text_ += datum.number < 0 ? std::to_string(static_cast<int64_t>(datum.number))
                                  : std::to_string(static_cast<uint64_t>(datum.number));
      }
      return true;
    case Datum::Kind::real:
      text_ += real_text(datum.real, field.written.type);
      return true;
    case Datum::Kind::text:
    case Datum::Kind::blob:
      if (field.read.type == Type::bytes ||
          (field.read.type != Type::string && datum.kind == Datum::Kind::blob)) {
        write_string(absl::Base64Escape(datum.bytes));
        return true;
      }
      write_string(datum.bytes);
      return schema::is_utf8(datum.bytes) || fault_->set(not_utf8);
    default:
      text_ += moment_text(datum);
      return true;
  }
}

void JsonWriter::write_string(ByteView text) {
  text_ += '"';
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) < ' ') {
      absl::StrAppendFormat(&text_, "\\u%04x", byte);
      continue;
    }
    if (byte == '"' || byte == '\\') text_ += '\\';
    text_ += byte;
  }
  text_ += '"';
}

void JsonWriter::close(char bracket) {
  if (text_.back() == ',') text_.pop_back();
  text_ += bracket;
}

}  // namespace weir::protobuf
