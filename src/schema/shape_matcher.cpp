#include "schema/shape_matcher.hpp"

#include "schema/iso8601.hpp"

namespace weir::schema {
namespace {

[[gnu::always_inline]] inline const char* literal(const char* next, ByteView word, bool allowed) {
  return allowed && std::memcmp(next, word.data(), word.size()) == 0 ? next + word.size() : nullptr;
}

}  // namespace

// Steps may overshoot the end by less than the padding. Every value and item starts with a check,
// and the record matches only if the last step lands on the end.
template <char Closing, typename Item>
[[gnu::always_inline]] inline const char* ShapeMatcher::items(const char* next, Item item) {
  next = json::skip_space(next + 1, end_);
  if (*next == Closing) return next + 1;
  while (next < end_) {
    next = item(next);
    if (next == nullptr) return nullptr;
    if (*next != ',') {
      next = json::skip_space(next, end_);
      if (*next == Closing) return next + 1;
      if (*next != ',') return nullptr;
    }
    next = json::skip_space(next + 1, end_);
  }
  return nullptr;
}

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
  if (first == 'n') return literal(next, "null", shape.has(Kind::null) || shape.opaque);
  if (first == '{' || first == '[') {
    return container(next, shape.opaque ? anything_ : shape, depth + 1);
  }
  // Flags are as good as random, so this does not branch on which one it is.
  const bool is_false = first == 'f';
  const char* const last_four = next + int{is_false};
  const bool spelled = std::memcmp(last_four, &"truealse"[4 * int{is_false}], 4) == 0;
  return spelled && (shape.has(Kind::boolean) || shape.opaque) ? last_four + 4 : nullptr;
}

const char* ShapeMatcher::container(const char* next, Shape& shape, size_t depth) {
  if (depth > max_nesting_ || !shape.has(*next == '[' ? Kind::array : Kind::object)) return nullptr;
  Shape* const element = shape.opaque            ? &shape
                         : shape.element.empty() ? nullptr
                                                 : &shape.element[0];
  if (*next == '[') {
    return items<']'>(next, [&](const char* item) __attribute__((always_inline)) {
      return value(item, *element, depth);
    });
  }
  uint32_t key = KeyIndex::none;
  return items<'}'>(next, [&](const char* item) __attribute__((always_inline)) -> const char* {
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
  return items<'}'>(object.begin(), column) == end_;
}

}  // namespace weir::schema
