#pragma once

#include "schema/column.hpp"

namespace weir::json_schema {

/// A place in JSON values, and how it is read and written.
struct Field : schema::Column {
  /// A struct's fields, a list's element, or a map's key and value.
  std::vector<Field> parts;
  /// NULL is written by leaving the key out.
  bool omits_null = false;
  /// A struct may have no other keys.
  bool is_closed = false;
  /// The keys of a struct's fields that were dropped.
  std::vector<std::string> dropped_keys;
  /// A map is an array of objects with a `key` and a `value`.
  bool lists_entries = false;
  /// A date, time or timestamp is a number of days or milliseconds, as Kafka Connect has it.
  bool is_counted = false;
};

/// The usual spelling of any type. Nothing inside it is required.
[[nodiscard]] Field field_of(schema::Column column);
[[nodiscard]] Field field_of(std::string key, duckdb::LogicalType type);

/// A struct of these fields that stands for a whole row, and so has no type of its own.
[[nodiscard]] Field row_of(std::vector<Field> columns);

/// What went wrong and where, put together as the calls that led there return.
class Fault {
 public:
  /// `problem` follows the field's name. These return null, as the steps that fail do.
  std::nullptr_t set(std::string problem);
  std::nullptr_t in_key(ByteView key);
  std::nullptr_t in_element(size_t index);

  /// Gives the message, and starts afresh. Without a problem, the text was malformed.
  [[nodiscard]] std::string take();

 private:
  std::string problem_;
  std::string path_;
};

/// The start of some valid UTF-8, short enough for a message.
[[nodiscard]] std::string excerpt(ByteView text);

}  // namespace weir::json_schema
