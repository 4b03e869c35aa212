#include "state/gaps.hpp"

namespace weir::state {

void Stretch::assign(KeyRange range, Direction way) {
  least.assign(range.least);
  has_end = range.end.has_value();
  if (has_end) end.assign(*range.end);
  direction = way;
}

void Stretch::pass(ByteView key) {
  if (direction == Direction::forward) return assign_successor(least, key);
  end.assign(key);
  has_end = true;
}

void Stretch::reach(ByteView key) {
  if (direction == Direction::forward) {
    least.assign(key);
  } else {
    assign_successor(end, key);
    has_end = true;
  }
}

void Stretch::stop_at(const Stretch& rest) {
  if (direction == Direction::forward) {
    end = rest.least;
    has_end = true;
  } else {
    least = rest.end;
  }
}

void Gaps::add(ByteView least, ByteView end) {
  if (least >= end) return;
  if (least_by_end_.size() >= most_) clear();
  auto at = least_by_end_.lower_bound(least);
  if (at == least_by_end_.end() || at->second > end) {
    least_by_end_.emplace_hint(at, end, least);
    return;
  }
  auto joined = least_by_end_.extract(at++);
  if (least < joined.mapped()) joined.mapped() = least;
  if (end > joined.key()) joined.key() = end;
  for (; at != least_by_end_.end() && at->second <= end; at = least_by_end_.erase(at)) {
    if (at->first > joined.key()) joined.key() = at->first;
  }
  least_by_end_.insert(at, std::move(joined));
}

void Gaps::split(ByteView key) {
  auto at = least_by_end_.upper_bound(key);
  if (at == least_by_end_.end() || key < at->second) return;
  const Bytes least = std::move(at->second);
  assign_successor(at->second, key);
  if (at->second >= at->first) least_by_end_.erase(at);
  add(least, key);
}

bool Gaps::leap(Stretch& stretch) const {
  if (stretch.direction == Direction::forward) {
    const auto at = least_by_end_.upper_bound(stretch.least);
    if (at == least_by_end_.end() || at->second > stretch.least) return false;
    stretch.least = at->first;
    return true;
  }
  if (!stretch.has_end) return false;
  const auto at = least_by_end_.lower_bound(stretch.end);
  if (at == least_by_end_.end() || at->second >= stretch.end) return false;
  stretch.end = at->second;
  return true;
}

}  // namespace weir::state
