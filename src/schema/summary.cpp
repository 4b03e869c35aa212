#include "schema/summary.hpp"

namespace weir::schema {
namespace {

void keep_first_columns(Shape& root, size_t count) {
  std::vector<Field> fields = std::move(root.fields);
  std::ranges::sort(fields, {}, &Field::first_seen);
  fields.resize(count);
  root = {};
  for (Field& field : fields)
    root.field(field.key, field.first_seen).shape = std::move(field.shape);
}

Shape& heaviest_part(Shape& shape) {
  if (shape.fields.empty()) return shape.element.front();
  return std::ranges::max_element(shape.fields, {},
                                  [](const Field& field) { return field.shape.weight(); })
      ->shape;
}

/// Finds where the heaviest column fans out, and folds that into a map if its fields are alike or
/// else leaves it as JSON. Neither loses a value.
void lighten(Shape& root) {
  Shape* wide = &heaviest_part(root);
  Shape* const column = wide;
  while (wide->weight() > 1 && 2 * heaviest_part(*wide).weight() > wide->weight()) {
    wide = &heaviest_part(*wide);
  }
  const size_t before = wide->weight();
  if (2 * before <= column->weight() || wide->fields.empty()) {
    column->become_opaque();
    return;
  }
  wide->become_map();
  if (2 * wide->weight() > before) wide->become_opaque();
}

size_t key_bytes(const Shape& shape) {
  size_t total = 0;
  for (const Field& field : shape.fields) total += field.key.size() + key_bytes(field.shape);
  for (const Shape& inner : shape.element) total += key_bytes(inner);
  return total;
}

}  // namespace

bool Summary::merge(const Summary& other, const Limits& limits) {
  std::vector<ByteView> gained;
  for (const Field& field : other.root.fields) {
    if (overflowed && root.keys.find(field.key) == KeyIndex::none) gained.emplace_back(field.key);
    root.field(field.key, field.first_seen).shape.merge(field.shape);
  }
  if (root.fields.size() > limits.max_inferred_columns) {
    keep_first_columns(root, limits.max_inferred_columns);
    overflowed = true;
  }
  overflowed |= other.overflowed;
  has_long_keys |= other.has_long_keys;
  repeats_keys |= other.repeats_keys;
  while (root.weight() > max_weight(limits)) lighten(root);

  const auto is_column = [&](ByteView key) { return root.keys.find(key) != KeyIndex::none; };
  const auto other_lacks = [&](const Field& field) {
    return other.root.keys.find(field.key) == KeyIndex::none;
  };
  return std::ranges::none_of(gained, is_column) &&
         !(other.overflowed && std::ranges::any_of(root.fields, other_lacks));
}

Summary Summary::outline() const {
  Summary start{.overflowed = overflowed};
  if (overflowed) {
    for (const Field& field : root.fields) start.root.field(field.key, field.first_seen);
  }
  return start;
}

size_t Summary::size_bytes() const {
  // Each key is also in its object's index, which takes about as much as the field.
  return 2 * (root.weight() * sizeof(Field) + key_bytes(root));
}

}  // namespace weir::schema
