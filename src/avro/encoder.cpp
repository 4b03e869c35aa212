#include <duckdb/common/types/vector.hpp>

#include "avro/definition.hpp"
#include "avro/json_encoder.hpp"
#include "avro/scalar.hpp"

namespace weir::avro {
namespace {

using duckdb::Vector;

bool is_null_at(const Vector& vector, size_t row) {
  return !duckdb::FlatVector::Validity(vector).RowIsValid(row);
}

class Encoder final : public schema::PayloadEncoder {
 public:
  explicit Encoder(const Definition& definition) : definition_(definition) {}

  void begin(std::span<Vector* const> vectors) override {
    columns_.assign(vectors.begin(), vectors.end());
  }

  Status write(size_t row, Bytes& to) override {
    const Type& root = definition_.root();
    const size_t start = to.size();
    if (!(definition_.is_record() ? write_fields(root, columns_, row, to)
                                  : write_value(root, *columns_[0], row, to))) {
      if (!definition_.is_record()) fault_.in_field("value");
      return fail(ErrorCode::unfit_record, "{}", fault_.message());
    }
    if (root.kind == Kind::bytes) {
      // Confluent's deserializers expect no length when the whole schema is `bytes`.
      while ((to[start] & 0x80) != 0) to.erase(start, 1);
      to.erase(start, 1);
    }
    return {};
  }

 private:
  bool write_value(const Type& type, const Vector& vector, size_t row, Bytes& to) {
    if (is_null_at(vector, row)) {
      if (type.kind == Kind::null) return true;
      const std::optional<size_t> branch = type.null_branch();
      if (branch) write_long(static_cast<int64_t>(*branch), to);
      return branch || fault_.set("the schema does not allow NULL");
    }
    if (type.is_scalar()) return write_scalar(type, load_cell(vector, row), to);
    if (type.kind == Kind::choice) return write_branch(type, vector, row, to);
    if (type.kind != Kind::record) return write_items(type, vector, row, to);
    if (vector.GetType().id() != duckdb::LogicalTypeId::STRUCT) {
      return write_document(type, load_cell(vector, row).text, to);
    }
    return write_fields(type, duckdb::StructVector::GetEntries(vector), row, to);
  }

  bool write_scalar(const Type& type, const Cell& cell, Bytes& to) {
    // SQL's JSON also takes NaN and trailing commas, which readers would refuse.
    if (type.meaning == Meaning::json && !is_json(cell.text, definition_.max_nesting())) {
      return fault_.set("the text is not JSON, or is nested deeper than max_nesting");
    }
    return write_cell(type, cell, to, fault_);
  }

  bool write_fields(const Type& type, const auto& vectors, size_t row, Bytes& to) {
    ++depth_;
    bool fits = true;
    for (size_t index = 0; fits && index < type.fields.size(); ++index) {
      const Field& field = type.fields[index];
      fits = write_value(*field.type, *vectors[index], row, to) || fault_.in_field(field.key());
    }
    --depth_;
    return fits;
  }

  bool write_branch(const Type& type, const Vector& vector, size_t row, Bytes& to) {
    const Vector* chosen = nullptr;
    size_t branch = 0;
    for (size_t index = 0, field = 0; index < type.parts.size(); ++index) {
      if (type.parts[index]->kind == Kind::null) continue;
      const Vector& part =
          type.is_variant() ? *duckdb::StructVector::GetEntries(vector)[field++] : vector;
      if (is_null_at(part, row)) continue;
      if (chosen != nullptr) return fault_.set("more than one branch of the union is not NULL");
      chosen = &part;
      branch = index;
    }
    if (chosen == nullptr) return fault_.set("no branch of the union has a value");
    write_long(static_cast<int64_t>(branch), to);
    return write_value(*type.parts[branch], *chosen, row, to);
  }

  bool write_items(const Type& type, const Vector& vector, size_t row, Bytes& to) {
    const auto [first, count] = duckdb::FlatVector::GetData<duckdb::list_entry_t>(vector)[row];
    const Vector& items = duckdb::ListVector::GetEntry(vector);
    if (count > 0) write_long(static_cast<int64_t>(count), to);
    ++depth_;
    bool fits = true;
    for (size_t index = 0; fits && index < count; ++index) {
      const Vector* values = &items;
      if (type.kind == Kind::map) {
        write_sized(load_cell(duckdb::MapVector::GetKeys(vector), first + index).text, to);
        values = &duckdb::MapVector::GetValues(vector);
      }
      fits = write_value(*type.parts[0], *values, first + index, to) || fault_.in_item(index);
    }
    --depth_;
    write_long(0, to);
    return fits;
  }

  bool write_document(const Type& type, ByteView text, Bytes& to) {
    const size_t depth_left = definition_.max_nesting() - depth_;
    const Result<Json> json = parse_json(text, depth_left);
    if (!json) return fault_.set(json.error().message);
    const size_t max_steps = mib + 256 * text.size();
    return JsonEncoder(JsonEncoder::Style::column, depth_left, max_steps, fault_)
        .write(type, *json, to);
  }

  const Definition& definition_;
  std::vector<const Vector*> columns_;
  /// The records, arrays and maps around the value that is being written.
  size_t depth_ = 0;
  Fault fault_;
};

}  // namespace

std::unique_ptr<schema::PayloadEncoder> Definition::make_encoder() const {
  return std::make_unique<Encoder>(*this);
}

}  // namespace weir::avro
