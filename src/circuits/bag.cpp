#include "circuits/bag.hpp"

#include "base/varint.hpp"
#include "dialect/duckdb_errors.hpp"

namespace weir::circuits {
namespace {

/// So much is done however full the part is, or it might never be.
constexpr size_t least_expired_count = 64;

uint64_t take_number(ByteView& from) {
  const char* next = from.data();
  uint64_t number = 0;
  if (!get_varint(next, from.data() + from.size(), number))
    sql::raise(sql::refuse(sql::Condition::internal_error, "a view's stored row is damaged"));
  from.remove_prefix(next - from.data());
  return number;
}

}  // namespace

int64_t Bag::add(const Change& change, int64_t matches) {
  std::optional<ByteView> stored = draft_.get(place_, change.bytes);
  const int64_t before = stored ? unzigzag(take_number(*stored)) : 0;
  Change sum = change;
  sum.weight += before;
  set(sum, matches);
  return before;
}

void Bag::append(const Change& change, int64_t serial, int64_t matches) {
  std::array<char, sizeof serial> number{};
  store_big_endian(number.data(), serial);
  Change numbered = change;
  numbered.bytes = numbered_.assign(change.bytes).append(number.data(), number.size());
  set(numbered, matches);
}

void Bag::set(const Change& change, int64_t matches) {
  if (change.weight == 0) return erase(change);
  std::array<char, 4 * max_varint_bytes> value{};
  char* end = value.data();
  for (const uint64_t number : {zigzag(change.weight), uint64_t{change.key_size},
                                uint64_t{change.row_start}, zigzag(matches)}) {
    end = put_varint(end, number);
  }
  draft_.put(place_, change.bytes, {value.data(), end});
}

const Bag::Entry* Bag::next() {
  if (!cursor_.next()) return nullptr;
  ByteView value = cursor_.value();
  entry_.bytes = cursor_.key();
  entry_.weight = unzigzag(take_number(value));
  entry_.key_size = take_number(value);
  entry_.row_start = take_number(value);
  entry_.matches = unzigzag(take_number(value));
  return &entry_;
}

bool Bag::clear(const Part& part, ByteView least, ByteView end) {
  open(least, end);
  for (size_t count = 0; cursor_.next(); ++count) {
    if (count >= least_expired_count && part.is_full()) return false;
    draft_.erase(place_, cursor_.key());
  }
  return true;
}

ByteView Timers::stored(int64_t time, ByteView key) {
  stored_.resize(sizeof time);
  store_big_endian(stored_.data(), static_cast<uint64_t>(time) ^ uint64_t{1} << 63);
  return stored_.append(key);
}

void Timers::fire(int64_t frontier, const std::function<bool(ByteView key)>& expire) {
  if (frontier == no_time || !part_.may_fire_timers) return;
  cursor_.open(part_.draft, place_, {{}, stored(frontier, {})});
  for (size_t count = 0; cursor_.next(); ++count) {
    const Bytes timer(cursor_.key());
    if ((count >= least_expired_count && part_.is_full()) ||
        !expire(ByteView(timer).substr(sizeof frontier))) {
      part_.has_timers_left = true;
      return;
    }
    part_.draft.erase(place_, timer);
  }
}

}  // namespace weir::circuits
