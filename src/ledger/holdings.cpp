#include "ledger/holdings.hpp"

#include <algorithm>

#include "base/encoding.hpp"

namespace weir::ledger {

struct Holdings::Note {
  struct End {
    LedgerId ledger;
    EntryId end;

    void fields(this auto& self, auto& visit) { visit(self.ledger, self.end); }
  };

  [[nodiscard]] static Note of(ShardId shard, const Share& share) {
    Note note{shard, share.epoch, share.trimmed, share.oldest_ledger};
    for (const auto& [ledger, copy] : share.copies) note.ends.push_back({ledger, copy.end});
    return note;
  }

  ShardId shard;
  Epoch epoch;
  EntryId trimmed;
  LedgerId oldest_ledger;
  std::vector<End> ends;

  void fields(this auto& self, auto& visit) {
    visit(self.shard, self.epoch, self.trimmed, self.oldest_ledger, self.ends);
  }
};

Status Holdings::replay(const journal::StoredEntry& stored) {
  Decoder decoder(stored.body);
  std::vector<Note> notes;
  if (stored.type == entry_type) {
    StoredEntry entry;
    decoder(entry);
    const auto size = static_cast<uint32_t>(decoder.rest().size());
    if (decoder.ok())
      add(entry, {stored.location.file, static_cast<uint32_t>(stored.location.end() - size), size});
  } else if (stored.type == note_type) {
    decoder(notes.emplace_back());
  } else if (stored.type == census_type) {
    decoder(notes);
    knows_ends_ = true;
  } else {
    return fail(ErrorCode::unsupported, "an entry is of no known type");
  }
  if (!decoder.ok()) return fail(ErrorCode::damaged, "an entry does not parse");
  for (const Note& note : notes) take(note);
  return {};
}

bool Holdings::take(const Note& note) {
  Share& share = shares_[note.shard];
  for (const auto& [ledger, end] : note.ends) share.copies[ledger].end = end;
  if (note.epoch <= share.epoch && note.trimmed <= share.trimmed &&
      note.oldest_ledger <= share.oldest_ledger)
    return false;
  share.epoch = std::max(share.epoch, note.epoch);
  share.trimmed = std::max(share.trimmed, note.trimmed);
  share.oldest_ledger = std::max(share.oldest_ledger, note.oldest_ledger);
  share.copies.erase(share.copies.begin(), share.copies.lower_bound(share.oldest_ledger));
  for (auto& [ledger, copy] : share.copies)
    copy.places.erase(copy.places.begin(), copy.places.lower_bound(share.trimmed));
  return true;
}

Epoch Holdings::epoch(ShardId shard) const {
  const auto found = shares_.find(shard);
  return found != shares_.end() ? found->second.epoch : Epoch();
}

bool Holdings::learn(const Request& request) {
  return take({request.shard, request.epoch, request.trimmed, request.oldest_ledger});
}

auto Holdings::find_copy(const Request& request) const -> const Copy* {
  const std::map<LedgerId, Copy>& copies = shares_.at(request.shard).copies;
  const auto found = copies.find(request.ledger);
  return found != copies.end() ? &found->second : nullptr;
}

EntryId Holdings::end(const Request& request) const {
  const Copy* const copy = find_copy(request);
  return std::max({request.ledger_first, shares_.at(request.shard).trimmed,
                   copy != nullptr ? copy->end : EntryId()});
}

bool Holdings::has_forgotten(const Request& request) const {
  return request.ledger < shares_.at(request.shard).oldest_ledger;
}

void Holdings::add(const StoredEntry& entry, const journal::Location& bytes) {
  Copy& copy = shares_[entry.shard].copies[entry.ledger];
  copy.places.emplace_hint(copy.places.end(), entry.id, Place{bytes, entry.checksum});
  copy.end = entry.id + 1;
}

auto Holdings::find(const Request& request) const -> std::vector<Place> {
  std::vector<Place> found;
  const Copy* const copy = find_copy(request);
  if (copy == nullptr) return found;
  size_t bytes = 0;
  for (auto next = copy->places.find(request.from);
       next != copy->places.end() && next->first == request.from + found.size() &&
       bytes < request.wanted_bytes;
       ++next) {
    bytes += found.emplace_back(next->second).location.length;
  }
  return found;
}

Bytes Holdings::note(ShardId shard) const { return encode(Note::of(shard, shares_.at(shard))); }

size_t Holdings::max_note_bytes(ShardId shard) const {
  const auto found = shares_.find(shard);
  return max_varint_bytes * (5 + (found != shares_.end() ? 2 * found->second.copies.size() : 0));
}

Bytes Holdings::census() const {
  std::vector<Note> notes;
  notes.reserve(shares_.size());
  for (const auto& [shard, share] : shares_) notes.push_back(Note::of(shard, share));
  return encode(notes);
}

std::optional<journal::FileId> Holdings::first_needed_file() const {
  std::optional<journal::FileId> first;
  for (const auto& [shard, share] : shares_) {
    for (const auto& [ledger, copy] : share.copies) {
      if (copy.places.empty()) continue;
      const journal::FileId file = copy.places.begin()->second.location.file;
      first = std::min(first.value_or(file), file);
    }
  }
  return first;
}

}  // namespace weir::ledger
