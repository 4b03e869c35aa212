#include "ingest/part_encoder.hpp"

#include <fmt/format.h>

#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "json_schema/plain.hpp"
#include "typing/record_decoder.hpp"

namespace weir::ingest {
namespace {

using duckdb::FlatVector;
using duckdb::LogicalType;

std::optional<size_t> find_field(std::span<const Input> inputs, std::string_view key) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].role == Input::Role::field && inputs[index].key == key) return index;
  }
  return std::nullopt;
}

}  // namespace

Bytes frame_of(const typing::Side& side) {
  if (side.definition == nullptr || side.is_plain) return {};
  Bytes frame(typing::frame_bytes, '\0');
  store_big_endian(frame.data() + 1, side.id.value);
  return frame;
}

PartEncoder::PartEncoder(const typing::Side& side, typing::Part part, std::span<const Input> inputs)
    : columns_(side.definition->columns().begin(), side.definition->columns().end()),
      encoder_(side.definition->make_encoder()),
      bytes_(frame_of(side)),
      frame_bytes_(bytes_.size()) {
  if (part == typing::Part::key && !side.definition->is_record()) columns_.front().key = "key";
  for (const schema::Column& column : columns_) inputs_.push_back(find_field(inputs, column.key));
}

PartEncoder::PartEncoder(typing::Part part, std::span<const std::string> named,
                         std::span<const Input> inputs, const duckdb::DataChunk& chunk) {
  for (const std::string& key : named) inputs_.push_back(find_field(inputs, key));
  for (size_t index = 0; named.empty() && index < inputs.size(); ++index) {
    if (inputs[index].role == Input::Role::field) inputs_.emplace_back(index);
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const std::optional<size_t> input = inputs_[index];
    columns_.push_back({input ? inputs[*input].key : named[index],
                        input ? chunk.data[*input].GetType() : LogicalType::VARCHAR});
  }
  if (part == typing::Part::value || columns_.size() > 1) {
    encoder_ = json_schema::make_object_encoder(columns_);
  } else if (const LogicalType& type = columns_.front().type; type != LogicalType::BLOB &&
                                                              type != LogicalType::INTEGER &&
                                                              type != LogicalType::BIGINT) {
    columns_.front().type = LogicalType::VARCHAR;
  }
}

bool PartEncoder::has_inputs() const {
  return std::ranges::any_of(inputs_, &std::optional<size_t>::has_value);
}

bool PartEncoder::uses(size_t input) const { return std::ranges::contains(inputs_, input); }

std::expected<void, Refusal> PartEncoder::begin(duckdb::DataChunk& chunk) {
  vectors_.clear();
  vectors_.reserve(columns_.size());
  std::vector<duckdb::Vector*> pointers;
  for (size_t index = 0; index < columns_.size(); ++index) {
    const schema::Column& column = columns_[index];
    if (!inputs_[index]) {
      vectors_.emplace_back(column.fallback.IsNull() ? duckdb::Value(column.type)
                                                     : column.fallback);
    } else if (duckdb::Vector& given = chunk.data[*inputs_[index]];
               given.GetType() == column.type) {
      vectors_.emplace_back(given);
    } else if (std::string error; !duckdb::VectorOperations::DefaultTryCast(
                   given, vectors_.emplace_back(column.type, chunk.size()), chunk.size(), &error)) {
      return std::unexpected(
          Refusal{.message = fmt::format(R"(key column "{}": {})", column.key, error)});
    } else {
      has_cast_ = true;
    }
    vectors_.back().Flatten(chunk.size());
    pointers.push_back(&vectors_.back());
  }
  if (encoder_) encoder_->begin(pointers);
  return {};
}

std::optional<ByteView> PartEncoder::write_text(size_t row) {
  duckdb::Vector& vector = vectors_.front();
  const duckdb::PhysicalType type = vector.GetType().InternalType();
  if (type == duckdb::PhysicalType::VARCHAR) return bytes_at(vector, row);
  if (!FlatVector::Validity(vector).RowIsValid(row)) return std::nullopt;
  const fmt::format_int digits(type == duckdb::PhysicalType::INT32
                                   ? int64_t{FlatVector::GetData<int32_t>(vector)[row]}
                                   : FlatVector::GetData<int64_t>(vector)[row]);
  return bytes_.assign(digits.data(), digits.size());
}

std::expected<std::optional<ByteView>, Refusal> PartEncoder::write(size_t row) {
  if (!encoder_) return write_text(row);
  for (size_t index = 0; index < columns_.size(); ++index) {
    if (columns_[index].is_required && !FlatVector::Validity(vectors_[index]).RowIsValid(row)) {
      return std::unexpected(
          Refusal{Refusal::Cause::null_value, row,
                  fmt::format(R"(null value in column "{}" violates not-null constraint)",
                              columns_[index].key)});
    }
  }
  bytes_.resize(frame_bytes_);
  if (Status written = encoder_->write(row, bytes_); !written) {
    return std::unexpected(Refusal{.row = row, .message = std::move(written).error().message});
  }
  return bytes_;
}

}  // namespace weir::ingest
