#include "sql_streams/part_reader.hpp"

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "sql_streams/placeholders.hpp"
#include "typing/record_decoder.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::Vector;
using typing::Part;

class InferredValues : public PartReader {
 public:
  InferredValues(const TableShape& shape, const ReaderOptions& options)
      : decoder_(shape.inferred.schema->make_decoder(options.wanted, options.max_list_bytes)) {}

  void begin(std::span<Vector* const> vectors) final { decoder_->begin(vectors); }
  void read(SystemRow& from, size_t row) override {
    if (from.is_suspect && from.record.value) from.error = decoder_->fault(*from.record.value);
    write(from.error ? std::nullopt : from.record.value, row);
  }
  size_t list_bytes() const final { return list_bytes_; }
  void finish() final { decoder_->finish(); }

 protected:
  void write(const std::optional<ByteView>& object, size_t row) {
    list_bytes_ = decoder_->write(object, row);
  }

 private:
  std::unique_ptr<schema::Decoder> decoder_;
  size_t list_bytes_ = 0;
};

class InferredChanges final : public InferredValues {
 public:
  InferredChanges(const TableShape& shape, const ReaderOptions& options, const Limits& limits)
      : InferredValues(shape, options),
        image_(options.image),
        parser_(limits),
        placeholders_(shape.inferred) {}

  void read(SystemRow& from, size_t row) override {
    const auto change = parser_.parse(from.record.value.value_or("null"), from.is_suspect);
    if (!change) {
      from.op = Operation::none;
      from.error = fault_.assign(change.error());
      return write(std::nullopt, row);
    }
    from.op = change->op;
    const bool is_before =
        image_ == Image::before || (image_ == Image::either && from.op == Operation::remove);
    if (is_before && change->before && from.record.key) {
      return write(placeholders_.drop_unfit(*change->before), row);
    }
    write(is_before ? change->before : change->after, row);
  }

 private:
  const Image image_;
  ChangeParser parser_;
  Placeholders placeholders_;
  std::string fault_;
};

typing::Layout with_list_limit(typing::Layout layout, const ReaderOptions& options) {
  layout.options.max_list_bytes = options.max_list_bytes;
  return layout;
}

template <Part Read>
class TypedPart final : public PartReader {
 public:
  TypedPart(const TableShape& shape, const ReaderOptions& options)
      : decoder_(with_list_limit(shape.layout, options), Read, options.wanted) {}

  void begin(std::span<Vector* const> vectors) override { decoder_.payloads().begin(vectors); }
  void read(SystemRow& from, size_t row) override {
    const std::optional<ByteView> fault = decoder_.read(from.record, row);
    if (!fault || from.error) [[likely]]
      return;
    from.error =
        Read == Part::key ? ByteView(fault_.assign(key_error_prefix).append(*fault)) : *fault;
  }
  size_t list_bytes() const override { return decoder_.payloads().list_bytes(); }
  void finish() override { decoder_.payloads().finish(); }

 private:
  typing::RecordDecoder decoder_;
  std::string fault_;
};

/// Decodes events into vectors of its own, and lends the fields of their rows.
class TypedChanges final : public PartReader {
 public:
  TypedChanges(const TableShape& shape, const ReaderOptions& options)
      : image_(options.image),
        fields_(options.wanted),
        wanted_(wanted_of(*shape.envelope, options)),
        decoder_(with_list_limit(shape.layout, options), Part::value, wanted_) {
    duckdb::vector<duckdb::LogicalType> types;
    for (const schema::Wanted& column : wanted_) {
      types.push_back(shape.layout.value.definition->columns()[column.index].type);
    }
    events_.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  }

  void begin(std::span<Vector* const> vectors) override {
    outputs_.assign(vectors.begin(), vectors.end());
    removals_.clear();
    events_.Reset();
    std::vector<Vector*> own;
    for (Vector& vector : events_.data) own.push_back(&vector);
    decoder_.payloads().begin(own);
  }

  void read(SystemRow& from, size_t row) override {
    from.error = decoder_.read(from.record, row);
    from.op = from.record.value ? Operation::none : Operation::tombstone;
    if (from.error || !from.record.value) return;
    Vector& letters = events_.data[op_place];
    if (!duckdb::FlatVector::IsNull(letters, row)) {
      const auto& letter = duckdb::FlatVector::GetData<duckdb::string_t>(letters)[row];
      from.op = operation_named({letter.GetData(), letter.GetSize()});
    }
    if (from.op == Operation::remove) {
      if (image_ == Image::either && wanted_.size() > before_place) removals_.push_back(row);
    } else if (from.op == Operation::none) {
      from.error = unknown_operation;
    } else if (from.op != Operation::truncate &&
               duckdb::FlatVector::IsNull(events_.data[after_place], row)) {
      from.op = Operation::none;
      from.error = "the change event's after is null";
    }
    if (from.error) strangers_.push_back(row);
  }

  size_t list_bytes() const override { return decoder_.payloads().list_bytes(); }

  void finish() override {
    decoder_.payloads().finish();
    const size_t shown = image_ == Image::before ? before_place : after_place;
    for (size_t place = 0; place < outputs_.size(); ++place) {
      if (wanted_.size() <= shown) {
        outputs_[place]->Reference(duckdb::Value(outputs_[place]->GetType()));
        continue;
      }
      Vector& column = field(shown, place);
      for (const size_t row : removals_) {
        duckdb::VectorOperations::Copy(field(before_place, place), column, row + 1, row, row);
      }
      for (const size_t row : strangers_) duckdb::FlatVector::SetNull(column, row, true);
      outputs_[place]->Reference(column);
    }
    strangers_.clear();
  }

 private:
  static constexpr size_t op_place = 0;
  static constexpr size_t after_place = 1;
  static constexpr size_t before_place = 2;

  static std::vector<schema::Wanted> wanted_of(const EnvelopeFields& envelope,
                                               const ReaderOptions& options) {
    // Whether there is an `after` is always needed, and one field of it is the least to ask for.
    if (options.wanted.empty()) return {{envelope.op}, {envelope.after, {schema::Wanted{0}}}};
    // Fields are read whole, since a vector with parts left out cannot be written to.
    std::vector<schema::Wanted> fields;
    fields.reserve(options.wanted.size());
    for (const schema::Wanted& field : options.wanted) fields.push_back({field.index});
    std::vector<schema::Wanted> wanted{{envelope.op}, {envelope.after, fields}};
    if (options.image != Image::after && envelope.before)
      wanted.push_back({*envelope.before, fields});
    return wanted;
  }

  Vector& field(size_t image, size_t place) {
    return *duckdb::StructVector::GetEntries(events_.data[image])[fields_[place].index];
  }

  const Image image_;
  const std::vector<schema::Wanted> fields_;
  const std::vector<schema::Wanted> wanted_;
  typing::RecordDecoder decoder_;
  duckdb::DataChunk events_;
  std::vector<Vector*> outputs_;
  /// The chunk's rows that show what they delete, and those that are not change events.
  std::vector<size_t> removals_;
  std::vector<size_t> strangers_;
};

}  // namespace

std::unique_ptr<PartReader> make_reader(const TableShape& shape, Part part,
                                        const ReaderOptions& options, const Limits& limits) {
  if (part == Part::key) return std::make_unique<TypedPart<Part::key>>(shape, options);
  if (shape.envelope) return std::make_unique<TypedChanges>(shape, options);
  if (shape.is_change_feed) return std::make_unique<InferredChanges>(shape, options, limits);
  if (shape.is_inferred()) return std::make_unique<InferredValues>(shape, options);
  return std::make_unique<TypedPart<Part::value>>(shape, options);
}

}  // namespace weir::sql_streams
