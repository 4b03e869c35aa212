#include "avro/interpreter.hpp"

#include "avro/repeated_keys.hpp"
#include "avro/scalar.hpp"
#include "record/compression.hpp"

namespace weir::avro {
namespace {

using Action = Step::Action;

/// A null takes no bytes, so a short payload can declare any number of values. This many are
/// allowed, and some more for each byte.
constexpr size_t free_values = 1 << 20;
constexpr size_t values_for_each_byte = 64;

constexpr ByteView cut_short = "the payload ends within the value";

void store_cell(const Cell& cell, schema::Sink& sink, size_t row) {
  if (sink.type.InternalType() == duckdb::PhysicalType::VARCHAR) {
    sink.put_text(row, cell.text);
  } else {
    sink.put_integer(row, cell.bits);
  }
}

}  // namespace

std::nullptr_t Interpreter::refuse(ByteView reason) {
  fault_.set(reason);
  return nullptr;
}

std::nullptr_t Interpreter::refuse_number(const char* after, ByteView otherwise) {
  if (after == nullptr) return refuse("a number takes more than 64 bits");
  return refuse(after > end_ ? cut_short : otherwise);
}

void Interpreter::check_room(size_t more_bytes) const {
  if (expanded_bytes_ + more_bytes <= max_bytes_) return;
  throw duckdb::OutOfMemoryException("a record takes more than " +
                                     std::to_string(max_bytes_ / mib) +
                                     " MiB as columns; read it from _value, or raise --memory");
}

inline bool Interpreter::spend(size_t values) {
  if (values > values_left_) [[unlikely]] {
    return fault_.set("the payload declares too many values for its size");
  }
  values_left_ -= values;
  return true;
}

inline bool Interpreter::enter(size_t values) {
  if (++depth_ > max_nesting_) [[unlikely]] {
    return fault_.set("the value is nested deeper than max_nesting");
  }
  return spend(values);
}

[[gnu::always_inline]] inline const char* Interpreter::sized(const char* next, ByteView& bytes) {
  int64_t size = 0;
  next = read_small(next, size);
  if (next == nullptr || size < 0 || size > end_ - next) [[unlikely]] {
    return refuse_number(next, "its length is negative or passes the end of the payload");
  }
  bytes = ByteView(next, size);
  return next + size;
}

[[gnu::always_inline]] inline const char* Interpreter::integer(const Step& step, const char* next,
                                                               size_t row) {
  int64_t number = 0;
  next = read_long(next, number);
  if (next == nullptr || next > end_ || number < step.least || number > step.greatest)
      [[unlikely]] {
    const Type& type = step.reader != nullptr ? *step.reader : *step.writer;
    return refuse_number(next, absl::StrCat(number, " is out of range for ", type.label()));
  }
  if (step.sink == nullptr) return next;
  if (step.width == sizeof(int64_t)) {
    step.sink->at<int64_t>(row) = number * step.factor;
  } else {
    step.sink->at<int32_t>(row) = static_cast<int32_t>(number);
  }
  return next;
}

[[gnu::always_inline]] inline const char* Interpreter::text(const Step& step, const char* next,
                                                            size_t row) {
  ByteView bytes;
  next = sized(next, bytes);
  if (next == nullptr) return nullptr;
  if (!schema::is_padded_utf8(bytes)) [[unlikely]] {
    return refuse("the text is not UTF-8");
  }
  if (step.sink != nullptr) step.sink->put_padded(row, bytes);
  return next;
}

[[gnu::always_inline]] inline const char* Interpreter::value(const Step* step, const char* next,
                                                             size_t row) {
  if (step->action == Action::choice) {
    int64_t branch = 0;
    next = read_small(next, branch);
    if (next == nullptr || next > end_ || static_cast<size_t>(branch) >= step->parts.size())
        [[unlikely]] {
      return refuse_number(next, absl::StrCat("the union has no branch ", branch));
    }
    step = step->parts[branch];
  }
  // Tests in a row are predicted better than a jump through a table.
  if (step->action == Action::text) return text(*step, next, row);
  if (step->action == Action::integer) return integer(*step, next, row);
  if (step->action == Action::float64 && end_ - next >= 8) {
    if (step->sink != nullptr) std::memcpy(&step->sink->at<double>(row), next, sizeof(double));
    return next + sizeof(double);
  }
  if (step->action == Action::boolean && next < end_ && static_cast<uint8_t>(*next) <= 1) {
    if (step->sink != nullptr) step->sink->at<bool>(row) = *next != 0;
    return next + 1;
  }
  if (step->action == Action::null) {
    if (step->sink != nullptr) step->sink->set_valid(row, false);
    return next;
  }
  return uncommon(*step, next, row);
}

const char* Interpreter::uncommon(const Step& step, const char* next, size_t row) {
  switch (step.action) {
    case Action::symbol:
      return symbol(step, next, row);
    case Action::record:
      return step.is_rendered ? rendered_fields(step, next) : fields(step, next, row);
    case Action::array:
    case Action::map:
      return collection(step, next, row);
    case Action::variant:
      for (schema::Sink& part : step.sink->parts) {
        if (&part != step.parts[0]->sink) part.set_valid(row, false);
      }
      return value(step.parts[0], next, row);
    case Action::document:
      return document(step, next, row);
    case Action::refusal:
      return refuse(step.refusal);
    default:
      return scalar(step, next, row);
  }
}

const char* Interpreter::scalar(const Step& step, const char* next, size_t row) {
  const Type& writer = *step.writer;
  Cell cell;
  if (writer.kind == Kind::null) {
    json_ += "null";
    return next;
  }
  if (writer.is_integer()) {
    int64_t number = 0;
    next = read_long(next, number);
    if (next == nullptr || next > end_ ||
        (writer.kind == Kind::int32 && !std::in_range<int32_t>(number))) {
      return refuse_number(next, absl::StrCat(number, " is out of range for int"));
    }
    cell.bits = number;
  } else if (writer.kind == Kind::bytes || writer.kind == Kind::string) {
    next = sized(next, cell.text);
    if (next == nullptr) return nullptr;
  } else {
    const bool is_fixed = writer.kind == Kind::fixed;
    const size_t size =
        is_fixed ? writer.fixed_bytes : duckdb::GetTypeIdSize(writer.column.InternalType());
    if (size > static_cast<size_t>(end_ - next)) return refuse(cut_short);
    cell.text = ByteView(next, size);
    if (!is_fixed) std::memcpy(&cell.bits, next, size);
    if (writer.kind == Kind::boolean && cell.bits > 1) return refuse("a boolean must be 0 or 1");
    next += size;
  }
  if (step.reader == nullptr) return next;
  if (!convert(writer, *step.reader, max_nesting_, cell, scratch_, fault_)) return nullptr;
  if (step.is_rendered) render_cell(*step.reader, cell, json_);
  if (step.sink != nullptr) store_cell(cell, *step.sink, row);
  return next;
}

const char* Interpreter::symbol(const Step& step, const char* next, size_t row) {
  int64_t index = 0;
  next = read_small(next, index);
  if (next == nullptr || next > end_ || static_cast<size_t>(index) >= step.symbols.size()) {
    return refuse_number(next, absl::StrCat(step.writer->label(), " has no symbol ", index));
  }
  const std::string* const symbol = step.symbols[index];
  if (symbol == nullptr) {
    return refuse(absl::StrCat("the reader's ", step.reader->label(), " lacks the symbol ",
                               step.writer->symbols[index], " and has no default"));
  }
  if (step.is_rendered) write_quoted(*symbol, json_);
  if (step.sink == nullptr) return next;
  step.sink->put_text(row, *symbol);
  if (symbol->size() > duckdb::string_t::INLINE_LENGTH) {
    expanded_bytes_ += symbol->size();
    check_room(0);
  }
  return next;
}

bool Interpreter::read_default(const Member& member, size_t row) {
  const Field& field = *member.field;
  if (member.step == nullptr) {
    return fault_.set("the writer lacks it, and the reader gives it no default") ||
           fault_.in_field(field.key());
  }
  const size_t size = field.padded_default.size() - record::read_padding_bytes;
  if (member.step->sink != nullptr && size > duckdb::string_t::INLINE_LENGTH) {
    expanded_bytes_ += size;
    check_room(0);
  }
  const char* const payload_end = std::exchange(end_, field.padded_default.data() + size);
  const bool fits = value(member.step, field.padded_default.data(), row) != nullptr;
  end_ = payload_end;
  return fits || fault_.in_field(field.key());
}

const char* Interpreter::fields(const Step& step, const char* next, size_t row) {
  if (!enter(step.cost)) return nullptr;
  for (const Member& member : step.members) {
    next = value(member.step, next, row);
    if (next == nullptr) [[unlikely]] {
      fault_.in_field(member.field->key());
      return nullptr;
    }
  }
  for (const Member& member : step.defaults) {
    if (!read_default(member, row)) return nullptr;
  }
  --depth_;
  return next;
}

const char* Interpreter::rendered_fields(const Step& step, const char* next) {
  if (!enter(step.cost)) return nullptr;
  json_ += '{';
  const size_t start = json_.size();
  const auto introduce = [&](const Member& member) {
    if (json_.size() > start) json_ += ',';
    write_quoted(member.field->name, json_);
    json_ += ':';
    check_room(json_.size());
  };
  for (const Member& member : step.members) {
    if (member.step->is_rendered) introduce(member);
    next = value(member.step, next, 0);
    if (next == nullptr) {
      fault_.in_field(member.field->key());
      return nullptr;
    }
  }
  for (const Member& member : step.defaults) {
    introduce(member);
    if (!read_default(member, 0)) return nullptr;
  }
  json_ += '}';
  --depth_;
  return next;
}

const char* Interpreter::block(const Step& step, const char* next, size_t& seen, size_t count,
                               std::vector<size_t>& starts) {
  const bool is_map = step.action == Action::map;
  // Values of no bytes are all alike, so checking the first checks them all.
  const bool are_alike =
      !is_map && step.writer->parts[0]->is_empty && step.sink == nullptr && !step.is_rendered;
  const size_t values_before = values_left_;
  for (const size_t last = seen + count; seen < last; ++seen) {
    const size_t entry = step.sink != nullptr ? sinks_.add_entry(*step.sink) : 0;
    if (step.is_rendered) {
      if (seen > 0) json_ += ',';
      if (is_map) starts.push_back(json_.size());
      check_room(json_.size());
    }
    for (const Step* const& part : step.parts) {
      if (step.is_rendered && &part != step.parts.data()) json_ += ':';
      next = value(part, next, entry);
      if (next == nullptr) {
        fault_.in_item(seen);
        return nullptr;
      }
    }
    if (are_alike) {
      seen = last;
      return spend((count - 1) * (values_before - values_left_)) ? next : nullptr;
    }
  }
  return next;
}

const char* Interpreter::collection(const Step& step, const char* next, size_t row) {
  if (!enter(0)) return nullptr;
  const bool is_map = step.action == Action::map;
  const size_t first = step.sink != nullptr ? step.sink->size : 0;
  if (step.is_rendered) json_ += is_map ? '{' : '[';
  std::vector<size_t> starts;
  for (size_t seen = 0;;) {
    int64_t declared = 0;
    next = read_small(next, declared);
    if (next == nullptr || next > end_) return refuse_number(next, {});
    if (declared == 0) break;
    // A negative count is followed by the block's size in bytes.
    ByteView extent;
    if (declared < 0) {
      if (sized(next, extent) == nullptr) return nullptr;
      next = extent.data();
    }
    const size_t count = declared < 0 ? 0 - static_cast<size_t>(declared) : declared;
    if ((is_map || !step.writer->parts[0]->is_empty) && count > static_cast<size_t>(end_ - next)) {
      return refuse(absl::StrCat("its count, ", count, ", passes the end of the payload"));
    }
    next = spend(count) ? block(step, next, seen, count, starts) : nullptr;
    if (next == nullptr) return nullptr;
    if (declared < 0 && next != extent.data() + extent.size()) {
      return refuse("a block's items do not take the size that it declares");
    }
  }
  if (step.is_rendered) {
    merge_repeated_keys(json_, starts);
    json_ += is_map ? '}' : ']';
  } else if (schema::Sink* const sink = step.sink) {
    if (sink->parts.size() == 2) merge_repeated_keys(*sink, first);
    sink->at<duckdb::list_entry_t>(row) = {first, sink->size - first};
  }
  --depth_;
  return next;
}

const char* Interpreter::document(const Step& step, const char* next, size_t row) {
  json_.clear();
  next = uncommon(*step.parts[0], next, 0);
  if (next == nullptr) return nullptr;
  expanded_bytes_ += json_.size();
  step.sink->put_text(row, json_);
  return next;
}

bool Interpreter::read(const Step& step, ByteView payload, size_t row) {
  end_ = payload.data() + payload.size();
  depth_ = 0;
  values_left_ = free_values + values_for_each_byte * payload.size();
  const char* const after = step.action == Action::record ? fields(step, payload.data(), row)
                                                          : value(&step, payload.data(), row);
  if (after == end_) [[likely]] {
    return true;
  }
  return after != nullptr && fault_.set(absl::StrCat(end_ - after, " bytes follow the value"));
}

}  // namespace weir::avro
