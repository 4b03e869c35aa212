#include "dialect/json_tree.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>

#include "dialect/duckdb_errors.hpp"

namespace weir::sql {
namespace {

namespace ondemand = simdjson::ondemand;

/// A number is spelt without an exponent, so a short text could otherwise ask for much memory.
constexpr int max_json_exponent = 400;

[[noreturn]] void refuse_json() {
  raise(refuse(Condition::invalid_text_representation, "invalid input syntax for type json"));
}

/// As PostgreSQL's numeric prints it: without an exponent, and with the places that it was given.
std::string plain_json_number(std::string_view text) {
  const auto take = [&](std::string_view characters, size_t most = SIZE_MAX) {
    const auto taken = text.substr(0, std::min(text.find_first_not_of(characters), most));
    text.remove_prefix(taken.size());
    return taken;
  };
  constexpr std::string_view decimal_digits = "0123456789";
  const bool is_negative = !take("-", 1).empty();
  std::string digits(take(decimal_digits));
  if (digits.empty() || (digits.size() > 1 && digits.front() == '0')) refuse_json();
  int64_t point = std::ssize(digits);
  if (!take(".", 1).empty()) {
    digits += take(decimal_digits);
    if (std::ssize(digits) == point) refuse_json();
  }
  if (!take("eE", 1).empty()) {
    const bool shrinks = take("+-", 1) == "-";
    const std::string_view written = take(decimal_digits);
    if (written.empty()) refuse_json();
    int exponent = 0;
    if (!absl::SimpleAtoi(written, &exponent) || exponent > max_json_exponent) {
      raise(refuse(Condition::numeric_value_out_of_range,
                   "a number in jsonb can have an exponent of at most {}", max_json_exponent));
    }
    point += shrinks ? -exponent : exponent;
  }
  take(" \t\r\n");
  if (!text.empty()) refuse_json();
  if (point < 1) digits.insert(0, 1 - std::exchange(point, 1), '0');
  if (point > std::ssize(digits)) digits.resize(point, '0');
  const size_t first_digit = digits.find_first_not_of('0');
  if (point < std::ssize(digits)) digits.insert(point, ".");
  digits.erase(0, std::min<size_t>(first_digit, point - 1));
  return is_negative && first_digit != std::string::npos ? "-" + digits : digits;
}

JsonTree read_json(ondemand::value value, size_t depth, size_t& count) {
  using enum JsonTree::Kind;
  if (depth > JsonTree::max_depth) {
    raise(refuse(Condition::statement_too_complex, "JSON can be nested at most {} deep",
                 JsonTree::max_depth));
  }
  if (count++ > JsonTree::max_values) {
    raise(refuse(Condition::program_limit_exceeded, "a jsonb can hold at most {} values",
                 JsonTree::max_values));
  }
  JsonTree tree;
  switch (value.type().value()) {
    case ondemand::json_type::object:
      tree.kind = object;
      for (ondemand::field field : value.get_object()) {
        const std::string_view key = field.unescaped_key(false).value();
        tree.children.emplace_back(read_json(field.value(), depth + 1, count)).key = key;
      }
      tree.sort_members();
      return tree;
    case ondemand::json_type::array:
      tree.kind = array;
      for (auto element : value.get_array()) {
        tree.children.push_back(read_json(element.value(), depth + 1, count));
      }
      return tree;
    case ondemand::json_type::string:
      return {string, std::string(value.get_string().value())};
    case ondemand::json_type::number:
      tree = {number, plain_json_number(value.raw_json_token())};
      // One that an exponent has made long counts as several.
      count += tree.text.size() / sizeof(JsonTree);
      return tree;
    case ondemand::json_type::boolean:
      return {boolean, value.get_bool().value() ? "true" : "false"};
    default:
      if (!value.is_null().value()) refuse_json();
      return tree;
  }
}

void write_json_string(std::string& to, std::string_view text) {
  constexpr std::string_view escaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  to += '"';
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) >= ' ' && byte != '"' && byte != '\\') {
      to += byte;
    } else if (const size_t place = escaped.find(byte); place != std::string_view::npos) {
      to += {'\\', letters[place]};
    } else {
      to += fmt::format("\\u{:04x}", static_cast<int>(byte));
    }
  }
  to += '"';
}

std::pair<size_t, std::string_view> key_order(const JsonTree& member) {
  return {member.key.size(), member.key};
}

/// `read` is given an array that has `text` in it, where a scalar is read as any other value is.
template <typename Read>
auto read_in_array(std::string_view text, Read read) {
  std::string padded;
  padded.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  padded.append("[").append(text).append("]");
  // A parser keeps room for the longest text that it has read.
  constexpr size_t max_kept_bytes = 16 << 10;
  thread_local ondemand::parser kept;
  ondemand::parser passing;
  try {
    ondemand::document document = (text.size() <= max_kept_bytes ? kept : passing)
                                      .iterate(padded.data(), padded.size(), padded.capacity());
    return read(document);
  } catch (const simdjson::simdjson_error&) {
    refuse_json();
  }
}

bool contains_json(const JsonTree& whole, const JsonTree& part) {
  if (whole.kind != part.kind) return false;
  if (whole.kind == JsonTree::Kind::number) {
    const auto trimmed = [](std::string_view number) {
      if (!number.contains('.')) return number;
      number = number.substr(0, number.find_last_not_of('0') + 1);
      return number.ends_with('.') ? number.substr(0, number.size() - 1) : number;
    };
    return trimmed(whole.text) == trimmed(part.text);
  }
  if (whole.is_scalar()) return whole.text == part.text;
  return std::ranges::all_of(part.children, [&](const JsonTree& wanted) {
    const auto holds_it = [&](const JsonTree& child) { return contains_json(child, wanted); };
    if (whole.kind == JsonTree::Kind::array) return std::ranges::any_of(whole.children, holds_it);
    const JsonTree* const found = whole.member(wanted.key);
    return found != nullptr && holds_it(*found);
  });
}

}  // namespace

JsonTree JsonTree::parse(std::string_view text) {
  return read_in_array(text, [](ondemand::document& document) {
    size_t count = 0;
    JsonTree outer = read_json(document.get_value(), 0, count);
    if (outer.children.size() != 1 || !document.at_end()) refuse_json();
    return std::move(outer.children.front());
  });
}

std::optional<JsonTree> JsonTree::parse_member(std::string_view text, std::string_view key) {
  return read_in_array(text, [&](ondemand::document& document) {
    std::optional<JsonTree> found;
    ondemand::value value = document.at(0).value();
    if (value.type().value() != ondemand::json_type::object) return found;
    size_t count = 0;
    for (ondemand::field field : value.get_object()) {
      if (field.unescaped_key(false).value() == key) found = read_json(field.value(), 1, count);
    }
    return found;
  });
}

bool JsonTree::contains(const JsonTree& part) const {
  // Only at the top does an array contain a bare scalar.
  if (kind != Kind::array || !part.is_scalar()) return contains_json(*this, part);
  return contains_json(*this, {.kind = Kind::array, .children = {part}});
}

void JsonTree::write(std::string& to, bool is_compact) const {
  if (kind == Kind::string) return write_json_string(to, text);
  if (is_scalar()) {
    to += text;
    return;
  }
  to += kind == Kind::array ? '[' : '{';
  for (const JsonTree& child : children) {
    if (&child != children.data()) to += is_compact ? "," : ", ";
    if (kind == Kind::object) {
      write_json_string(to, child.key);
      to += is_compact ? ":" : ": ";
    }
    child.write(to, is_compact);
  }
  to += kind == Kind::array ? ']' : '}';
}

std::string JsonTree::written() const {
  std::string whole;
  write(whole);
  return whole;
}

void JsonTree::sort_members() {
  if (std::ranges::adjacent_find(children, std::greater_equal(), key_order) == children.end())
    return;
  std::ranges::reverse(children);
  std::ranges::stable_sort(children, {}, key_order);
  children.erase(std::ranges::unique(children, {}, &JsonTree::key).begin(), children.end());
}

void JsonTree::normalise() {
  if (kind == Kind::verbatim) {
    JsonTree parsed = parse(text);
    parsed.key = std::move(key);
    *this = std::move(parsed);
    return;
  }
  for (JsonTree& child : children) child.normalise();
  if (kind == Kind::object) sort_members();
}

const JsonTree* JsonTree::member(std::string_view name) const {
  if (kind != Kind::object) return nullptr;
  const auto found =
      std::ranges::lower_bound(children, std::pair(name.size(), name), {}, key_order);
  return found != children.end() && found->key == name ? &*found : nullptr;
}

JsonTree* JsonTree::element(int64_t index) {
  if (index < 0) index += std::ssize(children);
  const bool is_there = kind == Kind::array && index >= 0 && index < std::ssize(children);
  return is_there ? &children[index] : nullptr;
}

JsonTree* JsonTree::find(std::string_view step) {
  if (const JsonTree* found = member(step)) return &children[found - children.data()];
  int64_t index = 0;
  return absl::SimpleAtoi(step, &index) ? element(index) : nullptr;
}

}  // namespace weir::sql
