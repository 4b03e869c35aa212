#include "avro/definition.hpp"
#include "avro/interpreter.hpp"
#include "record/compression.hpp"

namespace weir::avro {
namespace {

/// For all the defaults of a schema's columns.
constexpr size_t max_fallback_bytes = 16 * mib;

std::vector<duckdb::LogicalType> types_of(std::span<const schema::Column> columns) {
  std::vector<duckdb::LogicalType> types;
  types.reserve(columns.size());
  for (const schema::Column& column : columns) types.push_back(column.type);
  return types;
}

class Decoder final : public schema::PayloadDecoder {
 public:
  Decoder(const Definition& reader, std::span<const schema::Wanted> wanted, size_t max_list_bytes)
      : reader_(reader),
        sinks_(types_of(reader.columns()), wanted, max_list_bytes),
        interpreter_(sinks_, reader.max_nesting(), max_list_bytes) {}

  void begin(std::span<duckdb::Vector* const> vectors) override {
    sinks_.begin(vectors);
    interpreter_.start_chunk();
  }

  std::optional<ByteView> read(const schema::Definition& writer, ByteView payload,
                               size_t row) override {
    if (&writer != writer_) [[unlikely]] {
      switch_to(writer);
    }
    if (is_unsized_) [[unlikely]] {
      payload = with_size(payload);
    }
    sinks_.start_row();
    if (interpreter_.read(*step_, payload, row)) [[likely]] {
      return std::nullopt;
    }
    sinks_.abandon_row(row);
    return reason_ = interpreter_.fault().message();
  }

  void write_nulls(size_t row) override { sinks_.write_nulls(row); }
  [[nodiscard]] size_t list_bytes() const override {
    return sinks_.list_bytes() + interpreter_.expanded_bytes();
  }
  void finish() override { sinks_.finish(); }

 private:
  [[gnu::noinline]] void switch_to(const schema::Definition& writer) {
    const Type& root = Definition::of(writer).root();
    const Step*& step = steps_[&writer];
    if (step == nullptr) {
      step = reader_.is_record() ? &program_.compile(root, reader_.root(), &columns_, &sinks_)
                                 : &program_.compile(root, reader_.root(), sinks_.column(0));
    }
    writer_ = &writer;
    step_ = step;
    is_unsized_ = root.kind == Kind::bytes;
  }

  /// Confluent's serializers leave out the length when the whole schema is `bytes`.
  [[gnu::noinline]] ByteView with_size(ByteView payload) {
    sized_.clear();
    write_sized(payload, sized_);
    sized_.append(record::read_padding_bytes, '\0');
    return ByteView(sized_).substr(0, sized_.size() - record::read_padding_bytes);
  }

  const Definition& reader_;
  schema::Sinks sinks_;
  /// Stands for the record whose fields are the columns.
  schema::Sink columns_;
  Program program_;
  Interpreter interpreter_;
  absl::flat_hash_map<const schema::Definition*, const Step*> steps_;
  const schema::Definition* writer_ = nullptr;
  const Step* step_ = nullptr;
  bool is_unsized_ = false;
  Bytes sized_;
  std::string reason_;
};

}  // namespace

std::unique_ptr<schema::PayloadDecoder> Definition::make_decoder(
    std::span<const schema::Wanted> columns, const schema::DecodeOptions& options) const {
  return std::make_unique<Decoder>(*this, columns, options.max_list_bytes);
}

Status Definition::read_fallbacks() {
  size_t bytes_left = max_fallback_bytes;
  for (size_t index = 0; index < root().fields.size(); ++index) {
    const Field& field = root().fields[index];
    if (!field.default_value || field.default_value->is(Json::Kind::null)) continue;
    schema::Column& column = columns_[index];
    const schema::Wanted whole;
    schema::Sinks sinks({&column.type, 1}, {&whole, 1}, bytes_left);
    duckdb::Vector vector(column.type, 1);
    sinks.begin(std::array{&vector});
    Program program;
    Interpreter interpreter(sinks, max_nesting_, bytes_left);
    const ByteView encoded(field.padded_default.data(),
                           field.padded_default.size() - record::read_padding_bytes);
    try {
      if (!interpreter.read(program.compile(*field.type, *field.type, sinks.column(0)), encoded,
                            0)) {
        continue;
      }
    } catch (const duckdb::OutOfMemoryException&) {
      return fail(ErrorCode::limit_exceeded,
                  "field \"{}\": the defaults take more than {} MiB as columns", field.name,
                  max_fallback_bytes / mib);
    }
    sinks.finish();
    column.fallback = vector.GetValue(0);
    bytes_left -= std::min(bytes_left, sinks.list_bytes() + interpreter.expanded_bytes());
  }
  return {};
}

}  // namespace weir::avro
