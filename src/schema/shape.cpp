#include "schema/shape.hpp"

#include <utility>

namespace weir::schema {

size_t Shape::weight() const {
  size_t total = 1;
  for (const Field& inner : fields) total += inner.shape.weight();
  for (const Shape& inner : element) total += inner.weight();
  return total;
}

void Shape::add_kinds(uint16_t more) {
  kinds |= more;
  if (opaque) return;
  const auto others = static_cast<uint16_t>(kinds & ~string_kinds & ~set_of(Kind::null));
  if (std::popcount(others) + int{(kinds & string_kinds) != 0} > 1) {
    become_opaque();
  } else if (has(Kind::array)) {
    element.resize(1);
  }
}

Field& Shape::field(ByteView key, const Appearance& seen) {
  uint32_t number = keys.find(key);
  if (number == KeyIndex::none) {
    number = keys.add(key);
    fields.push_back({std::string(key), seen, {}});
  }
  Field& found = fields[number];
  found.first_seen = std::min(found.first_seen, seen);
  return found;
}

Shape& Shape::member(ByteView key, const Appearance& seen) {
  const bool is_one_too_many =
      fields.size() >= max_struct_fields && keys.find(key) == KeyIndex::none;
  if (is_one_too_many || key.size() > max_key_bytes) become_map();
  return is_map() ? element.front() : field(key, seen).shape;
}

void Shape::merge(const Shape& other) {
  add_kinds(other.kinds);
  if (other.opaque) become_opaque();
  if (opaque) return;
  numbers.merge(other.numbers);
  if (other.is_map()) become_map();
  for (const Shape& inner : other.element) element.front().merge(inner);
  for (const Field& inner : other.fields) member(inner.key, inner.first_seen).merge(inner.shape);
}

void Shape::become_map() {
  element.resize(1);
  for (const Field& inner : std::exchange(fields, {})) element.front().merge(inner.shape);
  keys = {};
}

void Shape::become_opaque() { *this = Shape{.kinds = kinds, .opaque = true}; }

std::vector<const Field*> ordered_fields(const Shape& shape) {
  std::vector<const Field*> ordered;
  ordered.reserve(shape.fields.size());
  for (const Field& field : shape.fields) ordered.push_back(&field);
  std::ranges::sort(ordered, {}, &Field::first_seen);
  return ordered;
}

}  // namespace weir::schema
