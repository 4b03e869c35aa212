#pragma once

#include "record/cursor.hpp"
#include "typing/layout.hpp"

namespace weir::typing {

/// Reads the keys or values of records, each with the schema that wrote it, as the columns of a
/// layout's side. That side must have a definition. Not thread-safe.
class RecordDecoder {
 public:
  /// `layout.options` apply.
  RecordDecoder(const Layout& layout, Part part, std::span<const schema::Wanted> columns);

  /// For `begin`, `finish`, `write_nulls` and `list_bytes`.
  [[nodiscard]] schema::PayloadDecoder& payloads() const { return *payloads_; }

  /// As `PayloadDecoder::read`. A record that has no such part is a row of NULLs, and no fault.
  [[nodiscard, gnu::always_inline]] std::optional<ByteView> read(const record::Record& record,
                                                                 size_t row) {
    const std::optional<ByteView>& bytes = part_ == Part::key ? record.key : record.value;
    // One byte of headers is a count of none.
    if (bytes && last_writer_ != nullptr && record.headers.size() == 1 &&
        bytes->starts_with(ByteView(last_frame_, frame_bytes))) [[likely]] {
      return payloads_->read(*last_writer_, bytes->substr(frame_bytes), row);
    }
    return read_slowly(record, row);
  }

 private:
  std::optional<ByteView> read_slowly(const record::Record& record, size_t row);

  const Layout layout_;
  const Part part_;
  std::unique_ptr<schema::PayloadDecoder> payloads_;
  char last_frame_[frame_bytes] = {};
  const schema::Definition* last_writer_ = nullptr;
  Bytes spliced_;
  std::string fault_;
};

struct Unframed {
  /// Null if the record names no schema.
  const schema::Definition* writer = nullptr;
  /// Points into `spliced` if a header held the start of it.
  ByteView payload;
};

/// Finds the schema that a record's key or value, which must not be null, names in its first bytes
/// or in a header. Fails as `unfit_record` if the registry has no such schema.
[[nodiscard]] Result<Unframed> unframe(const registry::Service& registry, TenantId tenant,
                                       const record::Record& record, Part part, Bytes& spliced);

}  // namespace weir::typing
