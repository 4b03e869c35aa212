#include "avro/json_encoder.hpp"

#include "avro/scalar.hpp"

namespace weir::avro {
namespace {

std::optional<Bytes> to_latin1(ByteView utf8) {
  Bytes bytes;
  for (size_t index = 0; index < utf8.size(); ++index) {
    const auto lead = static_cast<uint8_t>(utf8[index]);
    if (lead > 0xC3) return std::nullopt;
    bytes += static_cast<char>(lead < 0x80 ? lead : lead << 6 | (utf8[++index] & 0x3F));
  }
  return bytes;
}

/// Whether `value` is the kind of JSON that stands for a scalar of this kind and meaning.
bool suits(Kind kind, Meaning meaning, const Json& value) {
  if (meaning == Meaning::decimal || meaning == Meaning::big_decimal) {
    return value.is(Json::Kind::number);
  }
  if (meaning != Meaning::plain || kind >= Kind::bytes) return value.is(Json::Kind::string);
  if (kind == Kind::null) return value.is(Json::Kind::null);
  if (kind == Kind::boolean) return value.is(Json::Kind::boolean);
  return value.is(Json::Kind::number) ||
         (kind >= Kind::float32 &&
          (value.text == "NaN" || value.text == "Infinity" || value.text == "-Infinity"));
}

}  // namespace

bool JsonEncoder::spend(size_t steps) {
  steps_left_ -= std::min(steps, steps_left_);
  return steps_left_ > 0 || fault_.set("the value takes too many steps to match to its type");
}

bool JsonEncoder::write(const Type& type, const Json& value, Bytes& to) {
  if (!spend(1 + value.text.size() + value.items.size() + type.fixed_bytes + type.name.size())) {
    return false;
  }
  if (type.is_scalar()) return write_scalar(type, value, to);
  if (type.kind == Kind::choice) return write_branch(type, value, to);
  if (!value.is(type.kind == Kind::array ? Json::Kind::array : Json::Kind::object)) {
    return fault_.set("the value is no " + type.label());
  }
  if (depth_left_ == 0) return fault_.set("the value is nested deeper than max_nesting");
  --depth_left_;
  const bool fits =
      type.kind == Kind::record ? write_record(type, value, to) : write_items(type, value, to);
  ++depth_left_;
  return fits;
}

bool JsonEncoder::write_scalar(const Type& type, const Json& value, Bytes& to) {
  if (!suits(type.kind, style_ == Style::column ? type.meaning : Meaning::plain, value)) {
    return fault_.set("the value is no " + type.label());
  }
  if (type.kind == Kind::null) return true;
  if (style_ == Style::column || type.kind == Kind::enumeration) {
    return write_spelled(type, value.text, to, fault_);
  }
  Type plain{.kind = type.kind, .name = type.name, .fixed_bytes = type.fixed_bytes};
  interpret(plain);
  if (type.kind != Kind::bytes && type.kind != Kind::fixed) {
    return write_spelled(plain, value.text, to, fault_);
  }
  const std::optional<Bytes> bytes = to_latin1(value.text);
  if (!bytes) return fault_.set("a character beyond U+00FF stands for no byte");
  return write_cell(plain, {.text = *bytes}, to, fault_);
}

bool JsonEncoder::write_branch(const Type& type, const Json& value, Bytes& to) {
  const size_t start = to.size();
  for (size_t index = 0; index < type.parts.size(); ++index) {
    const Type& branch = *type.parts[index];
    if ((branch.kind == Kind::null) != value.is(Json::Kind::null)) continue;
    write_long(static_cast<int64_t>(index), to);
    if (write(branch, value, to)) return spend(index);
    if (steps_left_ == 0 || !type.is_variant()) return false;
    to.resize(start);
  }
  return spend(type.parts.size()) && fault_.set("the value fits no branch of the union");
}

bool JsonEncoder::write_record(const Type& type, const Json& value, Bytes& to) {
  if (!spend(type.fields.size())) return false;
  std::vector<const Json*> members(type.fields.size());
  for (const Json& member : value.items) {
    if (!spend(member.key.size())) return false;
    if (const auto place = type.places.find(member.key); place != type.places.end()) {
      members[place->second] = &member;
    } else if (style_ == Style::column) {
      return fault_.set(type.label() + " has no such field") || fault_.in_field(member.key);
    }
  }
  for (size_t index = 0; index < members.size(); ++index) {
    const Field& field = type.fields[index];
    const Style style = style_;
    const Json* member = members[index];
    if (member == nullptr && field.default_value) {
      member = &*field.default_value;
      style_ = Style::defaults;
    }
    const bool fits = member != nullptr ? write(*field.type, *member, to)
                                        : fault_.set("it is missing and has no default");
    style_ = style;
    if (!fits) return fault_.in_field(field.name);
  }
  return true;
}

bool JsonEncoder::write_items(const Type& type, const Json& value, Bytes& to) {
  if (!value.items.empty()) write_long(std::ssize(value.items), to);
  for (size_t index = 0; index < value.items.size(); ++index) {
    const Json& item = value.items[index];
    if (type.kind == Kind::map) write_sized(item.key, to);
    if (!spend(item.key.size()) || !write(*type.parts[0], item, to)) return fault_.in_item(index);
  }
  write_long(0, to);
  return true;
}

}  // namespace weir::avro
