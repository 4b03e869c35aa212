#pragma once

#include <duckdb/common/types/vector.hpp>

#include "schema/json_text.hpp"
#include "schema/schema.hpp"

namespace weir::schema {

/// Where a decoder puts the values of one column or nested field. A row is valid until it is made
/// NULL, and every row that is not must be given a value.
struct Sink {
  duckdb::LogicalType type;
  /// Its place among the fields of its struct, or among the schema's columns.
  size_t index = 0;
  /// The wanted fields of a struct, a list's element, or a map's key and value.
  std::vector<Sink> parts;

  duckdb::Vector* vector = nullptr;
  duckdb::data_ptr_t data = nullptr;
  /// The entries of a list or map in this chunk, and the room for them.
  size_t size = 0;
  size_t capacity = 0;
  /// What one row takes in this vector and those of its fields.
  size_t row_bytes = 0;

  template <typename T>
  T& at(size_t row) {
    return reinterpret_cast<T*>(data)[row];
  }
  [[nodiscard]] bool is_struct() const { return type.id() == duckdb::LogicalTypeId::STRUCT; }
  /// Of a struct. Null if the field is not wanted.
  [[nodiscard]] Sink* field(size_t wanted_index);

  /// A struct's fields follow it.
  void set_valid(size_t row, bool is_valid);

  /// For text and blobs. At least 16 bytes must be readable from the start of `text`.
  [[gnu::always_inline]] void put_padded(size_t row, ByteView text) {
    const auto length = static_cast<uint32_t>(text.size());
    if (length > duckdb::string_t::INLINE_LENGTH) return put_text(row, text);
    // A short string is its size, its text, and zeros. The constructor builds that in pieces, which
    // stalls the copy that follows and was a fifth of all decoding time.
    static_assert(sizeof(duckdb::string_t) == json::Block::size &&
                  duckdb::string_t::INLINE_LENGTH == 12);
    json::Block(text.data()).store_with_size(length, &at<duckdb::string_t>(row));
  }
  void put_text(size_t row, ByteView text) {
    at<duckdb::string_t>(row) = duckdb::StringVector::AddStringOrBlob(
        *vector, duckdb::string_t(text.data(), static_cast<uint32_t>(text.size())));
  }
  /// For an integer or a decimal of any width, which the value must fit.
  void put_integer(size_t row, __int128 value);
};

/// The sinks of a chunk's wanted columns. Their addresses never change. Not thread-safe.
class Sinks {
 public:
  /// `types` are those of all the schema's columns.
  Sinks(std::span<const duckdb::LogicalType> types, std::span<const Wanted> wanted,
        size_t max_list_bytes);
  Sinks(const Sinks&) = delete;
  Sinks& operator=(const Sinks&) = delete;

  /// In the order in which they were wanted.
  [[nodiscard]] std::span<Sink> columns() { return root_.parts; }
  /// Null if the column is not wanted.
  [[nodiscard]] Sink* column(size_t index) { return root_.field(index); }

  void begin(std::span<duckdb::Vector* const> vectors);
  void finish();

  /// The row of a new entry in the parts of a list or map. It may move their `data`. The caller
  /// sets the list's own `list_entry_t`. Throws past `max_list_bytes`.
  size_t add_entry(Sink& list);
  /// Writes a value of the sink's type, slowly.
  void put(Sink& sink, size_t row, const duckdb::Value& value);
  [[nodiscard]] size_t list_bytes() const { return list_bytes_; }

  /// Comes before a row that may be abandoned.
  void start_row() {
    for (auto& [list, size] : lists_) size = list->size;
  }
  /// Makes the row NULL, and forgets the entries that it has added.
  void abandon_row(size_t row);
  void write_nulls(size_t row);

 private:
  void find_lists(Sink& sink);

  Sink root_;
  /// Each with its size when the row started.
  std::vector<std::pair<Sink*, size_t>> lists_;
  size_t max_list_bytes_;
  size_t list_bytes_ = 0;
};

}  // namespace weir::schema
