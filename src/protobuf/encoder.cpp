#include "protobuf/cells.hpp"
#include "protobuf/definition.hpp"
#include "protobuf/descriptors.hpp"
#include "protobuf/json_check.hpp"
#include "protobuf/message_index.hpp"

namespace weir::protobuf {
namespace {

using duckdb::LogicalTypeId;
using duckdb::Vector;

/// A field of a message, and the vector that has its values.
struct Source {
  const Field* field = nullptr;
  /// That of the list or map, if the field is repeated.
  Vector* vector = nullptr;
  /// That of each value.
  Vector* values = nullptr;
  /// The fields of a record, a box or a map's entry, in the order in which they are written.
  std::vector<Source> parts;
};

std::vector<Source> bind_fields(const Message& message, std::span<Vector* const> vectors);

std::vector<Vector*> fields_of(Vector& record) {
  std::vector<Vector*> fields;
  for (auto& field : duckdb::StructVector::GetEntries(record)) fields.push_back(field.get());
  return fields;
}

/// A box that holds itself is JSON where it recurs, which is where its vector stops nesting.
bool is_opened(const Field& field, const Vector& values) {
  if (field.meaning == Meaning::record) return values.GetType().id() == LogicalTypeId::STRUCT;
  if (field.meaning != Meaning::box) return false;
  const Field& content = field.message->fields[0];
  return !values.GetType().IsJSONType() || (content.message == nullptr && !content.is_repeated());
}

Source bind_field(const Field& field, Vector& vector) {
  Source source{&field, &vector, &vector};
  if (field.is_repeated()) source.values = &duckdb::ListVector::GetEntry(vector);
  if (is_opened(field, *source.values)) {
    source.parts =
        bind_fields(*field.message, field.meaning == Meaning::box ? std::vector{source.values}
                                                                  : fields_of(*source.values));
  }
  return source;
}

std::vector<Source> bind_fields(const Message& message, std::span<Vector* const> vectors) {
  std::vector<Source> sources;
  for (const Field& field : message.fields) {
    if (&field != message.nulls) sources.push_back(bind_field(field, *vectors[sources.size()]));
  }
  std::ranges::sort(sources, {}, [](const Source& source) { return source.field->number; });
  return sources;
}

bool is_null(Vector& vector, size_t row) { return duckdb::FlatVector::IsNull(vector, row); }

duckdb::list_entry_t entries_of(const Source& source, size_t row) {
  if (is_null(*source.vector, row)) return {0, 0};
  return duckdb::FlatVector::GetData<duckdb::list_entry_t>(*source.vector)[row];
}

/// The functions that return a bool set `fault_` when it is false.
class Encoder final : public schema::PayloadEncoder {
 public:
  explicit Encoder(const Definition& definition)
      : file_(*definition.file()), table_(definition.table()) {
    if (table_.message != nullptr) index_ = message_index_of(file_, *table_.message);
  }

  void begin(std::span<Vector* const> vectors) override {
    first_column_ = vectors.front();
    if (table_.is_record) columns_ = bind_fields(*table_.message, vectors);
  }

  Status write(size_t row, Bytes& to) override {
    if (table_.message == nullptr)
      return fail(ErrorCode::unfit_record, "the schema has no message");
    to += index_;
    if (table_.is_record ? write_fields(*table_.message, columns_, row, to)
                         : write_json(*table_.message, false, *first_column_, row, to)) {
      return {};
    }
    return fail(ErrorCode::unfit_record, "{}", fault_.sentence());
  }

 private:
  bool write_fields(const Message& message, std::span<const Source> sources, size_t row,
                    Bytes& to) {
    if (message.nulls != nullptr) {
      for (const Source& source : sources) {
        if (source.field->is_repeated()) write_null_marks(*message.nulls, source, row, to);
      }
    }
    std::vector<bool> set_oneofs(message.oneofs.size());
    for (const Source& source : sources) {
      const Field& field = *source.field;
      if (field.oneof >= 0 && !is_null(*source.vector, row)) {
        if (set_oneofs[field.oneof]) {
          fault_.set("is set together with another member of the oneof " +
                     message.oneofs[field.oneof]);
          return fault_.within(field.key());
        }
        set_oneofs[field.oneof] = true;
      }
      const bool is_written = field.is_repeated()
                                  ? write_repeated(source, row, message.nulls != nullptr, to)
                                  : write_singular(source, row, message.is_map_entry, to);
      if (!is_written) return fault_.within(field.key());
    }
    return true;
  }

  void write_null_marks(const Field& marks, const Source& source, size_t row, Bytes& to) {
    const auto mark = [&](auto write_place) {
      append_tag(to, marks.number, Wire::sized);
      const size_t opened = open_sized(to);
      append_tag(to, null_mark::field, Wire::varint);
      append_varint(to, source.field->number);
      write_place();
      close_sized(to, opened);
    };
    if (is_null(*source.vector, row)) return mark([] {});
    const bool is_map = source.field->is_map;
    if (is_map && !source.field->message->is_map_entry) return;
    const auto [first, count] = entries_of(source, row);
    for (size_t entry = first; entry < first + count; ++entry) {
      if (!is_null(is_map ? *source.parts[1].vector : *source.values, entry)) continue;
      mark([&] {
        if (!is_map) {
          append_tag(to, null_mark::index, Wire::varint);
          return append_varint(to, entry - first);
        }
        const Source& key = source.parts[0];
        append_tag(to, null_mark::key, Wire::sized);
        const size_t opened = key.field->type == Type::string ? 0 : open_sized(to);
        write_leaf(key, entry, to);
        if (opened != 0) close_sized(to, opened);
      });
    }
  }

  bool write_singular(const Source& source, size_t row, bool is_in_map, Bytes& to) {
    const Field& field = *source.field;
    if (is_null(*source.vector, row)) {
      const bool reads_as_null = field.has_presence && field.label != Label::required &&
                                 (!field.declares_default || field.oneof >= 0);
      return reads_as_null || (is_in_map && marks_map_values_) || fault_.set(cannot_be_null);
    }
    const size_t start = to.size();
    append_tag(to, field.number, field.is_group ? Wire::group_start : wire_of(field.type));
    const size_t value = to.size();
    if (!write_value(source, row, to)) return false;
    if (!field.has_presence && !is_in_map && to.find_first_not_of('\0', value) == Bytes::npos) {
      to.resize(start);
    }
    return true;
  }

  bool write_repeated(const Source& source, size_t row, bool has_marks, Bytes& to) {
    const Field& field = *source.field;
    if (!has_marks && is_null(*source.vector, row)) return fault_.set(cannot_be_null);
    const auto [first, count] = entries_of(source, row);
    if (count == 0) return true;
    if (field.is_packed) append_tag(to, field.number, Wire::sized);
    const size_t opened = field.is_packed ? open_sized(to) : 0;
    for (size_t entry = first; entry < first + count; ++entry) {
      const Wire wire = wire_of(field.type);
      if (!field.is_packed) append_tag(to, field.number, field.is_group ? Wire::group_start : wire);
      marks_map_values_ = has_marks;
      if (!is_null(*source.values, entry)) {
        if (!write_value(source, entry, to)) return false;
      } else if (has_marks && !field.is_group) {
        to.append(wire == Wire::fixed64 ? 8 : wire == Wire::fixed32 ? 4 : 1, '\0');
      } else {
        return fault_.set("has a NULL element, which Protobuf cannot hold");
      }
    }
    if (field.is_packed) close_sized(to, opened);
    return true;
  }

  /// Writes what follows the tag.
  bool write_value(const Source& source, size_t row, Bytes& to) {
    const Field& field = *source.field;
    if (field.message == nullptr) return write_leaf(source, row, to);
    const size_t opened = field.is_group ? 0 : open_sized(to);
    const bool is_dynamic =
        field.meaning == Meaning::json_box || field.meaning == Meaning::json_value;
    const bool is_written = !source.parts.empty()
                                ? write_fields(*field.message, source.parts, row, to)
                            : source.values->GetType().IsJSONType()
                                ? write_json(*field.message, is_dynamic, *source.values, row, to)
                                : write_leaf(source, row, to);
    if (field.is_group) {
      append_tag(to, field.number, Wire::group_end);
    } else {
      close_sized(to, opened);
    }
    return is_written;
  }

  bool write_leaf(const Source& source, size_t row, Bytes& to) {
    Datum datum;
    Problem problem = get_cell(*source.field, *source.values, row, datum, storage_);
    // SQL's JSON also has NaN, and nests without limit.
    if (problem == nullptr && source.values->GetType().IsJSONType()) {
      problem = check_json(datum.bytes, file_.limits.max_nesting, false);
    }
    if (problem == nullptr) problem = append_datum(*source.field, datum, to);
    return problem == nullptr || fault_.set(problem);
  }

  bool write_json(const Message& message, bool is_dynamic, Vector& vector, size_t row, Bytes& to) {
    const auto& cell = duckdb::FlatVector::GetData<duckdb::string_t>(vector)[row];
    const ByteView text(cell.GetData(), cell.GetSize());
    // A level of a Struct is three messages, and what is written must be readable.
    const size_t max_nesting = file_.limits.max_nesting / 4;
    if (const Problem problem = check_json(text, max_nesting, is_dynamic))
      return fault_.set(problem);
    if (!json_) json_.emplace(file_);
    const Status encoded = json_->append(message, text, to);
    return encoded ||
           fault_.set("is not the JSON of a " + message.name + ": " + encoded.error().message);
  }

  static constexpr Problem cannot_be_null = "cannot be NULL: its schema has no way to say so";

  const File& file_;
  const Table& table_;
  Bytes index_;
  Vector* first_column_ = nullptr;
  std::vector<Source> columns_;
  /// Of the map whose entry is about to be written.
  bool marks_map_values_ = false;
  Bytes storage_;
  std::optional<JsonEncoder> json_;
  Fault fault_;
};

}  // namespace

std::unique_ptr<schema::PayloadEncoder> Definition::make_encoder() const {
  return std::make_unique<Encoder>(*this);
}

}  // namespace weir::protobuf
