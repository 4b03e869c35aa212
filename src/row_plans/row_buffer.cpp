#include "row_plans/row_buffer.hpp"

#include <bit>

#include "dialect/duckdb_errors.hpp"

namespace weir::row_plans {
namespace {

/// For its places in the lists that sort, hash or chain the rows.
constexpr size_t row_overhead_bytes = 32;

size_t outside_bytes(const rows::Datum& value) {
  return value.kind() >= rows::Datum::Kind::long_bytes ? rows::heap_bytes(value) : 0;
}

size_t outside_bytes(Cells cells) {
  size_t bytes = 0;
  for (const rows::Datum* cell : cells) bytes += outside_bytes(*cell);
  return bytes;
}

uint32_t hash_key(Cells key) {
  uint64_t hash = 0;
  for (const rows::Datum* cell : key) hash = (hash ^ rows::hash(*cell)) * 0x9e37'79b9'7f4a'7c15;
  return hash >> 32;
}

}  // namespace

/// A vector may have as much room again to spare.
size_t RowBuffer::row_bytes() const {
  return row_overhead_bytes + 2 * width_ * sizeof(rows::Datum);
}

void RowBuffer::add(Cells first, Cells second) {
  if (count_ == INT32_MAX) {
    sql::raise(sql::refuse(sql::Condition::program_limit_exceeded,
                           "a statement can sort, group or join {} rows at most", count_));
  }
  charge_.add(row_bytes() + outside_bytes(first) + outside_bytes(second));
  for (const rows::Datum* cell : first) cells_.push_back(*cell);
  for (const rows::Datum* cell : second) cells_.push_back(*cell);
  ++count_;
}

void RowBuffer::add(rows::RowView row) {
  size_t bytes = row_overhead_bytes + 2 * row.size_bytes();
  for (const rows::Datum& value : row) bytes += outside_bytes(value);
  charge_.add(bytes);
  width_ = row.size();
  cells_.insert(cells_.end(), row.begin(), row.end());
  ++count_;
}

void RowBuffer::replace(size_t row, Cells first, Cells second) {
  charge_.add(outside_bytes(first) + outside_bytes(second));
  rows::Datum* to = cells_.data() + row * width_;
  for (const Cells part : {first, second}) {
    for (const rows::Datum* cell : part) {
      charge_.remove(outside_bytes(*to));
      *to++ = *cell;
    }
  }
}

void RowBuffer::clear() {
  recycle(cells_);
  count_ = 0;
  charge_.clear();
}

size_t KeySet::slot_of(Cells key, uint32_t hash) const {
  const auto is_equal = [](const rows::Datum* wanted, const rows::Datum& stored) {
    return rows::compare(*wanted, stored) == 0;
  };
  const size_t mask = slots_.size() - 1;
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const Slot slot = slots_[place];
    if (slot.number == 0) return place;
    if (slot.hash == hash && std::ranges::equal(key, keys_[slot.number - 1], is_equal))
      return place;
  }
}

std::optional<size_t> KeySet::find(Cells key) const {
  if (slots_.empty()) return std::nullopt;
  const uint32_t number = slots_[slot_of(key, hash_key(key))].number;
  return number != 0 ? std::optional<size_t>(number - 1) : std::nullopt;
}

std::pair<size_t, bool> KeySet::insert(Cells key) {
  if (2 * size() >= slots_.size()) grow();
  const uint32_t hash = hash_key(key);
  Slot& slot = slots_[slot_of(key, hash)];
  if (slot.number != 0) return {slot.number - 1, false};
  keys_.add(key);
  slot = {hash, static_cast<uint32_t>(size())};
  return {size() - 1, true};
}

void KeySet::grow() {
  constexpr size_t least_slots = 64;
  if (slots_.empty())
    return slots_.resize(std::max(least_slots, std::bit_floor(slots_.capacity())));
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  const size_t mask = slots_.size() - 1;
  for (const Slot slot : old) {
    if (slot.number == 0) continue;
    size_t place = slot.hash & mask;
    while (slots_[place].number != 0) place = (place + 1) & mask;
    slots_[place] = slot;
  }
}

void KeySet::clear() {
  keys_.clear();
  recycle(slots_);
}

}  // namespace weir::row_plans
