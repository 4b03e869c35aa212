#include "schema/json_decoder.hpp"

#include <duckdb/common/types/vector.hpp>

#include "schema/iso8601.hpp"
#include "schema/json_inference.hpp"

namespace weir::schema {
namespace {

using duckdb::FlatVector;
using duckdb::ListVector;
using duckdb::LogicalTypeId;
using duckdb::string_t;
using duckdb::StructVector;
using duckdb::Vector;

/// The most that one value takes in a vector, strings aside.
constexpr size_t slot_bytes = 16;

/// Where the values of one column or nested field go.
struct Target {
  LogicalTypeId type = LogicalTypeId::STRUCT;
  bool is_json = false;
  int scale = 0;
  /// Its place among the vectors of its struct or chunk.
  size_t place = 0;
  /// The wanted fields of a struct, a list's element, or a map's key and value.
  std::vector<Target> parts;
  /// A struct's keys. The wanted ones come first, numbered as `parts` is.
  KeyIndex keys;
  /// What one row takes in this vector and those of its fields.
  size_t row_bytes = slot_bytes;

  Vector* vector = nullptr;
  duckdb::data_ptr_t data = nullptr;
  /// The entries of a list or map in this chunk, and the room for them.
  size_t size = 0;
  size_t capacity = 0;
  /// The serial number of the last object that had this field.
  uint64_t last_seen = 0;

  template <typename T>
  T& at(size_t row) {
    return reinterpret_cast<T*>(data)[row];
  }
  [[nodiscard]] bool is_struct() const { return type == LogicalTypeId::STRUCT; }
};

Target make_target(const JsonColumn& column, std::span<const Wanted> fields);

Target make_struct(const std::vector<JsonColumn>& fields, std::span<const Wanted> wanted) {
  Target target;
  for (const Wanted& field : wanted) {
    Target& part = target.parts.emplace_back(make_target(fields[field.index], field.fields));
    part.place = field.index;
    target.row_bytes += part.row_bytes;
    target.keys.add(fields[field.index].key);
  }
  // Unwanted keys are predicted too, so that they are cheap to pass.
  for (const JsonColumn& field : fields) {
    if (target.keys.find(field.key) == KeyIndex::none) target.keys.add(field.key);
  }
  return target;
}

Target make_target(const JsonColumn& column, std::span<const Wanted> fields) {
  const LogicalTypeId type = column.type.id();
  if (type == LogicalTypeId::STRUCT) {
    if (!fields.empty()) return make_struct(column.parts, fields);
    std::vector<Wanted> all(column.parts.size());
    for (size_t index = 0; index < all.size(); ++index) all[index].index = index;
    return make_struct(column.parts, all);
  }
  Target target{.type = type, .is_json = column.type.IsJSONType()};
  if (type == LogicalTypeId::DECIMAL) target.scale = duckdb::DecimalType::GetScale(column.type);
  if (type == LogicalTypeId::MAP) target.parts.push_back({.type = LogicalTypeId::VARCHAR});
  for (const JsonColumn& part : column.parts) target.parts.push_back(make_target(part, {}));
  return target;
}

/// Call again whenever the vector has grown, which moves its data.
void attach(Target& target, Vector& vector) {
  target.vector = &vector;
  target.data = vector.GetData();
  if (target.is_struct()) {
    auto& fields = StructVector::GetEntries(vector);
    std::vector<bool> wanted(fields.size());
    for (Target& part : target.parts) {
      attach(part, *fields[part.place]);
      wanted[part.place] = true;
    }
    for (size_t place = 0; place < fields.size(); ++place) {
      if (wanted[place]) continue;
      fields[place]->SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
      duckdb::ConstantVector::SetNull(*fields[place], true);
    }
  } else if (!target.parts.empty()) {
    target.capacity = ListVector::GetListCapacity(vector);
    if (target.type == LogicalTypeId::MAP) {
      attach(target.parts[0], duckdb::MapVector::GetKeys(vector));
      attach(target.parts[1], duckdb::MapVector::GetValues(vector));
    } else {
      attach(target.parts[0], ListVector::GetEntry(vector));
    }
  }
}

void publish_sizes(Target& target) {
  for (Target& part : target.parts) publish_sizes(part);
  if (!target.is_struct() && !target.parts.empty()) {
    ListVector::SetListSize(*target.vector, std::exchange(target.size, 0));
  }
}

void set_valid(Target& target, size_t row, bool valid) {
  FlatVector::Validity(*target.vector).Set(row, valid);
  if (target.is_struct()) {
    for (Target& part : target.parts) set_valid(part, row, valid);
  } else if (!target.parts.empty()) {
    target.at<duckdb::list_entry_t>(row) = {0, 0};
  }
}

[[gnu::always_inline]] inline void write_text(Target& target, size_t row, ByteView text) {
  const auto size = static_cast<uint32_t>(text.size());
  if (size > string_t::INLINE_LENGTH) {
    target.at<string_t>(row) =
        duckdb::StringVector::AddStringOrBlob(*target.vector, string_t(text.data(), size));
    return;
  }
  // A short string is its size, its text, and zeros. The constructor builds that in pieces, which
  // stalls the copy that follows and was a fifth of all decoding time.
  static_assert(sizeof(string_t) == json::Block::size && string_t::INLINE_LENGTH == 12);
  json::Block(text.data()).store_with_size(size, &target.at<string_t>(row));
}

/// Inference has checked the text, so this checks nothing. Each step returns the place after what
/// it has read. Where an object has a key twice, the last value wins.
class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(const JsonLayout& layout, std::span<const Wanted> wanted, size_t max_list_bytes)
      : root_(make_struct(layout.columns, wanted)),
        stops_early_(!layout.repeats_keys),
        max_list_bytes_(max_list_bytes),
        checker_(layout.limits) {}

  std::optional<ByteView> fault(ByteView value) override { return checker_.fault(value); }

  void begin(std::span<Vector* const> vectors) override {
    list_bytes_ = 0;
    for (size_t index = 0; index < vectors.size(); ++index) {
      attach(root_.parts[index], *vectors[index]);
    }
  }

  size_t write(const std::optional<ByteView>& value, size_t row) override {
    if (root_.parts.empty()) return 0;
    const ByteView text = value ? json::trim(*value) : ByteView();
    if (text.starts_with('{')) {
      end_ = text.end();
      write_fields(text.begin(), root_, row, stops_early_);
    } else {
      for (Target& column : root_.parts) set_valid(column, row, false);
    }
    return list_bytes_;
  }

  void finish() override { publish_sizes(root_); }

 private:
  /// Steps over a comma to the next item, or stays at a closing bracket.
  [[gnu::always_inline]] const char* next_item(const char* next) const {
    if (*next == ',') return json::skip_space(next + 1, end_);
    next = json::skip_space(next, end_);
    return *next == ',' ? json::skip_space(next + 1, end_) : next;
  }

  [[gnu::always_inline]] const char* write_value(const char* next, Target& target, size_t row) {
    if (*next == 'n') {
      set_valid(target, row, false);
      return next + 4;
    }
    if (target.is_json) {
      const char* const after = json::skip_value(next, end_);
      write_text(target, row, json::trim_end(ByteView(next, after)));
      return after;
    }
    if (*next == '"') return write_string(next, target, row);
    if (*next <= '9') return write_number(next, target, row);
    if (target.type != LogicalTypeId::BOOLEAN) return write_container(next, target, row);
    target.at<bool>(row) = *next == 't';
    return next + 4 + int{*next == 'f'};
  }

  [[gnu::always_inline]] const char* write_string(const char* next, Target& target, size_t row) {
    const json::String string = json::read_string(next, end_, scratch_);
    if (target.type == LogicalTypeId::VARCHAR) {
      write_text(target, row, string.text);
      return string.after;
    }
    const std::chrono::microseconds moment = read_iso8601(string.text).since_epoch;
    if (target.type == LogicalTypeId::DATE) {
      target.at<int32_t>(row) = static_cast<int32_t>(moment / std::chrono::days(1));
    } else {
      target.at<int64_t>(row) = moment.count();
    }
    return string.after;
  }

  [[gnu::always_inline]] const char* write_number(const char* next, Target& target, size_t row) {
    json::Number number;
    next = json::read_number(next, end_, number);
    WEIR_ASSERT(next != nullptr);
    if (target.type == LogicalTypeId::BIGINT) {
      target.at<int64_t>(row) = json::to_bigint(number);
    } else if (target.type == LogicalTypeId::DOUBLE) {
      target.at<double>(row) = json::to_double(number);
    } else {
      const json::Int128 value = json::to_decimal(number, target.scale);
      target.at<duckdb::hugeint_t>(row) = {static_cast<int64_t>(value >> 64),
                                           static_cast<uint64_t>(value)};
    }
    return next;
  }

  [[gnu::noinline]] const char* write_container(const char* next, Target& target, size_t row) {
    if (target.is_struct()) return write_fields(next, target, row, false);
    const size_t first = target.size;
    next = json::skip_space(next + 1, end_);
    next = target.type == LogicalTypeId::MAP ? write_entries(next, target)
                                             : write_elements(next, target);
    target.at<duckdb::list_entry_t>(row) = {first, target.size - first};
    return next;
  }

  const char* write_fields(const char* next, Target& object, size_t row, bool stops_early) {
    const uint64_t serial = ++serial_;
    const size_t wanted = object.parts.size();
    size_t missing = wanted;
    uint32_t key = KeyIndex::none;
    for (next = json::skip_space(next + 1, end_); *next != '}'; next = next_item(next)) {
      next = json::skip_space(object.keys.read(next, end_, key, scratch_), end_);
      if (key >= wanted) {
        next = json::skip_value(next, end_);
        continue;
      }
      Target& field = object.parts[key];
      if (std::exchange(field.last_seen, serial) == serial) [[unlikely]] {
        set_valid(field, row, true);
      } else {
        --missing;
      }
      next = write_value(next, field, row);
      if (missing == 0 && stops_early) return next;
    }
    if (missing > 0) {
      for (Target& field : object.parts) {
        if (field.last_seen != serial) set_valid(field, row, false);
      }
    }
    return next + 1;
  }

  const char* write_elements(const char* next, Target& list) {
    for (; *next != ']'; next = next_item(next)) {
      next = write_value(next, list.parts[0], add_entry(list));
    }
    return next + 1;
  }

  const char* write_entries(const char* next, Target& map) {
    absl::flat_hash_map<std::string, size_t> rows;
    for (; *next != '}'; next = next_item(next)) {
      const json::String key = json::read_string(next, end_, scratch_);
      const auto [entry, is_new] = rows.try_emplace(key.text, map.size);
      if (is_new) {
        write_text(map.parts[0], add_entry(map), key.text);
      } else {
        set_valid(map.parts[1], entry->second, true);
      }
      next = json::skip_space(json::skip_space(key.after, end_) + 1, end_);
      next = write_value(next, map.parts[1], entry->second);
    }
    return next + 1;
  }

  size_t add_entry(Target& list) {
    // Three bytes of text, `{},`, can stand for a struct of thousands of fields.
    for (const Target& part : list.parts) list_bytes_ += part.row_bytes;
    if (list_bytes_ > max_list_bytes_) [[unlikely]] {
      throw duckdb::OutOfMemoryException("a record's arrays take more than " +
                                         std::to_string(max_list_bytes_ / mib) +
                                         " MiB as columns; read it from _value, or raise --memory");
    }
    if (list.size == list.capacity) {
      ListVector::Reserve(*list.vector, list.size + 1);
      attach(list, *list.vector);
    }
    return list.size++;
  }

  Target root_;
  bool stops_early_;
  size_t max_list_bytes_;
  size_t list_bytes_ = 0;
  JsonInference checker_;
  const char* end_ = nullptr;
  std::string scratch_;
  uint64_t serial_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> make_json_decoder(const JsonLayout& layout, std::span<const Wanted> wanted,
                                           size_t max_list_bytes) {
  return std::make_unique<JsonDecoder>(layout, wanted, max_list_bytes);
}

}  // namespace weir::schema
