#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "dialect/values.hpp"

namespace duckdb {
class Value;
}

/// Single values and rows: their stored forms, and expressions over them.
namespace weir::rows {

/// One value, which owns its bytes and is cheap to copy. Its SQL type is known from elsewhere, and
/// fixes its kind by DuckDB's physical type. Making a large one raises 53200 if there is no room.
class Datum {
 public:
  enum class Kind : uint8_t {
    null,
    /// Whatever an int64_t holds: booleans, dates, times, and numerics of up to 18 digits too.
    integer,
    /// The wider integers and numerics, and UUIDs.
    wide,
    real,
    interval,
    /// Text, JSON and bytea.
    short_bytes,
    long_bytes,
    /// Lists, structs and anything else.
    boxed,
  };

  Datum() = default;
  explicit Datum(int64_t value) { set(Kind::integer, value); }
  explicit Datum(sql::Int128 value) { set(Kind::wide, value); }
  explicit Datum(double value) { set(Kind::real, value); }
  explicit Datum(sql::Interval value) { set(Kind::interval, value); }
  explicit Datum(std::string_view bytes);
  /// `value` must not be NULL.
  [[nodiscard]] static Datum box(duckdb::Value value);

  Datum(const Datum& other) : body_(other.body_) {
    if (is_shared()) shared()->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Datum(Datum&& other) noexcept : body_(other.body_) { other.body_.kind = Kind::null; }
  Datum& operator=(Datum other) noexcept {
    std::swap(body_, other.body_);
    return *this;
  }
  ~Datum() {
    if (is_shared()) release();
  }

  /// The same as assigning `Datum(bytes)`, but it uses the room that it has if it can. `bytes` must
  /// not be its own.
  void assign(std::string_view bytes);

  [[nodiscard]] Kind kind() const { return body_.kind; }
  [[nodiscard]] bool is_null() const { return body_.kind == Kind::null; }
  [[nodiscard]] bool is_true() const { return !is_null() && integer() != 0; }

  [[nodiscard]] int64_t integer() const { return get<int64_t>(); }
  [[nodiscard]] sql::Int128 wide() const { return get<sql::Int128>(); }
  [[nodiscard]] double real() const { return get<double>(); }
  [[nodiscard]] sql::Interval interval() const { return get<sql::Interval>(); }
  /// Valid until the datum is changed or moved.
  [[nodiscard]] std::string_view bytes() const {
    if (body_.kind == Kind::short_bytes) return {body_.data, body_.length};
    return {reinterpret_cast<const char*>(shared() + 1), shared()->length};
  }
  [[nodiscard]] const duckdb::Value& boxed() const;
  /// Of a list. Unlike `boxed`, it costs a later `set_element` nothing.
  [[nodiscard]] std::span<const duckdb::Value> elements() const;
  /// For a list, which grows with NULLs if need be. It copies the list only if that is shared.
  void set_element(size_t place, duckdb::Value element);

 private:
  friend size_t heap_bytes(const Datum& datum);

  /// Followed by `length` bytes, or by a value that takes about as many.
  struct alignas(16) Shared {
    std::atomic<uint32_t> owners = 1;
    /// Copies of a value share its elements. This says that none can have been made.
    std::atomic<bool> has_own_elements = false;
    /// Of a few bytes: how many there is room for. Otherwise zero.
    uint16_t room = 0;
    size_t length = 0;
  };
  struct alignas(8) Body {
    char data[22]{};
    uint8_t length = 0;
    Kind kind = Kind::null;
  };

  template <typename T>
  void set(Kind kind, const T& value) {
    std::memcpy(body_.data, static_cast<const void*>(&value), sizeof value);
    body_.kind = kind;
  }
  template <typename T>
  [[nodiscard]] T get() const {
    T value;
    std::memcpy(static_cast<void*>(&value), body_.data, sizeof value);
    return value;
  }
  [[nodiscard]] bool is_shared() const { return body_.kind >= Kind::long_bytes; }
  [[nodiscard]] Shared* shared() const { return static_cast<Shared*>(get<void*>()); }
  [[nodiscard]] const duckdb::Value& held_value() const;
  void release();

  Body body_;
};

using Row = std::vector<Datum>;
using RowView = std::span<const Datum>;

/// The order of two values of one type, as in `ORDER BY`: below, at or above zero. NULL is last.
[[nodiscard]] int compare(const Datum& left, const Datum& right);
/// Values that compare as equal have one hash, which may differ between runs.
[[nodiscard]] size_t hash(const Datum& datum);
/// What it holds outside itself.
[[nodiscard]] size_t heap_bytes(const Datum& datum);

}  // namespace weir::rows
