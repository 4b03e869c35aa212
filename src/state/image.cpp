#include "base/encoding.hpp"
#include "base/log.hpp"
#include "state/store_state.hpp"

namespace weir::state {

bool Store::prepare_image(ByteView note) {
  const std::scoped_lock lock(state_->disk_mutex);
  if (!state_->commons.disk.is_open()) return false;
  state_->commons.check_intact();
  state_->copy_changed();
  std::vector<Shelf::Copy> copies;
  for (const ShelfHandle& shelf : state_->all_shelves()) copies.push_back(shelf->copy_on_disk());
  state_->commons.disk.prepare_image(encode(note, copies));
  return true;
}

void Store::keep_image() { state_->commons.disk.keep_image(); }

void Store::discard_image() { state_->commons.disk.discard_image(); }

std::optional<Version> Store::restore_image(
    const std::function<std::optional<Wanted>(ByteView)>& read_note) {
  const std::scoped_lock lock(state_->disk_mutex);
  DiskCache& disk = state_->commons.disk;
  std::vector<Shelf::Copy> copies;
  std::optional<Wanted> is_wanted;
  try {
    const auto accepts = [&](ByteView stored) {
      ByteView note;
      return decode(stored, note, copies) && (is_wanted = read_note(note));
    };
    if (!disk.open_image(accepts)) return std::nullopt;
  } catch (const std::runtime_error& error) {
    log::warning("the cache of tables is filled again", {{"error", error.what()}});
    return std::nullopt;
  }
  Version latest;
  for (const Shelf::Copy& copy : copies) {
    const Place place{copy.space, copy.lane};
    is_wanted.value()(place) ? state_->shelf_at(place)->start_from(copy) : disk.drop(place);
    latest = std::max(latest, copy.version);
  }
  return latest;
}

size_t Store::resident_limit_bytes() const { return state_->commons.limit_bytes(); }

}  // namespace weir::state
