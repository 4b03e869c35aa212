#include "json_schema/decoder.hpp"

#include <absl/strings/escaping.h>

#include "json_schema/rule.hpp"
#include "schema/json_items.hpp"

namespace weir::json_schema {
namespace {

using schema::KeyIndex;

std::vector<duckdb::LogicalType> column_types(const Field& row) {
  std::vector<duckdb::LogicalType> types;
  types.reserve(row.parts.size());
  for (const Field& column : row.parts) types.push_back(column.type);
  return types;
}

/// Each step returns the place after what it has read, or null if there is a fault. `depth` counts
/// the objects and arrays around it. Where an object has a key twice, the last value wins.
class RowDecoder final : public schema::PayloadDecoder {
 public:
  RowDecoder(const Field& row, const RowReading& reading, std::span<const schema::Wanted> wanted,
             const schema::DecodeOptions& options)
      : sinks_(column_types(row), wanted, options.max_list_bytes),
        row_(row, nullptr, sinks_.columns(), options.timestamp_unit_ns),
        reading_(reading),
        is_strict_(options.is_strict),
        max_list_bytes_(options.max_list_bytes),
        checker_(reading.max_nesting) {}

  void begin(std::span<duckdb::Vector* const> vectors) override {
    ++chunk_;
    fallback_bytes_ = 0;
    sinks_.begin(vectors);
  }

  std::optional<ByteView> read(const schema::Definition& writer, ByteView payload,
                               size_t row) override {
    is_own_ = &writer == reading_.reader;
    sinks_.start_row();
    if (read_payload(json::trim(payload), row) != nullptr) [[likely]] {
      return std::nullopt;
    }
    sinks_.abandon_row(row);
    message_ = fault_.take();
    return message_;
  }

  void write_nulls(size_t row) override { sinks_.write_nulls(row); }
  [[nodiscard]] size_t list_bytes() const override { return sinks_.list_bytes() + fallback_bytes_; }
  void finish() override { sinks_.finish(); }

 private:
  const char* read_payload(ByteView text, size_t row) {
    const char* after = nullptr;
    if (reading_.is_object && text.starts_with('{')) [[likely]] {
      end_ = text.end();
      after = read_fields(text.begin(), row_, row, 0);
      return after == end_ ? after : nullptr;
    }
    if (text.empty()) return fault_.set("is empty");
    // Nothing marks the end of a bare number, and digits may follow the payload.
    text = pad(text, bare_);
    end_ = text.end();
    if (!reading_.is_object) {
      after = read_value(text.begin(), row_.parts[0], row, 0);
    } else if (text == "null " && !is_strict_) {
      sinks_.write_nulls(row);
      return end_;
    } else {
      return mismatch(text.begin(), row_, 0);
    }
    return after == end_ - 1 ? after : nullptr;
  }

  [[gnu::always_inline]] const char* read_value(const char* next, Rule& rule, size_t row,
                                                size_t depth) {
    next = json::skip_space(next, end_);
    if (next >= end_) return nullptr;
    const char first = *next;
    if (first == '"' && rule.kind == Rule::Kind::text) {
      const json::String string = json::read_string(next, end_, scratch_);
      if (rule.sink != nullptr && string.after != nullptr) rule.sink->put_padded(row, string.text);
      return string.after;
    }
    if (first == 'n') return read_null(next, rule, row);
    if (rule.kind == Rule::Kind::scalar) return read_scalar(next, rule, row, depth);
    if (rule.kind != Rule::Kind::boolean) return read_other(next, rule, row, depth);
    if (rule.sink != nullptr) rule.sink->at<bool>(row) = first == 't';
    const char* const after = json::read_boolean(next);
    return after != nullptr ? after : mismatch(next, rule, depth);
  }

  const char* read_null(const char* next, const Rule& rule, size_t row) {
    next = json::read_null(next);
    if (next == nullptr) return nullptr;
    if (rule.is_required) return fault_.set("is required, and cannot be null");
    if (rule.sink != nullptr) rule.sink->set_valid(row, false);
    return next;
  }

  [[gnu::always_inline]] const char* read_scalar(const char* next, Rule& rule, size_t row,
                                                 size_t depth) {
    Int128 bytes = 0;
    const char* after = nullptr;
    if (*next == '"') {
      const json::String string = json::read_string(next, end_, scratch_);
      if (string.after != nullptr && rule.scalar.from_string(string.text, bytes)) {
        after = string.after;
      }
    } else {
      json::Number number;
      after = json::read_number(next, end_, number);
      if (after != nullptr && !rule.scalar.from_number(number, bytes)) after = nullptr;
    }
    if (after == nullptr) return mismatch(next, rule, depth);
    if (rule.sink != nullptr) rule.put(row, bytes);
    return after;
  }

  [[gnu::noinline]] const char* read_other(const char* next, Rule& rule, size_t row, size_t depth) {
    using enum Rule::Kind;
    if (rule.kind == json) {
      const char* const after = skip(next, depth);
      if (after == nullptr || after > end_) return nullptr;
      if (rule.sink != nullptr) rule.sink->put_padded(row, ByteView(next, after));
      return after;
    }
    if (rule.kind == blob && *next == '"') {
      const auto string = schema::json::read_string(next, end_, scratch_);
      if (string.after != nullptr && put_blob(rule, row, string.text)) return string.after;
    }
    if (rule.parts.empty() || *next != (rule.kind == object || rule.kind == map ? '{' : '[')) {
      return mismatch(next, rule, depth);
    }
    if (!checker_.has_room(depth)) return fault_.set(checker_.take_problem());
    if (rule.kind == object) return read_fields(next, rule, row, depth);
    const size_t first = rule.sink != nullptr ? rule.sink->size : 0;
    rule.entry_rows.clear();
    next = rule.kind == map ? read_members(next, rule, depth) : read_elements(next, rule, depth);
    if (rule.sink != nullptr) {
      rule.sink->at<duckdb::list_entry_t>(row) = {first, rule.sink->size - first};
    }
    return next;
  }

  bool put_blob(const Rule& rule, size_t row, ByteView text) {
    if (!absl::Base64Unescape(text, &blob_)) return false;
    if (rule.sink != nullptr) rule.sink->put_text(row, blob_);
    return true;
  }

  const char* read_fields(const char* next, Rule& object, size_t row, size_t depth) {
    const uint64_t serial = ++serial_;
    const size_t count = object.parts.size();
    size_t missed = object.missed_parts;
    uint32_t key = KeyIndex::none;
    const auto member = [&](const char* item) __attribute__((always_inline)) -> const char* {
      const char* const value = object.keys.read(item, end_, key, scratch_);
      if (value == nullptr) return nullptr;
      uint32_t index = key;
      if (key >= count) [[unlikely]] {
        if (key - count >= object.renamed.size()) return pass(item, object, key, depth + 1);
        index = object.renamed[key - count];
      }
      Rule& field = object.parts[index];
      if (std::exchange(field.last_seen, serial) != serial) [[likely]] {
        missed -= int{field.is_missed};
      } else if (field.sink != nullptr) {
        field.sink->set_valid(row, true);
      }
      const char* const after = read_value(value, field, row, depth + 1);
      return after != nullptr ? after : fault_.in_key(field.key);
    };
    next = json::read_items<'}'>(next, end_, member);
    return next == nullptr || missed == 0 ? next : fill_missing(next, object, row, serial);
  }

  const char* fill_missing(const char* next, Rule& object, size_t row, uint64_t serial) {
    for (Rule& field : object.parts) {
      if (field.last_seen == serial || !field.is_missed) continue;
      if (!field.fallback.IsNull()) {
        put_fallback(field, row);
      } else if (field.is_required) {
        fault_.set("is required, but is missing");
        return fault_.in_key(field.key);
      } else {
        field.sink->set_valid(row, false);
      }
    }
    return next;
  }

  /// A chunk has one copy of a scalar, however many rows lack the field.
  void put_fallback(Rule& field, size_t row) {
    if (field.fallback_chunk == chunk_) return field.put(row, field.fallback_bytes);
    sinks_.put(*field.sink, row, field.fallback);
    if (!field.parts.empty()) {
      fallback_bytes_ += field.width;
      if (fallback_bytes_ <= max_list_bytes_) return;
      throw duckdb::OutOfMemoryException(
          "a record's defaults take too much room as columns; read it from _value, or raise "
          "--memory");
    }
    std::memcpy(&field.fallback_bytes, field.sink->data + row * field.width, field.width);
    field.fallback_chunk = chunk_;
  }

  /// Passes a member, from its key on, that is no field of the object.
  [[gnu::noinline]] const char* pass(const char* next, const Rule& object, uint32_t key,
                                     size_t depth) {
    const json::String name = json::read_key(next, end_, scratch_);
    if (name.after == nullptr) return nullptr;
    const bool is_dropped = key != KeyIndex::none;
    if (is_strict_ && object.is_closed && (!is_dropped || is_own_)) {
      fault_.set(is_dropped ? "has been dropped from the schema" : "is not in the schema");
    } else if (const char* const after = skip(name.after, depth)) {
      return after;
    }
    return fault_.in_key(name.text);
  }

  size_t add_entry(const Rule& rule) {
    return rule.sink != nullptr ? sinks_.add_entry(*rule.sink) : 0;
  }

  const char* read_elements(const char* next, Rule& list, size_t depth) {
    size_t index = 0;
    return json::read_items<']'>(next, end_, [&](const char* item) -> const char* {
      item = list.kind == Rule::Kind::list
                 ? read_value(item, list.parts[0], add_entry(list), depth + 1)
                 : read_entry(item, list, depth + 1);
      if (item == nullptr) return fault_.in_element(index);
      ++index;
      return item;
    });
  }

  /// Reads an object with a map's `key` and `value`.
  const char* read_entry(const char* next, Rule& map, size_t depth) {
    if (*next != '{') return fault_.set("must be an object with a key and a value");
    if (!checker_.has_room(depth)) return fault_.set(checker_.take_problem());
    const size_t row = add_entry(map);
    const char* const after = read_fields(next, map, row, depth);
    if (after == nullptr || map.sink == nullptr) return after;
    const std::string identity = map.parts[0].sink->vector->GetValue(row).ToSQLString();
    const size_t settled = settle_entry(map, identity, row);
    if (settled == row) return after;
    schema::Sink& values = *map.parts[1].sink;
    const duckdb::Value value = values.vector->GetValue(row);
    for (schema::Sink& part : map.sink->parts) part.set_valid(row, true);
    values.set_valid(settled, true);
    sinks_.put(values, settled, value);
    return after;
  }

  const char* read_members(const char* next, Rule& map, size_t depth) {
    Rule& keys = map.parts[0];
    return json::read_items<'}'>(next, end_, [&](const char* item) -> const char* {
      const json::String key = json::read_key(item, end_, scratch_);
      if (key.after == nullptr) return nullptr;
      size_t row = add_entry(map);
      Int128 bytes = 0;
      ByteView identity = key.text;
      if (keys.kind == Rule::Kind::text) {
        if (map.sink != nullptr) keys.sink->put_padded(row, key.text);
      } else if (keys.kind == Rule::Kind::blob && put_blob(keys, row, key.text)) {
        identity = blob_;
      } else if (keys.scalar.from_key(key.text, bytes)) {
        if (map.sink != nullptr) keys.put(row, bytes);
        identity = ByteView(reinterpret_cast<const char*>(&bytes), keys.width);
      } else {
        return fault_.set("has the key " + quote(excerpt(key.text)) + ", which is not " +
                          keys.expectation());
      }
      if (map.sink != nullptr) {
        row = settle_entry(map, identity, row);
        map.parts[1].sink->set_valid(row, true);
      }
      const char* const after = read_value(key.after, map.parts[1], row, depth + 1);
      return after != nullptr ? after : fault_.in_key(json::read_key(item, end_, scratch_).text);
    });
  }

  /// The row of the map's entry with this key. If that is an earlier one, the new `row` is freed.
  static size_t settle_entry(Rule& map, ByteView identity, size_t row) {
    const auto [entry, is_new] = map.entry_rows.try_emplace(identity, row);
    if (!is_new) --map.sink->size;
    return entry->second;
  }

  const char* skip(const char* next, size_t depth) {
    next = checker_.skip(next, end_, depth);
    return next != nullptr ? next : fault_.set(checker_.take_problem());
  }

  [[gnu::noinline, gnu::cold]] const char* mismatch(const char* next, const Rule& rule,
                                                    size_t depth) {
    const char* const after = skip(next, depth);
    if (after == nullptr || after > end_) return nullptr;
    const std::string found = *next == '{'   ? "an object"
                              : *next == '[' ? "an array"
                                             : excerpt(ByteView(next, after));
    return fault_.set("must be " + rule.expectation() + ", not " + found);
  }

  schema::Sinks sinks_;
  Rule row_;
  RowReading reading_;
  bool is_strict_;
  size_t max_list_bytes_;
  size_t fallback_bytes_ = 0;
  bool is_own_ = false;
  SyntaxChecker checker_;
  const char* end_ = nullptr;
  uint64_t serial_ = 0;
  uint64_t chunk_ = 1;
  std::string scratch_;
  std::string blob_;
  std::string bare_;
  Fault fault_;
  std::string message_;
};

}  // namespace

std::unique_ptr<schema::PayloadDecoder> make_row_decoder(const Field& row,
                                                         const RowReading& reading,
                                                         std::span<const schema::Wanted> wanted,
                                                         const schema::DecodeOptions& options) {
  return std::make_unique<RowDecoder>(row, reading, wanted, options);
}

}  // namespace weir::json_schema
