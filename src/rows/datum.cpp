#include "rows/datum.hpp"

#include <absl/hash/hash.h>

#include <cmath>
#include <duckdb/common/types/value.hpp>
#include <new>

#include "base/bytes.hpp"
#include "dialect/conversion.hpp"
#include "dialect/intervals.hpp"
#include "dialect/value_memory.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

template <typename T>
int order_of(const T& left, const T& right) {
  return static_cast<int>(left > right) - static_cast<int>(left < right);
}

int compare_nested(const duckdb::Value& left, const duckdb::Value& right) {
  const auto& lefts = sql::children_of(left);
  const auto& rights = sql::children_of(right);
  for (size_t index = 0; index < std::min(lefts.size(), rights.size()); ++index) {
    const int order = compare(to_datum(lefts[index]), to_datum(rights[index]));
    if (order != 0) return order;
  }
  return order_of(lefts.size(), rights.size());
}

size_t bytes_of_value(const duckdb::Value& value) {
  // What DuckDB allocates for a string or a list, besides its contents.
  constexpr size_t holder_bytes = 64;
  size_t bytes = sizeof value;
  if (value.IsNull()) return bytes;
  if (value.type().InternalType() == duckdb::PhysicalType::VARCHAR) {
    return bytes + holder_bytes + duckdb::StringValue::Get(value).size();
  }
  if (!value.type().IsNested()) return bytes;
  for (const duckdb::Value& child : sql::children_of(value)) bytes += bytes_of_value(child);
  return bytes + holder_bytes;
}

}  // namespace

Datum::Datum(std::string_view bytes) {
  if (bytes.size() <= sizeof body_.data) {
    bytes.copy(body_.data, bytes.size());
    body_.length = static_cast<uint8_t>(bytes.size());
    body_.kind = Kind::short_bytes;
    return;
  }
  sql::hold_value_memory(bytes.size());
  constexpr size_t max_reused_bytes = kib;
  const auto room =
      static_cast<uint16_t>(bytes.size() <= max_reused_bytes ? round_up(bytes.size(), 16) : 0);
  auto* held = new (::operator new(sizeof(Shared) + std::max<size_t>(room, bytes.size())))
      Shared{.room = room, .length = bytes.size()};
  bytes.copy(reinterpret_cast<char*>(held + 1), bytes.size());
  set(Kind::long_bytes, static_cast<void*>(held));
}

void Datum::assign(std::string_view bytes) {
  if (body_.kind != Kind::long_bytes || bytes.size() <= sizeof body_.data ||
      bytes.size() > shared()->room || shared()->owners.load(std::memory_order_acquire) != 1) {
    *this = Datum(bytes);
    return;
  }
  shared()->length = bytes.copy(reinterpret_cast<char*>(shared() + 1), bytes.size());
}

Datum Datum::box(duckdb::Value value) {
  const size_t bytes = bytes_of_value(value);
  sql::hold_value_memory(bytes);
  auto* held = new (::operator new(sizeof(Shared) + sizeof value)) Shared{.length = bytes};
  new (held + 1) duckdb::Value(std::move(value));
  Datum datum;
  datum.set(Kind::boxed, static_cast<void*>(held));
  return datum;
}

const duckdb::Value& Datum::held_value() const {
  return *std::launder(reinterpret_cast<const duckdb::Value*>(shared() + 1));
}

const duckdb::Value& Datum::boxed() const {
  shared()->has_own_elements.store(false, std::memory_order_relaxed);
  return held_value();
}

std::span<const duckdb::Value> Datum::elements() const {
  return duckdb::ListValue::GetChildren(held_value());
}

void Datum::set_element(size_t place, duckdb::Value element) {
  const duckdb::LogicalType type = duckdb::ListType::GetChildType(held_value().type());
  if (shared()->owners > 1 || !shared()->has_own_elements) {
    *this = box(duckdb::Value::LIST(type, duckdb::ListValue::GetChildren(held_value())));
    shared()->has_own_elements = true;
  }
  auto& elements =
      const_cast<duckdb::vector<duckdb::Value>&>(duckdb::ListValue::GetChildren(held_value()));
  if (element.type() != type) element = element.DefaultCastAs(type);
  size_t bytes = shared()->length + bytes_of_value(element);
  bytes = place < elements.size() ? bytes - bytes_of_value(elements[place])
                                  : bytes + (place - elements.size()) * sizeof element;
  sql::hold_value_memory(bytes, shared()->length);
  shared()->length = bytes;
  if (place >= elements.size()) elements.resize(place + 1, duckdb::Value(type));
  elements[place] = std::move(element);
}

void Datum::release() {
  if (shared()->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  sql::release_value_memory(shared()->length);
  if (body_.kind == Kind::boxed) std::destroy_at(&held_value());
  ::operator delete(shared());
}

int compare(const Datum& left, const Datum& right) {
  if (right.is_null()) return left.is_null() ? 0 : -1;
  switch (left.kind()) {
    using enum Datum::Kind;
    case null:
      return 1;
    case integer:
      return order_of(left.integer(), right.integer());
    case wide:
      return order_of(left.wide(), right.wide());
    case real:
      if (std::isunordered(left.real(), right.real())) {
        return order_of(std::isnan(left.real()), std::isnan(right.real()));
      }
      return order_of(left.real(), right.real());
    case interval:
      return order_of(sql::span_of(left.interval()), sql::span_of(right.interval()));
    case short_bytes:
    case long_bytes:
      return left.bytes().compare(right.bytes());
    case boxed:
      return compare_nested(left.boxed(), right.boxed());
  }
  std::unreachable();
}

size_t hash(const Datum& datum) {
  const auto hash_wide = [](sql::Int128 value) {
    return absl::HashOf(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value));
  };
  switch (datum.kind()) {
    using enum Datum::Kind;
    case null:
      return 0;
    case integer:
      return absl::HashOf(datum.integer());
    case wide:
      return hash_wide(datum.wide());
    case real:
      return std::isnan(datum.real()) ? 1 : absl::HashOf(datum.real());
    case interval:
      return hash_wide(sql::span_of(datum.interval()));
    case short_bytes:
    case long_bytes:
      return absl::HashOf(datum.bytes());
    case boxed:
      break;
  }
  size_t combined = 1;
  for (const duckdb::Value& child : sql::children_of(datum.boxed())) {
    combined = absl::HashOf(combined, hash(to_datum(child)));
  }
  return combined;
}

size_t heap_bytes(const Datum& datum) {
  return datum.is_shared() ? sizeof(Datum::Shared) + datum.shared()->length : 0;
}

}  // namespace weir::rows
