#include "ingest/row_encoder.hpp"

#include <fmt/format.h>

#include <array>

#include "ingest/part_encoder.hpp"
#include "ingest/partitioned_batches.hpp"
#include "json_schema/language.hpp"
#include "json_schema/plain.hpp"
#include "record/compression.hpp"
#include "schema/json_inference.hpp"
#include "typing/fit_check.hpp"

namespace weir::ingest {
namespace {

using duckdb::DataChunk;
using duckdb::Vector;
using Role = Input::Role;
using Done = std::expected<void, Refusal>;

std::unexpected<Refusal> unfit(size_t row, std::string message) {
  return std::unexpected(Refusal{.row = row, .message = std::move(message)});
}

/// Copies `bytes` to where a decoder may read past their end.
ByteView with_padding(ByteView bytes, Bytes& scratch) {
  scratch.assign(bytes).append(record::read_padding_bytes, '\0');
  return ByteView(scratch).substr(0, bytes.size());
}

/// The vectors of a chunk that stand for system columns.
class SystemInputs {
 public:
  SystemInputs(std::span<const Input> inputs, DataChunk& chunk) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      vectors_[std::to_underlying(inputs[index].role)] = &chunk.data[index];
    }
  }

  [[nodiscard]] bool has(Role role) const { return vectors_[std::to_underlying(role)] != nullptr; }

  Done fill(NewRecord& record, size_t row) {
    if (has(Role::key)) record.key = bytes_at(of(Role::key), row);
    if (has(Role::value)) record.value = bytes_at(of(Role::value), row);
    if (const auto* partition = find<int32_t>(Role::partition, row))
      record.partition.emplace(*partition);
    if (const auto* micros = find<int64_t>(Role::timestamp, row)) {
      if (*micros == INT64_MAX || *micros == -INT64_MAX)
        return unfit(row, "_timestamp must be finite");
      record.timestamp = Timestamp(*micros / 1000 - int{*micros % 1000 < 0});
    }
    const auto* list = find<duckdb::list_entry_t>(Role::headers, row);
    if (list == nullptr) return {};
    auto& fields =
        duckdb::StructVector::GetEntries(duckdb::ListVector::GetEntry(of(Role::headers)));
    headers_.clear();
    for (size_t entry = list->offset; entry < list->offset + list->length; ++entry) {
      const std::optional<ByteView> name = bytes_at(*fields[0], entry);
      if (!name) return unfit(row, "each of _headers needs a key");
      headers_.push_back({*name, bytes_at(*fields[1], entry)});
    }
    record.headers = headers_;
    return {};
  }

 private:
  [[nodiscard]] Vector& of(Role role) const { return *vectors_[std::to_underlying(role)]; }

  template <typename T>
  [[nodiscard]] const T* find(Role role, size_t row) const {
    if (!has(role) || !duckdb::FlatVector::Validity(of(role)).RowIsValid(row)) return nullptr;
    return reinterpret_cast<const T*>(of(role).GetData()) + row;
  }

  std::array<Vector*, std::to_underlying(Role::headers) + 1> vectors_{};
  std::vector<record::Header> headers_;
};

/// Reads documents into the vectors from which a stream's keys or values are encoded.
struct DocumentReader {
  std::vector<Input> inputs;
  std::unique_ptr<schema::PayloadDecoder> decoder;
  DataChunk chunk;
  json_schema::TextCheck check;
};

}  // namespace

struct RowEncoder::State {
  void choose_encoders(std::span<const Input> inputs, const DataChunk& chunk, bool encodes_values) {
    using typing::Part;
    if (encodes_values && layout.value.definition != nullptr) {
      values.emplace(layout.value, Part::value, inputs);
    } else if (encodes_values) {
      values.emplace(Part::value, std::span<const std::string>(), inputs, chunk);
    }
    if (!key_fields.empty()) {
      keys.emplace(Part::value, key_fields, inputs, chunk);
    } else if (layout.key.definition != nullptr) {
      keys.emplace(layout.key, Part::key, inputs);
    } else if (!key_columns().empty()) {
      keys.emplace(Part::key, key_columns(), inputs, chunk);
    }
    if (keys && !keys->has_inputs()) keys.reset();
    has_chosen = true;
  }

  [[nodiscard]] std::span<const std::string> key_columns() const {
    if (!stream->declaration) return {};
    return stream->declaration->key_columns;
  }

  Done begin(DataChunk& chunk) {
    chunk.Flatten();
    if (keys) WEIR_TRY(keys->begin(chunk));
    return values ? values->begin(chunk) : Done();
  }

  Done check_beside_value(std::span<const Input> inputs) const {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (inputs[index].role != Role::field || (keys && keys->uses(index))) continue;
      return unfit(0, fmt::format(R"(_value takes the place of column "{}"; give only one of them)",
                                  inputs[index].key));
    }
    if (keys || system->has(Role::key) || key_columns().empty()) return {};
    return unfit(0, "the key is not taken from _value; give _key, or the key's columns, beside it");
  }

  /// Checks what the caller has given as bytes, and encodes the rest.
  Done complete(NewRecord& record, size_t row, bool checks_value) {
    if (stream->declaration && (checks_value || (record.key && layout.key.definition != nullptr))) {
      WEIR_TRY(check_bytes(record, row, checks_value));
    }
    if (keys && !record.key) {
      WEIR_LET(key, keys->write(row));
      record.key = key;
    }
    if (values) {
      WEIR_LET(value, values->write(row));
      record.value = value;
    }
    return {};
  }

  Done complete_row(NewRecord& record, size_t row) {
    WEIR_TRY(system->fill(record, row));
    return complete(record, row, system->has(Role::value));
  }

  Done add(const NewRecord& record, size_t row) {
    Done added = batches.add(record);
    if (!added) added.error().row = row;
    return added;
  }

  Done check_bytes(const NewRecord& given, size_t row, bool checks_value) {
    if (!fit_check) {
      typing::Layout checked = layout;
      if (!checks_value) checked.value = {};
      fit_check.emplace(checked, stream->config);
    }
    // A batch of one has the headers in their encoded form, and they may name the schema.
    record::BatchBuilder builder;
    builder.add(given.timestamp, given.key, given.value, given.headers);
    const record::Batch batch(with_padding(builder.finish(), checked_bytes));
    record::Record record;
    WEIR_ASSERT(record::Cursor(batch, batch.payload()).next(record));
    if (auto fault = fit_check->fault(record)) return unfit(row, std::move(*fault));
    return {};
  }

  /// The columns that documents are read as: the values', unless those are kept, and the keys'.
  void start_reader() {
    const schema::Definition& definition = *layout.value.definition;
    const bool keeps_text = definition.format() == schema::Format::json;
    std::vector<schema::Column> columns(definition.columns().begin(), definition.columns().end());
    std::vector<std::string> of_key(key_columns().begin(), key_columns().end());
    if (layout.key.definition != nullptr) {
      for (schema::Column column : layout.key.definition->columns()) {
        if (!layout.key.definition->is_record()) column.key = "key";
        of_key.push_back(column.key);
        if (keeps_text || std::ranges::contains(columns, column.key, &schema::Column::key))
          continue;
        columns.push_back(std::move(column));
      }
    }
    reader.emplace();
    std::vector<schema::Wanted> wanted;
    duckdb::vector<duckdb::LogicalType> types;
    for (size_t index = 0; index < columns.size(); ++index) {
      if (keeps_text && !std::ranges::contains(of_key, columns[index].key)) continue;
      wanted.push_back({index});
      types.push_back(columns[index].type);
      reader->inputs.push_back({.key = columns[index].key});
    }
    schema::DecodeOptions options = layout.options;
    options.is_strict = stream->config.envelope == catalog::StreamConfig::Envelope::none;
    options.max_list_bytes = streams.memory().query_bytes() / 8;
    reader->decoder = keeps_text ? definition.make_decoder(wanted, options)
                                 : json_schema::make_object_decoder(columns, wanted, options,
                                                                    streams.options().limits);
    if (keeps_text && options.is_strict) reader->check = json_schema::make_text_check(definition);
    if (!types.empty()) reader->chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types);
    choose_encoders(reader->inputs, reader->chunk, !keeps_text);
  }

  /// Checks at most a vector of documents, and leaves their fields in the reader's chunk.
  Done read(std::span<const Document> documents) {
    if (layout.value.definition == nullptr) {
      if (!inference) inference.emplace(streams.options().limits);
      for (size_t row = 0; row < documents.size(); ++row) {
        // Adding is fast for a record that is shaped like the earlier ones.
        const ByteView text = with_padding(documents[row].text, scratch);
        if (inference->add(text, {})) continue;
        return unfit(row, std::string(inference->fault(text).value_or("it is not a JSON object")));
      }
      return {};
    }
    if (!reader) start_reader();
    reader->chunk.Reset();
    std::vector<Vector*> vectors;
    for (Vector& vector : reader->chunk.data) vectors.push_back(&vector);
    reader->decoder->begin(vectors);
    for (size_t row = 0; row < documents.size(); ++row) {
      const ByteView text = with_padding(documents[row].text, scratch);
      if (const auto fault = reader->decoder->read(*layout.value.definition, text, row)) {
        return unfit(row, std::string(*fault));
      }
      if (const Status valid = reader->check ? reader->check(text) : Status(); !valid) {
        return unfit(row, valid.error().message);
      }
    }
    reader->decoder->finish();
    reader->chunk.SetCardinality(documents.size());
    return begin(reader->chunk);
  }

  Done write(std::span<const Document> documents) {
    WEIR_TRY(read(documents));
    const Bytes frame = frame_of(layout.value);
    for (size_t row = 0; row < documents.size(); ++row) {
      const Document& document = documents[row];
      const bool frames_text = !values && !frame.empty();
      const ByteView text =
          frames_text ? scratch.assign(frame).append(document.text) : document.text;
      NewRecord record{document.timestamp.value_or(now), document.key, text, document.headers,
                       document.partition};
      WEIR_TRY(complete(record, row, false));
      WEIR_TRY(add(record, row));
    }
    return {};
  }

  streams::Streams& streams;
  const streams::StreamHandle stream;
  const typing::Layout layout;
  const Timestamp now;
  const std::vector<std::string> key_fields;
  PartitionedBatches batches{streams, stream};

  bool has_chosen = false;
  std::optional<SystemInputs> system;
  std::optional<PartEncoder> keys;
  std::optional<PartEncoder> values;
  std::optional<typing::FitCheck> fit_check;
  Bytes checked_bytes;

  std::optional<DocumentReader> reader;
  std::optional<schema::JsonInference> inference;
  Bytes scratch;
};

RowEncoder::RowEncoder(streams::Streams& streams, streams::StreamHandle stream,
                       const typing::Layout& layout, Timestamp now,
                       std::vector<std::string> key_fields)
    : state_(std::make_unique<State>(streams, std::move(stream), layout, now,
                                     std::move(key_fields))) {}

RowEncoder::~RowEncoder() = default;

Done RowEncoder::begin(std::span<const Input> inputs, DataChunk& chunk) {
  State& state = *state_;
  const bool has_value = state.system.emplace(inputs, chunk).has(Role::value);
  if (!state.has_chosen) state.choose_encoders(inputs, chunk, !has_value);
  WEIR_TRY(state.begin(chunk));
  return has_value && chunk.size() > 0 ? state.check_beside_value(inputs) : Done();
}

std::expected<NewRecord, Refusal> RowEncoder::encode(size_t row, Timestamp now) {
  NewRecord record{.timestamp = now};
  WEIR_TRY(state_->complete_row(record, row));
  WEIR_TRY(state_->batches.check(record));
  return record;
}

bool RowEncoder::reads_in_place() const {
  return !(state_->keys && state_->keys->has_cast()) &&
         !(state_->values && state_->values->has_cast());
}

Done RowEncoder::write(std::span<const Input> inputs, DataChunk& chunk) {
  WEIR_TRY(begin(inputs, chunk));
  for (size_t row = 0; row < chunk.size(); ++row) {
    NewRecord record{.timestamp = state_->now};
    WEIR_TRY(state_->complete_row(record, row));
    WEIR_TRY(state_->add(record, row));
  }
  return {};
}

Done RowEncoder::write(std::span<const Document> documents) {
  for (size_t first = 0; first < documents.size(); first += STANDARD_VECTOR_SIZE) {
    const size_t count = std::min<size_t>(STANDARD_VECTOR_SIZE, documents.size() - first);
    if (Done written = state_->write(documents.subspan(first, count)); !written) {
      written.error().row += first;
      return written;
    }
  }
  return {};
}

std::vector<Encoded> RowEncoder::take(bool is_last) { return state_->batches.take(is_last); }

}  // namespace weir::ingest
