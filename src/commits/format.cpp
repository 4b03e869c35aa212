#include "commits/format.hpp"

#include <ranges>

namespace weir::commits {
namespace {

struct StoredCounter {
  SpaceId space;
  int64_t value = 0;

  void fields(this auto& self, auto& visit) { visit(self.space, self.value); }
};

}  // namespace

void EntryWriter::change(SpaceId space, ByteView key, std::optional<ByteView> value) {
  if (space_ != space) encoder_(EntryKind::space, space_.emplace(space));
  if (value) {
    encoder_(EntryKind::put, key, *value);
  } else {
    encoder_(EntryKind::erase, key);
  }
}

void EntryWriter::clear() {
  constexpr size_t max_kept_bytes = 256 * kib;
  if (encoder_.size() > max_kept_bytes) std::ignore = encoder_.take();
  encoder_.clear();
  space_.reset();
}

Status for_each_entry(ByteView entries, const std::function<void(const Entry&)>& visit) {
  Decoder decoder(entries);
  for (Entry entry; !decoder.at_end();) {
    decoder(entry.kind);
    switch (entry.kind) {
      case EntryKind::space:
      case EntryKind::drop:
        decoder(entry.space);
        break;
      case EntryKind::put:
        decoder(entry.key, entry.value);
        break;
      case EntryKind::erase:
        decoder(entry.key);
        break;
      case EntryKind::counter:
        decoder(entry.space, entry.counter);
        break;
      case EntryKind::events:
        decoder(entry.destination, entry.value);
        break;
      default:
        return damaged_state("an entry is of no known kind");
    }
    if (!decoder.ok()) return damaged_state("an entry does not parse");
    if (entry.kind != EntryKind::space) visit(entry);
  }
  return {};
}

void Summary::drop(SpaceId space) {
  counters.erase(space);
  for (Lane& lane : lanes) lane.spaces.erase(space);
}

Bytes encode_manifest(const Manifest& manifest) {
  const Summary& summary = manifest.summary;
  std::vector<StoredCounter> counters;
  counters.reserve(summary.counters.size());
  for (const auto& [space, value] : summary.counters) counters.push_back({space, value});
  Encoder encoder;
  encoder(summary.version, summary.next_batch_number, counters);
  for (const auto& [lane, chain] : std::views::zip(summary.lanes, manifest.chains))
    encoder(lane.log_end, chain.first, chain.end, std::ranges::to<std::vector>(lane.spaces));
  return encoder.take();
}

Result<Manifest> decode_manifest(ByteView bytes) {
  Manifest manifest;
  Summary& summary = manifest.summary;
  Decoder decoder(bytes);
  std::vector<StoredCounter> counters;
  decoder(summary.version, summary.next_batch_number, counters);
  for (const auto& [space, value] : counters) summary.counters[space] = value;
  for (auto [lane, chain] : std::views::zip(summary.lanes, manifest.chains)) {
    std::vector<SpaceId> spaces;
    decoder(lane.log_end, chain.first, chain.end, spaces);
    lane.spaces.insert(spaces.begin(), spaces.end());
  }
  if (!decoder.ok() || !decoder.at_end()) return damaged_state("the manifest does not parse");
  return manifest;
}

Result<ByteView> after_format_version(ByteView key) {
  if (key.empty()) return damaged_state("a record has no key");
  const auto version = static_cast<uint8_t>(key.front());
  if (version == format_version) return key.substr(1);
  return fail(
      ErrorCode::unsupported,
      "the tables are stored in format {}, and this Weir reads format {}; start a later one",
      version, format_version);
}

std::unexpected<Error> damaged_state(std::string_view how) {
  return fail(ErrorCode::damaged, "the tables' stored state is damaged: {}; restore a backup", how);
}

}  // namespace weir::commits
