#include "json_schema/encoder.hpp"

#include <duckdb/common/types/blob.hpp>

#include "json_schema/source.hpp"
#include "json_schema/syntax.hpp"
#include "schema/json_parser.hpp"

namespace weir::json_schema {
namespace {

using duckdb::LogicalTypeId;
using duckdb::string_t;

/// Each step is given the place to write at, and returns the place after its text, or null if it
/// fails. It starts with room for any scalar and the punctuation that may follow it.
class RowEncoder final : public schema::PayloadEncoder {
 public:
  RowEncoder(const Field& row, bool is_object, size_t max_nesting)
      : row_(row), is_object_(is_object), checker_(max_nesting), buffer_(4 * kib, '\0') {}

  void begin(std::span<duckdb::Vector* const> vectors) override {
    for (size_t index = 0; index < vectors.size(); ++index) {
      row_.parts[index].attach(*vectors[index]);
    }
  }

  Status write(size_t row, Bytes& to) override {
    const char* const end = is_object_ ? write_fields(buffer_.data(), row_.parts, row, 0)
                                       : write_value(buffer_.data(), row_.parts[0], row, 0);
    if (end == nullptr) return fail(ErrorCode::unfit_record, "{}", fault_.take());
    to.append(buffer_.data(), end - buffer_.data());
    return {};
  }

 private:
  static constexpr size_t spare_bytes = max_scalar_bytes + Source::label_padding_bytes;

  /// Makes room for `bytes` and then a scalar, which may move the place.
  [[gnu::always_inline]] char* reserve(char* to, size_t bytes) {
    const size_t used = to - buffer_.data();
    if (used + bytes + spare_bytes <= buffer_.size()) [[likely]] {
      return to;
    }
    buffer_.resize(std::max(2 * buffer_.size(), used + bytes + spare_bytes));
    return buffer_.data() + used;
  }

  /// Puts the bracket in place of the last item's comma.
  char* close(char* to, char bracket) {
    to = reserve(to - int{to[-1] == ','}, 1);
    *to = bracket;
    return to + 1;
  }

  [[gnu::always_inline]] char* write_value(char* to, const Source& source, size_t row,
                                           size_t depth) {
    if (source.is_null(row)) return write_null(to, source);
    if (source.type == LogicalTypeId::VARCHAR && !source.is_json) {
      return write_text(to, source.at<string_t>(row));
    }
    if (!source.parts.empty()) return write_container(to, source, row, depth);
    char* const end = write_scalar(to, source, row);
    return end != nullptr ? end : write_unusual(to, source, row, depth);
  }

  char* write_null(char* to, const Source& source) {
    return source.is_required ? fault_.set("is required, and cannot be null")
                              : std::copy_n("null", 4, to);
  }

  [[gnu::always_inline]] char* write_text(char* to, const string_t& text) {
    const size_t size = text.GetSize();
    if (text.IsInlined()) {
      // The text follows four bytes of size.
      const uint32_t unusual =
          json::Block(reinterpret_cast<const char*>(&text)).not_plain_text() >> 4;
      if ((unusual & ((1U << size) - 1)) != 0) return write_escaped(to, {text.GetData(), size});
      std::memcpy(to + 1, text.GetData(), string_t::INLINE_LENGTH);
    } else {
      to = reserve(to, size);
      std::memcpy(to + 1, text.GetData(), size);
      if (json::skip_plain_text(to + 1, to + 1 + size) < to + 1 + size) {
        return write_escaped(to, {text.GetData(), size});
      }
    }
    to[0] = to[size + 1] = '"';
    return to + size + 2;
  }

  [[gnu::noinline]] char* write_escaped(char* to, ByteView text) {
    if (!schema::is_utf8(text)) return fault_.set("is not valid UTF-8");
    return write_quoted(reserve(to, text.size() * max_escape_bytes), text);
  }

  [[gnu::noinline]] char* write_unusual(char* to, const Source& source, size_t row, size_t depth) {
    if (source.is_json) return write_json(to, source, source.at<string_t>(row), depth);
    if (source.type == LogicalTypeId::BLOB) {
      const auto& blob = source.at<string_t>(row);
      const size_t size = duckdb::Blob::ToBase64Size(blob);
      to = reserve(to, size);
      duckdb::Blob::ToBase64(blob, to + 1);
      to[0] = to[size + 1] = '"';
      return to + size + 2;
    }
    const std::string text = source.vector->GetValue(row).ToString();
    if (source.is_counted) {
      return fault_.set("must be a whole number of days or milliseconds, which " + text +
                        " is not");
    }
    if (source.type == LogicalTypeId::UHUGEINT || source.type == LogicalTypeId::BIGNUM) {
      return std::ranges::copy(text, reserve(to, text.size())).out;
    }
    return write_escaped(to, text);
  }

  char* write_json(char* to, const Source& source, const string_t& value, size_t depth) {
    // DuckDB's JSON allows more than the standard does, such as NaN and trailing commas.
    const ByteView text = json::trim({value.GetData(), value.GetSize()});
    if (!checker_.accepts(text, depth)) return fault_.set(checker_.take_problem());
    if (text == "null") return write_null(to, source);
    line_.clear();
    append_on_one_line(text, line_);
    return std::ranges::copy(line_, reserve(to, line_.size())).out;
  }

  [[gnu::noinline]] char* write_container(char* to, const Source& source, size_t row,
                                          size_t depth) {
    if (source.type == LogicalTypeId::UNION) {
      const size_t member = source.parts[0].at<duckdb::union_tag_t>(row);
      return write_value(to, source.parts[1 + member], row, depth);
    }
    if (!checker_.has_room(depth)) return fault_.set(checker_.take_problem());
    if (source.type == LogicalTypeId::STRUCT) {
      const bool is_tuple = source.parts.size() > 1 && source.parts[0].key == source.parts[1].key;
      if (!is_tuple) return write_fields(to, source.parts, row, depth);
      return write_array(to, source.parts.size(), [&](char* item, size_t index) {
        return write_value(item, source.parts[index], row, depth + 1);
      });
    }
    duckdb::list_entry_t rows{};
    if (source.type == LogicalTypeId::ARRAY) {
      rows.length = duckdb::ArrayType::GetSize(source.vector->GetType());
      rows.offset = row * rows.length;
    } else {
      rows = source.at<duckdb::list_entry_t>(row);
    }
    if (source.type == LogicalTypeId::MAP && !source.lists_entries) {
      return write_entries(to, source, rows, depth);
    }
    return write_array(to, rows.length, [&](char* item, size_t index) {
      return source.lists_entries
                 ? write_fields(item, source.parts, rows.offset + index, depth + 1)
                 : write_value(item, source.parts[0], rows.offset + index, depth + 1);
    });
  }

  template <typename Element>
  char* write_array(char* to, size_t count, Element write_element) {
    *to++ = '[';
    for (size_t index = 0; index < count; ++index) {
      to = write_element(reserve(to, 0), index);
      if (to == nullptr) return fault_.in_element(index);
      *to++ = ',';
    }
    return close(to, ']');
  }

  char* write_fields(char* to, std::span<const Source> fields, size_t row, size_t depth) {
    *to++ = '{';
    for (const Source& field : fields) {
      if (field.omits_null && field.is_null(row)) continue;
      const size_t size = field.label.size() - Source::label_padding_bytes;
      to = reserve(to, size);
      if (size <= Source::label_padding_bytes) {
        std::memcpy(to, field.label.data(), Source::label_padding_bytes);
      } else {
        field.label.copy(to, size);
      }
      to = write_value(to + size, field, row, depth + 1);
      if (to == nullptr) return fault_.in_key(field.key);
      *to++ = ',';
    }
    return close(to, '}');
  }

  char* write_entries(char* to, const Source& map, duckdb::list_entry_t rows, size_t depth) {
    *to++ = '{';
    for (size_t index = 0; index < rows.length; ++index) {
      const size_t start = to - buffer_.data();
      to = write_value(reserve(to, 0), map.parts[0], rows.offset + index, depth + 1);
      if (to == nullptr) return fault_.in_element(index);
      if (char* const key = &buffer_[start]; *key != '"') {
        std::memmove(key + 1, key, to - key);
        *key = to[1] = '"';
        to += 2;
      }
      *to++ = ':';
      to = write_value(reserve(to, 0), map.parts[1], rows.offset + index, depth + 1);
      if (to == nullptr) return fault_.in_element(index);
      *to++ = ',';
    }
    return close(to, '}');
  }

  Source row_;
  bool is_object_;
  SyntaxChecker checker_;
  std::string buffer_;
  std::string line_;
  Fault fault_;
};

}  // namespace

std::unique_ptr<schema::PayloadEncoder> make_row_encoder(const Field& row, bool is_object,
                                                         size_t max_nesting) {
  return std::make_unique<RowEncoder>(row, is_object, max_nesting);
}

}  // namespace weir::json_schema
