#include "json_schema/document.hpp"

#include <absl/strings/str_join.h>

#include <charconv>
#include <cstdlib>

#include "schema/json_items.hpp"

namespace weir::json_schema {
namespace {

void append_node(const Node& node, Style style, std::string& text);

void append_members(const Node& object, Style style, std::string& text) {
  std::vector<const Node*> members = object.members_as_written();
  if (style != Style::compact) std::ranges::sort(members);
  text += '{';
  for (const Node* member : members) {
    if (member != members.front()) text += ',';
    text += quote(member->key) + ':';
    append_node(*member, style, text);
  }
  text += '}';
}

void append_elements(const Node& array, Style style, std::string& text) {
  text += '[';
  if (array.is_set && style != Style::compact) {
    std::vector<std::string> elements;
    elements.reserve(array.items.size());
    for (const Node& element : array.items) elements.push_back(text_of(element, style));
    std::ranges::sort(elements);
    text += absl::StrJoin(elements, ",");
  } else {
    for (const Node& element : array.items) {
      if (&element != array.items.data()) text += ',';
      append_node(element, style, text);
    }
  }
  text += ']';
}

void append_node(const Node& node, Style style, std::string& text) {
  if (node.is(object_type)) return append_members(node, style, text);
  if (node.is(array_type)) return append_elements(node, style, text);
  if (node.is(number_types) && style == Style::comparable) {
    char digits[max_scalar_bytes];
    const std::optional<Int128> integer = scale_exactly(node.digits(), 0);
    text.append(digits, integer
                            ? write_decimal(digits, *integer, 0)
                            : std::to_chars(digits, std::end(digits), node.approximation()).ptr);
  } else {
    text += node.is(string_type) ? quote(node.text) : std::string(node.text);
  }
}

}  // namespace

const Node* Node::find(ByteView member) const {
  if (!is(object_type)) return nullptr;
  const auto found = std::ranges::lower_bound(items, member, {}, &Node::key);
  return found != items.end() && found->key == member ? &*found : nullptr;
}

const Node& Node::operator[](ByteView member) const {
  static const Node anything{.type = boolean_type, .text = "true"};
  const Node* const found = find(member);
  return found != nullptr ? *found : anything;
}

ByteView Node::string(ByteView member) const {
  const Node& found = (*this)[member];
  return found.is(string_type) ? found.text : ByteView();
}

std::optional<long double> Node::number(ByteView member) const {
  const Node& found = (*this)[member];
  return found.is(number_types) ? std::optional(found.approximation()) : std::nullopt;
}

std::vector<const Node*> Node::members_as_written() const {
  std::vector<const Node*> members;
  members.reserve(items.size());
  for (const Node& member : items) members.push_back(&member);
  std::ranges::sort(members, {}, &Node::position);
  return members;
}

json::Number Node::digits() const {
  json::Number value;
  json::read_number(text.begin(), text.end() + 1, value);
  return value;
}

long double Node::approximation() const { return std::strtold(std::string(text).c_str(), nullptr); }

std::string text_of(const Node& node, Style style) {
  std::string text;
  append_node(node, style, text);
  return text;
}

Result<std::unique_ptr<Document>> Document::parse(ByteView text, size_t max_nesting) {
  text = json::trim(text);
  SyntaxChecker checker(max_nesting);
  if (!checker.accepts(text, 0)) {
    if (checker.take_problem().empty()) {
      return fail(ErrorCode::invalid_argument, "the text is not valid JSON in UTF-8");
    }
    return fail(ErrorCode::limit_exceeded, "the text is nested deeper than max_nesting allows");
  }
  auto document = std::make_unique<Document>();
  text = pad(text, document->source_);
  document->end_ = text.end();
  document->read(text.begin(), document->root);
  return document;
}

ByteView Document::keep(ByteView text) {
  return text.data() == scratch_.data() ? unescaped_.emplace_back(text) : text;
}

const char* Document::read(const char* next, Node& node) {
  next = json::skip_space(next, end_);
  if (*next == '[') {
    node.type = array_type;
    return json::read_items<']'>(
        next, end_, [&](const char* item) { return read(item, node.items.emplace_back()); });
  }
  if (*next == '{') {
    node.type = object_type;
    next = json::read_items<'}'>(next, end_, [&](const char* item) {
      const json::String key = json::read_key(item, end_, scratch_);
      const auto position = static_cast<uint32_t>(node.items.size());
      node.items.push_back({.position = position, .key = keep(key.text)});
      return read(key.after, node.items.back());
    });
    std::ranges::sort(node.items, [](const Node& left, const Node& right) {
      return std::tie(left.key, right.position) < std::tie(right.key, left.position);
    });
    node.items.erase(std::ranges::unique(node.items, {}, &Node::key).begin(), node.items.end());
    return next;
  }
  if (*next == '"') {
    const json::String string = json::read_string(next, end_, scratch_);
    node.type = string_type;
    node.text = keep(string.text);
    return string.after;
  }
  const char* after = nullptr;
  if (*next <= '9') {
    json::Number number;
    after = json::read_number(next, end_, number);
    node.type = json::detail::range_of_long(number).scale == 0 ? integer_type : fraction_type;
  } else {
    after = next + 4 + int{*next == 'f'};
    node.type = *next == 'n' ? null_type : boolean_type;
  }
  node.text = ByteView(next, after);
  return after;
}

}  // namespace weir::json_schema
