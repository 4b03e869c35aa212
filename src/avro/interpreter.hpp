#pragma once

#include "avro/program.hpp"
#include "avro/wire.hpp"

namespace weir::avro {

/// Runs a program's steps over payloads. Not thread-safe.
class Interpreter {
 public:
  Interpreter(schema::Sinks& sinks, size_t max_nesting, size_t max_bytes)
      : sinks_(sinks), max_nesting_(max_nesting), max_bytes_(max_bytes) {}

  /// False, with a fault, unless the payload is exactly one value. It has padding after it.
  [[nodiscard]] bool read(const Step& step, ByteView payload, size_t row);
  [[nodiscard]] const Fault& fault() const { return fault_; }

  /// The text in this chunk's vectors that came from schemas and not from payloads: symbols,
  /// defaults and rendered JSON. `read` throws rather than let it pass `max_bytes`.
  [[nodiscard]] size_t expanded_bytes() const { return expanded_bytes_; }
  void start_chunk() { expanded_bytes_ = 0; }

 private:
  // Each is given the place of a value, which is not past `end_`. It returns the place after the
  // value, which is not either, or null once it has set the fault.
  const char* value(const Step* step, const char* next, size_t row);
  const char* uncommon(const Step& step, const char* next, size_t row);
  const char* integer(const Step& step, const char* next, size_t row);
  const char* text(const Step& step, const char* next, size_t row);
  const char* scalar(const Step& step, const char* next, size_t row);
  const char* symbol(const Step& step, const char* next, size_t row);
  const char* fields(const Step& step, const char* next, size_t row);
  const char* rendered_fields(const Step& step, const char* next);
  const char* collection(const Step& step, const char* next, size_t row);
  const char* block(const Step& step, const char* next, size_t& seen, size_t count,
                    std::vector<size_t>& starts);
  const char* document(const Step& step, const char* next, size_t row);
  const char* sized(const char* next, ByteView& bytes);

  bool read_default(const Member& member, size_t row);
  bool enter(size_t values);
  bool spend(size_t values);
  void check_room(size_t more_bytes) const;
  [[gnu::cold]] std::nullptr_t refuse(ByteView reason);
  [[gnu::cold]] std::nullptr_t refuse_number(const char* after, ByteView otherwise);

  schema::Sinks& sinks_;
  const size_t max_nesting_;
  const size_t max_bytes_;
  const char* end_ = nullptr;
  size_t depth_ = 0;
  size_t values_left_ = 0;
  size_t expanded_bytes_ = 0;
  std::string json_;
  std::string scratch_;
  Fault fault_;
};

}  // namespace weir::avro
