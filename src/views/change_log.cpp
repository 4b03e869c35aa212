#include "views/change_log.hpp"

#include "workflows/stored.hpp"

namespace weir::views {
namespace {

constexpr ByteView log_head_key = "h";
constexpr ByteView log_entry_prefix = "p";
constexpr uint64_t max_log_bytes = 64 * mib;
constexpr size_t bytes_per_log_entry = 32;

Bytes log_key(int64_t position) { return workflows::numbered_key(log_entry_prefix, position); }

}  // namespace

ChangeLog::ChangeLog(state::Draft& draft, const View& view)
    : draft_(draft),
      place_(view.place(View::log_space)),
      head_(draft.get(place_, log_head_key).transform(workflows::from_stored<Head>)) {}

void ChangeLog::begin() {
  // So a position of an earlier view of this name is too old, and is not taken for one of these.
  const int64_t first = wall_microseconds();
  head_ = {first, first, first};
  save(true);
}

void ChangeLog::append(const Change& change) {
  Head& head = head_.value();
  const Bytes entry = encode(change.weight, change.row());
  draft_.put(place_, log_key(head.end++), entry);
  head.bytes += entry.size() + bytes_per_log_entry;
}

void ChangeLog::save(bool is_settled) {
  Head& head = head_.value();
  if (is_settled) head.settled_end = head.end;
  while (head.bytes > max_log_bytes) forget_first();
  draft_.put(place_, log_head_key, workflows::to_stored(head));
}

void ChangeLog::forget_first() {
  Head& head = head_.value();
  const Bytes key = log_key(head.first++);
  head.bytes -= draft_.get(place_, key).value().size() + bytes_per_log_entry;
  draft_.erase(place_, key);
}

bool ChangeLog::forget_some(int64_t end) {
  constexpr int64_t entries_per_commit = 16'384;
  const int64_t count = std::min(end - head_.value().first, entries_per_commit);
  if (count <= 0) return false;
  for (int64_t done = 0; done < count; ++done) forget_first();
  save(false);
  return true;
}

void ChangeLog::read(int64_t position,
                     const std::function<bool(int64_t, int64_t, ByteView)>& take) const {
  state::Cursor cursor;
  for (cursor.open(draft_, place_, {log_key(position + 1)}); cursor.next();) {
    int64_t weight = 0;
    ByteView row;
    WEIR_ASSERT(decode(cursor.value(), weight, row));
    if (!take(++position, weight, row)) return;
  }
}

}  // namespace weir::views
