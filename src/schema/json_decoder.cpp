#include "schema/json_decoder.hpp"

#include "schema/iso8601.hpp"
#include "schema/json_inference.hpp"
#include "schema/sink.hpp"

namespace weir::schema {
namespace {

using duckdb::LogicalTypeId;

/// How the values of one column or nested field reach its sink.
struct Target {
  LogicalTypeId type = LogicalTypeId::STRUCT;
  bool is_json = false;
  int scale = 0;
  Sink* sink = nullptr;
  /// The serial number of the last object that had this field.
  uint64_t last_seen = 0;
  /// The wanted fields of a struct, or else a list's element or a map's value.
  std::vector<Target> parts;
  /// A struct's keys. The wanted ones come first, numbered as `parts` is.
  KeyIndex keys;
};

Target make_target(const JsonColumn& column, Sink& sink);

Target make_struct(const std::vector<JsonColumn>& fields, std::span<Sink> wanted) {
  Target target;
  for (Sink& sink : wanted) {
    target.parts.push_back(make_target(fields[sink.index], sink));
    target.keys.add(fields[sink.index].key);
  }
  // Unwanted keys are predicted too, so that they are cheap to pass.
  for (const JsonColumn& field : fields) {
    if (target.keys.find(field.key) == KeyIndex::none) target.keys.add(field.key);
  }
  return target;
}

Target make_target(const JsonColumn& column, Sink& sink) {
  Target target = sink.is_struct() ? make_struct(column.parts, sink.parts) : Target();
  target.type = column.type.id();
  target.is_json = column.type.IsJSONType();
  target.sink = &sink;
  if (target.type == LogicalTypeId::DECIMAL) {
    target.scale = duckdb::DecimalType::GetScale(column.type);
  } else if (!sink.is_struct() && !sink.parts.empty()) {
    target.parts.push_back(make_target(column.parts.front(), sink.parts.back()));
  }
  return target;
}

std::vector<duckdb::LogicalType> types_of(const JsonLayout& layout) {
  std::vector<duckdb::LogicalType> types;
  types.reserve(layout.columns.size());
  for (const JsonColumn& column : layout.columns) types.push_back(column.type);
  return types;
}

/// Inference has checked the text, so this checks nothing. Each step returns the place after what
/// it has read. Where an object has a key twice, the last value wins.
class JsonDecoder final : public Decoder {
 public:
  JsonDecoder(const JsonLayout& layout, std::span<const Wanted> wanted, size_t max_list_bytes)
      : sinks_(types_of(layout), wanted, max_list_bytes),
        root_(make_struct(layout.columns, sinks_.columns())),
        stops_early_(!layout.repeats_keys),
        checker_(layout.limits) {}

  std::optional<ByteView> fault(ByteView value) override { return checker_.fault(value); }

  void begin(std::span<duckdb::Vector* const> vectors) override { sinks_.begin(vectors); }

  size_t write(const std::optional<ByteView>& value, size_t row) override {
    if (root_.parts.empty()) return 0;
    const ByteView text = value ? json::trim(*value) : ByteView();
    if (text.starts_with('{')) {
      end_ = text.end();
      write_fields(text.begin(), root_, row, stops_early_);
    } else {
      sinks_.write_nulls(row);
    }
    return sinks_.list_bytes();
  }

  void finish() override { sinks_.finish(); }

 private:
  /// Steps over a comma to the next item, or stays at a closing bracket.
  [[gnu::always_inline]] const char* next_item(const char* next) const {
    if (*next == ',') return json::skip_space(next + 1, end_);
    next = json::skip_space(next, end_);
    return *next == ',' ? json::skip_space(next + 1, end_) : next;
  }

  [[gnu::always_inline]] const char* write_value(const char* next, Target& target, size_t row) {
    if (*next == 'n') {
      target.sink->set_valid(row, false);
      return next + 4;
    }
    if (target.is_json) {
      const char* const after = json::skip_value(next, end_);
      target.sink->put_padded(row, json::trim_end(ByteView(next, after)));
      return after;
    }
    if (*next == '"') return write_string(next, target, row);
    if (*next <= '9') return write_number(next, target, row);
    if (target.type != LogicalTypeId::BOOLEAN) return write_container(next, target, row);
    target.sink->at<bool>(row) = *next == 't';
    return next + 4 + int{*next == 'f'};
  }

  [[gnu::always_inline]] const char* write_string(const char* next, Target& target, size_t row) {
    const json::String string = json::read_string(next, end_, scratch_);
    if (target.type == LogicalTypeId::VARCHAR) {
      target.sink->put_padded(row, string.text);
      return string.after;
    }
    const std::chrono::microseconds moment = read_iso8601(string.text).since_epoch;
    if (target.type == LogicalTypeId::DATE) {
      target.sink->at<int32_t>(row) = static_cast<int32_t>(moment / std::chrono::days(1));
    } else {
      target.sink->at<int64_t>(row) = moment.count();
    }
    return string.after;
  }

  [[gnu::always_inline]] const char* write_number(const char* next, Target& target, size_t row) {
    json::Number number;
    next = json::read_number(next, end_, number);
    WEIR_ASSERT(next != nullptr);
    if (target.type == LogicalTypeId::BIGINT) {
      target.sink->at<int64_t>(row) = json::to_bigint(number);
    } else if (target.type == LogicalTypeId::DOUBLE) {
      target.sink->at<double>(row) = json::to_double(number);
    } else {
      target.sink->put_integer(row, json::to_decimal(number, target.scale));
    }
    return next;
  }

  [[gnu::noinline]] const char* write_container(const char* next, Target& target, size_t row) {
    if (target.type == LogicalTypeId::STRUCT) return write_fields(next, target, row, false);
    const size_t first = target.sink->size;
    next = json::skip_space(next + 1, end_);
    next = target.type == LogicalTypeId::MAP ? write_entries(next, target)
                                             : write_elements(next, target);
    target.sink->at<duckdb::list_entry_t>(row) = {first, target.sink->size - first};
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
        field.sink->set_valid(row, true);
      } else {
        --missing;
      }
      next = write_value(next, field, row);
      if (missing == 0 && stops_early) return next;
    }
    if (missing > 0) {
      for (Target& field : object.parts) {
        if (field.last_seen != serial) field.sink->set_valid(row, false);
      }
    }
    return next + 1;
  }

  const char* write_elements(const char* next, Target& list) {
    for (; *next != ']'; next = next_item(next)) {
      next = write_value(next, list.parts[0], sinks_.add_entry(*list.sink));
    }
    return next + 1;
  }

  const char* write_entries(const char* next, Target& map) {
    absl::flat_hash_map<std::string, size_t> rows;
    for (; *next != '}'; next = next_item(next)) {
      const json::String key = json::read_string(next, end_, scratch_);
      const auto [entry, is_new] = rows.try_emplace(key.text, map.sink->size);
      if (is_new) {
        map.sink->parts[0].put_padded(sinks_.add_entry(*map.sink), key.text);
      } else {
        map.parts[0].sink->set_valid(entry->second, true);
      }
      next = json::skip_space(json::skip_space(key.after, end_) + 1, end_);
      next = write_value(next, map.parts[0], entry->second);
    }
    return next + 1;
  }

  Sinks sinks_;
  Target root_;
  bool stops_early_;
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
