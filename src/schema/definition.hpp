#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "base/result.hpp"
#include "schema/schema.hpp"

namespace weir::schema {

struct Column;
class Definition;
using DefinitionHandle = std::shared_ptr<const Definition>;

/// Stored by the registry.
enum class Format : uint8_t { avro = 1, protobuf = 2, json = 3 };

/// A schema that another one names.
struct Reference {
  /// As the other's text spells it: a type's full name, an import's path, or a `$ref`'s address.
  std::string name;
  DefinitionHandle target;
};

struct DecodeOptions {
  /// The decoder throws rather than let the lists of one chunk take more.
  size_t max_list_bytes = 64 * mib;
  /// Also faults what may be stored already but is not accepted now, such as an unknown JSON field.
  bool is_strict = false;
  /// How many nanoseconds a JSON number in a timestamp column counts in.
  int64_t timestamp_unit_ns = 1'000'000;
};

/// Reads payloads as one definition's columns into DuckDB vectors, a chunk at a time. Whether a
/// payload has a fault does not depend on the columns that are wanted. With none wanted, `begin`
/// and `finish` are not needed and `row` is ignored. Not thread-safe.
class PayloadDecoder {
 public:
  virtual ~PayloadDecoder() = default;

  /// Starts a chunk, given an empty vector for each wanted column.
  virtual void begin(std::span<duckdb::Vector* const> vectors) = 0;
  /// Resolves what `writer` encoded to the decoder's definition. The writer has the same format
  /// and outlives the decoder. The payload is untrusted, starts after the schema's id, and has
  /// `record::read_padding_bytes` after it. Each row is written once.
  ///
  /// If it does not decode, the row is NULL, and the reason names the field by its path. The reason
  /// lasts until the next call.
  [[nodiscard]] virtual std::optional<ByteView> read(const Definition& writer, ByteView payload,
                                                     size_t row) = 0;
  virtual void write_nulls(size_t row) = 0;
  /// What the chunk's lists have taken so far.
  [[nodiscard]] virtual size_t list_bytes() const = 0;
  virtual void finish() = 0;
};

/// Writes rows of DuckDB vectors as one definition's payloads. Not thread-safe.
class PayloadEncoder {
 public:
  virtual ~PayloadEncoder() = default;

  /// Starts a chunk, given a vector for each column that has exactly its type and is flat at every
  /// depth. The caller has checked that the required columns hold no NULL.
  virtual void begin(std::span<duckdb::Vector* const> vectors) = 0;
  /// Appends what follows the schema's id. Fails as `unfit_record`, naming the field, if the format
  /// cannot hold a value exactly, and then leaves some bytes in `to`.
  [[nodiscard]] virtual Status write(size_t row, Bytes& to) = 0;
};

/// A parsed Avro, Protobuf or JSON schema with its references. Immutable. Its decoders and encoders
/// must not outlive it.
class Definition : public std::enable_shared_from_this<Definition> {
 public:
  virtual ~Definition() = default;

  [[nodiscard]] virtual Format format() const = 0;
  /// What the registry stores and serves. Spellings that differ only in layout share one, and
  /// parsing it gives it again.
  [[nodiscard]] virtual const std::string& text() const = 0;
  /// The same for schemas that differ only in the order of things whose order has no meaning.
  [[nodiscard]] virtual std::string normalized_text() const = 0;
  /// The text in a form that the registry's `format` parameter names, or nothing if it is unknown.
  [[nodiscard]] virtual std::optional<std::string> text_as(std::string_view form) const = 0;

  /// Why this schema cannot read all that `writer`, of the same format, can write. Each reason
  /// names the field.
  [[nodiscard]] virtual std::vector<std::string> objections_to(const Definition& writer) const = 0;

  /// A record's fields. Any other kind of schema has one column, `value`.
  [[nodiscard]] virtual std::span<const Column> columns() const = 0;
  [[nodiscard]] virtual bool is_record() const = 0;
  /// Of the nested fields.
  [[nodiscard]] virtual std::span<const Schema::Spelling> spellings() const = 0;

  /// A Protobuf file can have several messages, and its columns are those of the first. This gives
  /// the same file with the columns of the message that `writer` encoded in `payload`, or null if
  /// it has none of that name. The result lives as long as this does.
  [[nodiscard]] virtual const Definition* select(const Definition& /*writer*/,
                                                 ByteView /*payload*/) const {
    return this;
  }
  [[nodiscard]] virtual bool has_selections() const { return false; }

  [[nodiscard]] virtual std::unique_ptr<PayloadDecoder> make_decoder(
      std::span<const Wanted> columns, const DecodeOptions& options) const = 0;
  [[nodiscard]] virtual std::unique_ptr<PayloadEncoder> make_encoder() const = 0;
};

/// What each format's module provides. Both calls are thread-safe, and fail as `invalid_argument`,
/// `unsupported` or `limit_exceeded`, naming the field.
struct Language {
  /// The text is untrusted, and within `max_schema_bytes`.
  Result<DefinitionHandle> (*parse)(ByteView text, std::span<const Reference> references,
                                    const Limits& limits);
  /// The text of a record called `name`, which needs no references and whose `columns()` are
  /// exactly these. It must read what was written under `earlier`, the stream's versions from the
  /// oldest on: a column keeps the identity of the earlier one with its key or a former key.
  Result<std::string> (*describe)(std::string_view name, std::span<const Column> columns,
                                  std::span<const DefinitionHandle> earlier);
};

}  // namespace weir::schema
