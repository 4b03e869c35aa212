#include "cli/record_reader.hpp"

#include <absl/strings/ascii.h>

#include <utility>

#include "cli/json.hpp"

namespace weir::cli {
namespace {

bool is_space(int byte) { return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n'; }

}  // namespace

Result<std::optional<InputRecord>> RecordReader::next() {
  auto record = read();
  // Input that was cut short must not pass for a whole record, nor be blamed for its syntax.
  if (!input_.status()) return std::unexpected(input_.status().error());
  return record;
}

Result<std::optional<InputRecord>> RecordReader::read() {
  if (!std::exchange(has_started_, true) && format_ != files::Format::lines) {
    WEIR_TRY(detect_format());
  }
  if (format_ != files::Format::json) {
    const std::optional<InputRecord> line = next_line();
    if (format_ != files::Format::json) return line;
  }
  return next_json_value();
}

Status RecordReader::detect_format() {
  input_.skip_byte_order_mark();
  const size_t first = find_non_space(0);
  const int opening = input_.peek(first);
  if (opening == '[' && starts_array_of_records(first)) format_ = files::Format::json;
  if (format_ == files::Format::json) return {};

  const size_t first_end = find_line_break(first);
  const Bytes first_line(input_.buffered().substr(first, first_end - first));
  const bool ends_in_bare_return = is_bare_return(first_end);
  if (is_json(first_line) && !ends_in_bare_return) return {};
  if (opening == '{') {
    format_ = files::Format::json;
    return {};
  }
  if (!ends_in_bare_return) return {};
  return fail(ErrorCode::invalid_argument,
              "{} ends its lines with carriage returns alone, so they would be stored as one "
              "record; pipe it through `tr '\\r' '\\n'`, or pass --format lines to keep them",
              input_.name());
}

size_t RecordReader::find_line_break(size_t from) {
  const auto is_break = [](int byte) { return byte == '\n' || byte == '\r' || byte == Input::end; };
  while (!is_break(input_.peek(from))) ++from;
  return from;
}

/// Whether carriage returns start here, and text follows them with no line feed between.
bool RecordReader::is_bare_return(size_t from) {
  while (input_.peek(from) == '\r') ++from;
  return input_.peek(from) != '\n' && input_.peek(from) != Input::end;
}

/// Tells a file that is one array from lines that are arrays, like `[1, 2]`, or `[info] text`.
bool RecordReader::starts_array_of_records(size_t bracket) {
  const size_t inside = find_non_space(bracket + 1);
  if (input_.peek(inside) == ']') return input_.peek(find_non_space(inside + 1)) == Input::end;
  return input_.peek(inside) == '{' ||
         input_.buffered().substr(bracket, inside - bracket).contains('\n');
}

size_t RecordReader::find_non_space(size_t from) {
  while (is_space(input_.peek(from))) ++from;
  return from;
}

std::optional<InputRecord> RecordReader::next_line() {
  while (input_.peek() != Input::end) {
    input_.skip_byte_order_mark();
    const size_t size = input_.find_line_end();
    InputRecord record{input_.buffered().substr(0, size), input_.line()};
    const ByteView content = absl::StripAsciiWhitespace(record.value);
    if (format_ == files::Format::automatic && (content == "{" || content == "[")) {
      format_ = files::Format::json;
      break;
    }
    input_.skip(size + 1);
    if (content.empty()) continue;
    while (record.value.ends_with('\r')) record.value.remove_suffix(1);
    record.is_doubtful = format_ == files::Format::automatic && !is_json(record.value);
    return record;
  }
  return std::nullopt;
}

Result<std::optional<InputRecord>> RecordReader::next_json_value() {
  while (true) {
    input_.skip_byte_order_mark();
    const int byte = input_.peek();
    if (byte == Input::end) {
      if (expected_ == Expected::top_level_value) return std::nullopt;
      return refuse("the input ends inside a JSON array");
    }
    if (byte == '[' && expected_ == Expected::top_level_value) {
      expected_ = Expected::first_element;
    } else if (byte == ']' &&
               (expected_ == Expected::first_element || expected_ == Expected::separator)) {
      expected_ = Expected::top_level_value;
    } else if (byte == ',' && expected_ == Expected::separator) {
      expected_ = Expected::element;
    } else if (!is_space(byte)) {
      if (expected_ == Expected::separator) return refuse("a JSON array lacks a comma here");
      if (byte == ',' || byte == ']') return refuse("there is a stray comma or bracket");
      if (expected_ != Expected::top_level_value) expected_ = Expected::separator;
      return take_json_value();
    }
    input_.skip(1);
  }
}

Result<InputRecord> RecordReader::take_json_value() {
  const size_t size = measure_json_value();
  const ByteView value = input_.buffered().substr(0, size);
  if (!is_utf8(value)) return refuse("the value that starts here is not UTF-8 text");
  if (!is_json(value)) return refuse("the value that starts here is not valid JSON");
  joined_ = on_one_line(value);
  const InputRecord record{joined_, input_.line()};
  input_.skip(size);
  return record;
}

/// Finds where the next value ends if it is valid, and some place soon otherwise.
size_t RecordReader::measure_json_value() {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t size = 0;; ++size) {
    const int byte = input_.peek(size);
    if (byte == Input::end || (in_string && byte == '\n')) return size;
    if (in_string && byte != '"') {
      size += byte == '\\' ? 1 : 0;
    } else if (byte == '"') {
      in_string = !in_string;
      if (!in_string && depth == 0) return size + 1;
    } else if (depth == 0 && (is_space(byte) || byte == ',' || byte == ']')) {
      return size;
    } else if (byte == '{' || byte == '[') {
      ++depth;
    } else if ((byte == '}' || byte == ']') && --depth <= 0) {
      return size + 1;
    }
  }
}

std::unexpected<Error> RecordReader::refuse(std::string_view reason) const {
  return fail(ErrorCode::invalid_argument,
              "{} line {}: {}; mend it, or pass --format lines to store each line as it is",
              input_.name(), input_.line(), reason);
}

}  // namespace weir::cli
