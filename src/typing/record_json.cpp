#include "typing/record_json.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <duckdb/common/types/data_chunk.hpp>

#include "json_schema/encoder.hpp"
#include "json_schema/syntax.hpp"
#include "record/compression.hpp"
#include "schema/json_parser.hpp"

namespace weir::typing {
namespace {

using json_schema::Field;

/// Deeper than any value that a stream decodes, and shallow enough for the stack.
constexpr size_t max_shown_nesting = 1'024;
constexpr size_t max_translators = 64;

/// SQL has renamed the nested fields whose keys differ only in case.
void restore_keys(Field& field, const absl::flat_hash_map<ByteView, ByteView>& keys) {
  for (Field& part : field.parts) {
    const auto found = keys.find(part.key);
    if (found != keys.end() && field.type.id() == duckdb::LogicalTypeId::STRUCT) {
      part.key = found->second;
    }
    restore_keys(part, keys);
  }
}

/// Turns one schema's payloads into JSON, by way of a chunk that is emptied now and then.
class Translator {
 public:
  explicit Translator(const schema::Definition& reader) {
    absl::flat_hash_map<ByteView, ByteView> keys;
    for (const auto& spelling : reader.spellings()) {
      // A name that stands for different keys in different structs is left as it is.
      const auto [entry, is_new] = keys.try_emplace(spelling.name, spelling.key);
      if (entry->second != spelling.key) entry->second = spelling.name;
    }
    duckdb::vector<duckdb::LogicalType> types;
    std::vector<schema::Wanted> wanted;
    std::vector<Field> fields;
    for (const schema::Column& column : reader.columns()) {
      wanted.push_back({.index = types.size()});
      types.push_back(column.type);
      restore_keys(fields.emplace_back(json_schema::field_of(column.key, column.type)), keys);
    }
    if (!types.empty()) chunk_.Initialize(duckdb::Allocator::DefaultAllocator(), types, chunk_rows);
    for (duckdb::Vector& vector : chunk_.data) vectors_.push_back(&vector);
    decoder_ = reader.make_decoder(wanted, {});
    encoder_ = json_schema::make_row_encoder(json_schema::row_of(std::move(fields)),
                                             reader.is_record(), max_shown_nesting);
  }

  Status append(const schema::Definition& writer, ByteView payload, Bytes& to) {
    if (rows_ == chunk_rows || read_bytes_ + decoder_->list_bytes() > chunk_bytes) {
      chunk_.Reset();
      decoder_->begin(vectors_);
      rows_ = read_bytes_ = 0;
    }
    const size_t row = rows_++;
    read_bytes_ += payload.size();
    try {
      if (const std::optional<ByteView> fault = decoder_->read(writer, payload, row)) {
        return fail(ErrorCode::unfit_record, "{}", *fault);
      }
    } catch (const duckdb::OutOfMemoryException&) {
      rows_ = chunk_rows;
      return fail(ErrorCode::unfit_record, "its arrays are too large to show");
    }
    // Reading may have moved the vectors' data, or given them their first NULL.
    encoder_->begin(vectors_);
    return encoder_->write(row, to);
  }

 private:
  static constexpr size_t chunk_rows = 64;
  static constexpr size_t chunk_bytes = 256 * kib;

  duckdb::DataChunk chunk_;
  std::vector<duckdb::Vector*> vectors_;
  std::unique_ptr<schema::PayloadDecoder> decoder_;
  std::unique_ptr<schema::PayloadEncoder> encoder_;
  size_t rows_ = chunk_rows;
  size_t read_bytes_ = 0;
};

void append_bytes_member(ByteView name, std::optional<ByteView> bytes, Bytes& to) {
  if (bytes && !schema::is_utf8(*bytes)) {
    return absl::StrAppend(&to, "\"", name, "_base64\":\"", absl::Base64Escape(*bytes), "\"");
  }
  absl::StrAppend(&to, "\"", name, "\":", bytes ? json_schema::quote(*bytes) : "null");
}

}  // namespace

class RecordJson::State {
 public:
  explicit State(Finder find) : find_(std::move(find)) {}

  Result<bool> append_decoded(Part part, ByteView bytes, std::span<const record::Header> headers,
                              Bytes& to) {
    if (!find_) return false;
    std::optional<ByteView> id_header;
    for (const record::Header& header : headers) {
      if (header.key == id_header_of(part)) id_header = header.value;
    }
    WEIR_LET(frame, read_frame(bytes, id_header, spliced_));
    if (!frame.id && frame.guid.empty()) return false;
    WEIR_LET(writer, find_(frame));
    if (writer == nullptr) return false;
    if (writer->format() == schema::Format::json) {
      if (append_if_json(json_schema::json::trim(frame.payload), to)) return true;
      return fail(ErrorCode::unfit_record, "it is not valid JSON in UTF-8");
    }
    padded_.assign(frame.payload).append(record::read_padding_bytes, '\0');
    const ByteView payload(padded_.data(), frame.payload.size());
    const schema::Definition* const selected = writer->select(*writer, payload);
    const size_t size = to.size();
    const Status outcome =
        translator_of(selected != nullptr ? *selected : *writer).append(*writer, payload, to);
    if (outcome) return true;
    to.resize(size);
    return std::unexpected(outcome.error());
  }

  /// Adds to `errors` if it does not decode.
  Status append_member(Part part, std::optional<ByteView> bytes,
                       std::span<const record::Header> headers, Bytes& to, std::string& errors) {
    const ByteView name = part == Part::key ? "key" : "value";
    const size_t size = to.size();
    if (bytes) {
      to += part == Part::key ? "\"key\":" : "\"value\":";
      const Result<bool> decoded = append_decoded(part, *bytes, headers, to);
      if (!decoded) {
        if (decoded.error().code != ErrorCode::unfit_record)
          return std::unexpected(decoded.error());
        absl::StrAppend(&errors, errors.empty() ? "the " : "; the ", name,
                        " does not decode: ", decoded.error().message);
      }
      if (decoded.value_or(false) || (part == Part::value && append_if_json(*bytes, to))) return {};
    }
    to.resize(size);
    append_bytes_member(name, bytes, to);
    return {};
  }

 private:
  bool append_if_json(ByteView text, Bytes& to) {
    if (!checker_.accepts(text, 0)) return false;
    json_schema::append_on_one_line(text, to);
    return true;
  }

  Translator& translator_of(const schema::Definition& reader) {
    if (translators_.size() > max_translators) translators_.clear();
    std::unique_ptr<Translator>& translator = translators_[&reader];
    if (translator == nullptr) translator = std::make_unique<Translator>(reader);
    return *translator;
  }

  Finder find_;
  absl::flat_hash_map<const schema::Definition*, std::unique_ptr<Translator>> translators_;
  json_schema::SyntaxChecker checker_{max_shown_nesting};
  Bytes spliced_;
  Bytes padded_;
};

RecordJson::RecordJson(Finder find) : state_(std::make_unique<State>(std::move(find))) {}

RecordJson::~RecordJson() = default;

Result<bool> RecordJson::append_decoded(Part part, ByteView bytes,
                                        std::span<const record::Header> headers, Bytes& to) {
  return state_->append_decoded(part, bytes, headers, to);
}

Status RecordJson::append_record(PartitionId partition, const record::Record& record,
                                 std::span<const record::Header> headers, Bytes& to) {
  absl::StrAppend(&to, "{\"partition\":", partition.value, ",\"offset\":", record.offset.value,
                  ",\"timestamp\":", record.timestamp.value, ",");
  std::string errors;
  WEIR_TRY(state_->append_member(Part::key, record.key, headers, to, errors));
  to += ",\"headers\":[";
  for (const record::Header& header : headers) {
    to += &header == headers.data() ? "{" : ",{";
    append_bytes_member("key", header.key, to);
    to += ',';
    append_bytes_member("value", header.value, to);
    to += '}';
  }
  to += "],";
  WEIR_TRY(state_->append_member(Part::value, record.value, headers, to, errors));
  if (!errors.empty()) {
    to += ',';
    append_bytes_member("error", errors, to);
  }
  to += '}';
  return {};
}

}  // namespace weir::typing
