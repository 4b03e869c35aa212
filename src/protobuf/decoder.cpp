#include <algorithm>

#include "protobuf/cells.hpp"
#include "protobuf/definition.hpp"
#include "protobuf/json_writer.hpp"
#include "protobuf/message_index.hpp"
#include "protobuf/normalizer.hpp"
#include "protobuf/plan.hpp"
#include "record/compression.hpp"

namespace weir::protobuf {
namespace {

using schema::Sink;

/// Read as any type, this is its zero.
constexpr char zeros[2 * record::read_padding_bytes] = {};

/// The microseconds of a Timestamp, if it has its usual encoding.
[[gnu::always_inline]] inline bool read_usual_timestamp(ByteView message, int64_t& micros) {
  const auto [seconds, after] = read_varint(message.data() + 1);
  if (message.data()[0] != '\x08' || seconds > last_second || after == nullptr) return false;
  Varint nanos{0, after};
  if (after < message.end() && *after == '\x10') nanos = read_varint(after + 1);
  micros = static_cast<int64_t>(seconds * 1'000'000 + nanos.value / 1'000);
  return nanos.after == message.end() && nanos.value < nanoseconds_per_second;
}

template <typename T>
[[gnu::always_inline]] inline void put(const Step& step, size_t row, T value) {
  if (step.sink != nullptr) step.sink->at<T>(row) = value;
}

/// A flag is on the wire only when it is set, which is as good as random, so this does not branch
/// on whether it is. False if it takes more than a byte.
[[gnu::always_inline]] inline bool read_flag(const Step& step, const char*& next, const char* end,
                                             size_t row) {
  const int is_present = int{(load<uint64_t>(next) & step.tag_mask) == step.tag} & int{next < end};
  const int byte = next[step.tag_bytes] & -is_present;
  if (byte < 0) [[unlikely]] {
    return false;
  }
  put(step, row, byte != 0);
  next += (step.tag_bytes + 1) & -is_present;
  return true;
}

/// What a message's null marks say.
class NullMarks {
 public:
  const char* read(const Field& field, const char* next, const char* end) {
    next = each_value(field, next, end, [&](const char* start, const char* bound) -> const char* {
      const ByteView mark = read_sized(start, bound);
      SmallMessage parts;
      if (read_small(mark, parts) != nullptr) return nullptr;
      const Token& index = parts[null_mark::index - 1];
      const Token& key = parts[null_mark::key - 1];
      const uint64_t place = key.number != 0 ? by_key : index.number != 0 ? index.bits : whole;
      marks_.emplace_back(parts[null_mark::field - 1].bits, place, key.bytes);
      return mark.end();
    });
    std::ranges::sort(marks_);
    return next;
  }

  [[nodiscard]] bool has_whole(const Field& field) const { return has(field, whole, {}); }
  [[nodiscard]] bool has_index(const Field& field, size_t index) const {
    return has(field, index, {});
  }
  [[nodiscard]] bool has_key(const Field& field, const Token& key) const {
    if (field.message->fields[0].type == Type::string) return has(field, by_key, key.bytes);
    char bytes[max_varint_bytes];
    return has(field, by_key, {bytes, put_varint(bytes, key.bits)});
  }

 private:
  using Mark = std::tuple<uint64_t, uint64_t, ByteView>;
  static constexpr uint64_t whole = UINT64_MAX;
  static constexpr uint64_t by_key = whole - 1;

  [[nodiscard]] bool has(const Field& field, uint64_t place, ByteView key) const {
    return std::ranges::binary_search(marks_, Mark(field.number, place, key));
  }

  std::vector<Mark> marks_;
};

/// Reads a payload in one pass, expecting each of the writer's fields in turn. One that is not laid
/// out like that, or that seems to have a fault, is normalized and read again.
///
/// The functions that return a place return the one after what they read, which may be a little
/// past `end`, or null once `fault_` is set.
class Decoder final : public schema::PayloadDecoder {
 public:
  Decoder(const Definition& definition, std::span<const schema::Wanted> columns,
          const schema::DecodeOptions& options)
      : definition_(definition),
        max_nesting_(definition.file()->limits.max_nesting),
        sinks_(definition.table().types, columns, options.max_list_bytes),
        empty_record_(definition.table().is_record ? nullptr : sinks_.column(0)) {}

  void begin(std::span<duckdb::Vector* const> vectors) override { sinks_.begin(vectors); }
  void write_nulls(size_t row) override { sinks_.write_nulls(row); }
  [[nodiscard]] size_t list_bytes() const override { return sinks_.list_bytes(); }
  void finish() override { sinks_.finish(); }

  std::optional<ByteView> read(const schema::Definition& writer, ByteView payload,
                               size_t row) override {
    sinks_.start_row();
    if (&writer == last_writer_ && payload.size() >= last_index_bytes_ &&
        (load<uint64_t>(payload.data()) & last_index_mask_) == last_index_) [[likely]] {
      if (read_fields(*last_plan_, payload.data() + last_index_bytes_, payload.end(), row, nullptr))
          [[likely]] {
        return std::nullopt;
      }
      restart(row);
    }
    if (read_slowly(writer, payload, row)) return std::nullopt;
    sinks_.abandon_row(row);
    return fault_.sentence();
  }

 private:
  void restart(size_t row) {
    sinks_.abandon_row(row);
    for (Sink& column : sinks_.columns()) column.set_valid(row, true);
  }

  Result<Step> plan_for(const File& writer, const Message& written) {
    const Table& table = definition_.table();
    if (table.message == nullptr ||
        matching_message(*definition_.file(), writer, written) != table.message) {
      return fail(ErrorCode::unfit_record, "is a {}, and the stream's columns are those of {}",
                  written.name, table.message == nullptr ? "no message" : table.message->name);
    }
    return make_plan(written, table, sinks_);
  }

  [[gnu::noinline]] bool read_slowly(const schema::Definition& writer, ByteView payload,
                                     size_t row) {
    const File& file = *Definition::from(writer).file();
    ByteView message = payload;
    const Message* const written = take_message_index(file, message);
    if (written == nullptr) return fault_.set("has indexes that name no message of its schema");
    auto found = plans_.find(written);
    if (found == plans_.end()) found = plans_.emplace(written, plan_for(file, *written)).first;
    if (!found->second) return fault_.set(found->second.error().message);
    const Step& plan = *found->second;

    const size_t index_bytes = payload.size() - message.size();
    if (empty_record_ != nullptr) {
      empty_record_->put_text(row, "{}");
    } else if (index_bytes < sizeof last_index_ && &plan != last_plan_) {
      last_writer_ = &writer;
      last_plan_ = &plan;
      last_index_bytes_ = index_bytes;
      last_index_mask_ = (uint64_t{1} << (8 * index_bytes)) - 1;
      last_index_ = load<uint64_t>(payload.data()) & last_index_mask_;
      if (read_message(plan, message, row)) return true;
      restart(row);
    }
    const std::optional<ByteView> normal =
        normalizer_.normalize(*written, message, max_nesting_, fault_);
    is_normalized_ = true;
    const bool is_read = normal && read_message(plan, *normal, row);
    is_normalized_ = false;
    return is_read;
  }

  [[gnu::noinline]] bool read_message(const Step& plan, ByteView message, size_t row) {
    return read_fields(plan, message.data(), message.end(), row, nullptr);
  }

  [[gnu::noinline]] bool read_marked_message(const Step& plan, const char* next, const char* end,
                                             size_t row) {
    NullMarks marks;
    next = marks.read(*plan.parts[0].written, next, end);
    return next == nullptr ? fault_.set(cut_short) : read_fields(plan, next, end, row, &marks);
  }

  [[gnu::always_inline]] bool read_fields(const Step& plan, const char* next, const char* end,
                                          size_t row, const NullMarks* marks) {
    uint32_t oneofs = 0;
    for (const Step& step : plan.parts) {
      if (step.action == Action::boolean && step.absence == Absence::zero &&
          read_flag(step, next, end, row)) {
        continue;
      }
      if ((load<uint64_t>(next) & step.tag_mask) != step.tag || next >= end) {
        if (step.absence == Absence::nothing) continue;
        if (read_absent(step, row, marks)) continue;
        return fault_.within(name_of(step));
      }
      if ((oneofs & step.oneof_bit) != 0 && !is_normalized_) [[unlikely]] {
        return false;
      }
      oneofs |= step.oneof_bit;
      if (step.action == Action::null_marks) [[unlikely]] {
        // It recurs only if the marks have the wrong wire type.
        return marks == nullptr && read_marked_message(plan, next, end, row);
      }
      next = read_step(step, next + step.tag_bytes, end, row, marks);
      if (next == nullptr) [[unlikely]] {
        return fault_.within(name_of(step));
      }
    }
    return next == end || fault_.set(cut_short);
  }

  static ByteView name_of(const Step& step) {
    const bool has_column = step.column != nullptr && step.column->field != nullptr;
    return (has_column ? step.column->field : step.written)->key();
  }

  [[gnu::noinline]] bool read_absent(const Step& step, size_t row, const NullMarks* marks) {
    switch (step.absence) {
      case Absence::null:
        step.sink->set_valid(row, false);
        return true;
      case Absence::zero:
        return read_step(step, zeros, zeros + 1 + sizeof(uint64_t), row, marks) != nullptr;
      case Absence::constant:
        sinks_.put(*step.sink, row, *step.constant);
        return true;
      case Absence::fault:
        return fault_.set(missing);
      default:
        return true;
    }
  }

  [[gnu::noinline, gnu::cold]] const char* stop(Problem problem) {
    fault_.set(problem);
    return nullptr;
  }

  [[gnu::always_inline]] const char* read_step(const Step& step, const char* next, const char* end,
                                               size_t row, const NullMarks* marks) {
    switch (step.action) {
      case Action::varint64: {
        const auto [value, after] = read_varint(next);
        put(step, row, value);
        return after != nullptr ? after : stop(cut_short);
      }
      case Action::zigzag64: {
        const auto [value, after] = read_varint(next);
        put(step, row, unzigzag(value));
        return after != nullptr ? after : stop(cut_short);
      }
      case Action::int32:
      case Action::uint32: {
        const auto [value, after] = read_varint(next);
        if (value > INT32_MAX || after == nullptr) break;
        put(step, row, static_cast<uint32_t>(value));
        return after;
      }
      case Action::boolean:
        if (*next < 0) break;
        put(step, row, *next != 0);
        return next + 1;
      case Action::fixed64:
        put(step, row, load<uint64_t>(next));
        return next + sizeof(uint64_t);
      case Action::fixed32:
        put(step, row, load<uint32_t>(next));
        return next + sizeof(uint32_t);
      case Action::text: {
        const ByteView text = read_sized(next, end);
        if (text.data() == nullptr || !schema::is_padded_utf8(text)) break;
        if (step.sink != nullptr) step.sink->put_padded(row, text);
        return text.end();
      }
      case Action::timestamp: {
        const ByteView message = read_sized(next, end);
        int64_t micros = 0;
        if (message.data() == nullptr || !read_usual_timestamp(message, micros)) break;
        put(step, row, micros);
        return message.end();
      }
      case Action::list:
        return read_list(step, next, end, row, marks);
      case Action::map:
        return read_map(step, next, end, row, marks);
      case Action::only:
      case Action::skip:
        return read_unlisted(step, next, end, row);
      default:
        break;
    }
    return read_other(step, next, end, row);
  }

  [[gnu::noinline]] const char* read_other(const Step& step, const char* next, const char* end,
                                           size_t row) {
    Token token{.wire = wire_of(step.written->type)};
    next = read_value(next, end, token);
    if (next == nullptr) return stop(cut_short);
    if (step.action == Action::message)
      return read_message(step, token.bytes, row) ? next : nullptr;
    if (step.action == Action::mismatch) return stop(other_type);
    if (step.action == Action::json) {
      const std::optional<ByteView> text =
          json_.write(*step.written, step.column->content, token.bytes, max_nesting_, fault_);
      if (text && step.sink != nullptr) step.sink->put_text(row, *text);
      return text ? next : nullptr;
    }
    return convert(step, token, row) ? next : nullptr;
  }

  bool convert(const Step& step, const Token& token, size_t row) {
    Datum datum;
    Problem problem = read_datum(*step.written, token, datum);
    if (problem == nullptr) {
      problem = put_cell({*step.written, *step.column, max_nesting_}, datum, step.sink, row);
    }
    return problem == nullptr || fault_.set(problem);
  }

  const char* skip_value(const Field& field, const char* next, const char* end) {
    Token token{.wire = wire_of(field.type)};
    next = read_value(next, end, token);
    return next != nullptr ? next : stop(cut_short);
  }

  /// As `each_value`, with the fault set whenever it fails.
  template <typename Visit>
  const char* each(const Field& field, const char* next, const char* end, Visit visit) {
    bool is_read = true;
    next = each_value(field, next, end, [&](const char* start, const char* bound) {
      const char* const after = visit(start, bound);
      is_read = after != nullptr;
      return after;
    });
    return next == nullptr && is_read ? stop(cut_short) : next;
  }

  [[gnu::noinline]] const char* read_unlisted(const Step& step, const char* next, const char* end,
                                              size_t row) {
    size_t count = 0;
    next = each(*step.written, next, end, [&](const char* start, const char* bound) {
      if (step.action == Action::skip) return skip_value(*step.written, start, bound);
      if (++count > 1) return stop("has several values, and its column is not a list");
      return read_other(step.parts[0], start, bound, row);
    });
    return next != nullptr && count == 0 && !read_absent(step, row, nullptr) ? nullptr : next;
  }

  size_t add_entry(const Step& step) {
    return step.sink == nullptr ? 0 : sinks_.add_entry(*step.sink);
  }

  const char* end_list(const Step& step, const char* next, size_t row, size_t count,
                       const NullMarks* marks) {
    if (next != nullptr && count == 0 && marks != nullptr && marks->has_whole(*step.written)) {
      if (step.column->is_required) return stop(missing);
      if (step.sink != nullptr) step.sink->set_valid(row, false);
    } else if (step.sink != nullptr) {
      step.sink->at<duckdb::list_entry_t>(row) = {step.sink->size - count, count};
    }
    return next;
  }

  [[gnu::noinline]] const char* read_list(const Step& step, const char* next, const char* end,
                                          size_t row, const NullMarks* marks) {
    const Step& element = step.parts[0];
    size_t count = 0;
    next = each(*step.written, next, end, [&](const char* start, const char* bound) {
      const size_t entry = add_entry(step);
      ++count;
      if (marks == nullptr || !marks->has_index(*step.written, count - 1)) {
        return read_step(element, start, bound, entry, nullptr);
      }
      if (element.sink != nullptr) element.sink->set_valid(entry, false);
      return skip_value(*step.written, start, bound);
    });
    return end_list(step, next, row, count, marks);
  }

  [[gnu::noinline]] const char* read_map(const Step& step, const char* next, const char* end,
                                         size_t row, const NullMarks* marks) {
    std::vector<MapEntry> entries;
    next = read_entries(*step.written, next, end, entries);
    if (next == nullptr) return stop(cut_short);
    const Step& plan = step.parts[0];
    for (const MapEntry& entry : entries) {
      const size_t place = add_entry(step);
      const ByteView parts = read_sized(entry.start, end);
      if (marks == nullptr || !step.written->message->is_map_entry ||
          !marks->has_key(*step.written, entry.key)) {
        if (!read_message(plan, parts, place)) return nullptr;
        continue;
      }
      const Step& key = plan.parts[0];
      if (key.action > Action::convert) return stop(other_type);
      if (entry.key.number != 0 && entry.key.wire != wire_of(key.written->type)) {
        return stop(wrong_wire_type);
      }
      if (!convert(key, entry.key, place)) return nullptr;
      if (step.sink != nullptr) step.sink->parts[1].set_valid(place, false);
    }
    return end_list(step, next, row, entries.size(), marks);
  }

  const Definition& definition_;
  const size_t max_nesting_;
  schema::Sinks sinks_;
  /// The wanted column of a message without fields.
  Sink* const empty_record_;
  std::map<const Message*, Result<Step>> plans_;

  const schema::Definition* last_writer_ = nullptr;
  const Step* last_plan_ = nullptr;
  uint64_t last_index_ = 0;
  uint64_t last_index_mask_ = 0;
  size_t last_index_bytes_ = 0;

  bool is_normalized_ = false;
  Normalizer normalizer_;
  JsonWriter json_;
  Fault fault_;
};

}  // namespace

std::unique_ptr<schema::PayloadDecoder> Definition::make_decoder(
    std::span<const schema::Wanted> columns, const schema::DecodeOptions& options) const {
  return std::make_unique<Decoder>(*this, columns, options);
}

}  // namespace weir::protobuf
