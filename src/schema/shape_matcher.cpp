#include "schema/shape_matcher.hpp"

#include "schema/iso8601.hpp"
#include "schema/json_items.hpp"

namespace weir::schema {

[[gnu::always_inline]] inline const char* ShapeMatcher::value(const char* next, Shape& shape,
                                                              size_t depth) {
  next = json::skip_space(next, end_);
  if (next >= end_) return nullptr;
  const char first = *next;
  if (first == '"') {
    const json::String string = json::read_string(next, end_, scratch_);
    if (string.after == nullptr) return nullptr;
    const bool known =
        shape.has(Kind::text) || shape.opaque || shape.has(kind_of_string(string.text));
    return known ? string.after : nullptr;
  }
  if (first <= '9') {
    json::Number number;
    next = json::read_number(next, end_, number);
    if (next == nullptr || shape.opaque) return next;
    return shape.has(Kind::number) && shape.numbers.covers(json::range_of(number)) ? next : nullptr;
  }
  if (first == 'n') return shape.has(Kind::null) || shape.opaque ? json::read_null(next) : nullptr;
  if (first == '{' || first == '[') {
    return container(next, shape.opaque ? anything_ : shape, depth + 1);
  }
  return shape.has(Kind::boolean) || shape.opaque ? json::read_boolean(next) : nullptr;
}

const char* ShapeMatcher::container(const char* next, Shape& shape, size_t depth) {
  if (depth > max_nesting_ || !shape.has(*next == '[' ? Kind::array : Kind::object)) return nullptr;
  Shape* const element = shape.opaque            ? &shape
                         : shape.element.empty() ? nullptr
                                                 : &shape.element[0];
  if (*next == '[') {
    return json::read_items<']'>(next, end_, [&](const char* item) __attribute__((always_inline)) {
      return value(item, *element, depth);
    });
  }
  uint32_t key = KeyIndex::none;
  return json::read_items<'}'>(
      next, end_, [&](const char* item) __attribute__((always_inline)) -> const char* {
        item = shape.keys.read(item, end_, key, scratch_);
        Shape* const inner = key == KeyIndex::none ? element : &shape.fields[key].shape;
        return item == nullptr || inner == nullptr ? nullptr : value(item, *inner, depth);
      });
}

bool ShapeMatcher::matches(ByteView object, Summary& summary, bool ignore_new_keys) {
  end_ = object.end();
  Shape& root = summary.root;
  if (last_seen_.size() < root.fields.size()) last_seen_.resize(root.fields.size());
  const uint64_t serial = ++serial_;
  uint32_t key = KeyIndex::none;
  const auto column = [&](const char* item) __attribute__((always_inline)) -> const char* {
    item = root.keys.read(item, end_, key, scratch_);
    if (item == nullptr) return nullptr;
    Shape* shape = &anything_;
    if (key != KeyIndex::none) {
      if (last_seen_[key] == serial && !summary.repeats_keys) return nullptr;
      last_seen_[key] = serial;
      shape = &root.fields[key].shape;
    } else if (!ignore_new_keys) {
      return nullptr;
    }
    return value(item, *shape, 1);
  };
  return json::read_items<'}'>(object.begin(), end_, column) == end_;
}

}  // namespace weir::schema
