#include "state/chain.hpp"

#include <algorithm>

namespace weir::state {
namespace {

constexpr uint32_t erasure_size = UINT32_MAX;
constexpr size_t link_header_bytes = sizeof(uint64_t) + sizeof(uint32_t);

}  // namespace

Chain::~Chain() {
  while (latest_ != nullptr) remove(latest_);
}

auto Chain::make(Version version, std::optional<ByteView> value, Link* older) -> Link* {
  const auto size = static_cast<uint32_t>(value ? value->size() : 0);
  Link* const link = new (::operator new(sizeof(Link) + size)) Link{version, older, size, !value};
  if (value) value->copy(reinterpret_cast<char*>(link + 1), size);
  return link;
}

ptrdiff_t Chain::remove(Link*& link) {
  const ptrdiff_t bytes = link->size_bytes();
  ::operator delete(std::exchange(link, link->older));
  return -bytes;
}

Chain Chain::decode(ByteView encoded) {
  Chain chain;
  for (Link** last = &chain.latest_; !encoded.empty(); last = &(*last)->older) {
    const Version version(load_big_endian<uint64_t>(encoded.data()));
    const auto size = load_big_endian<uint32_t>(encoded.data() + sizeof(uint64_t));
    encoded.remove_prefix(link_header_bytes);
    std::optional<ByteView> value;
    if (size != erasure_size) value = encoded.substr(0, size);
    *last = make(version, value, nullptr);
    encoded.remove_prefix((*last)->size);
  }
  return chain;
}

void Chain::encode(Bytes& to) const {
  to.clear();
  for (const Link* link = latest_; link != nullptr; link = link->older) {
    char header[link_header_bytes];
    store_big_endian(header, link->version.value);
    store_big_endian(header + sizeof(uint64_t), link->is_erasure ? erasure_size : link->size);
    to.append(header, sizeof header).append(link->value());
  }
}

size_t Chain::size_bytes() const {
  size_t bytes = 0;
  for (const Link* link = latest_; link != nullptr; link = link->older) bytes += link->size_bytes();
  return bytes;
}

ptrdiff_t Chain::push(Version version, std::optional<ByteView> value) {
  ptrdiff_t bytes = 0;
  if (latest_ != nullptr && latest_->version == version) {
    if (value && !latest_->is_erasure && value->size() == latest_->size) {
      value->copy(reinterpret_cast<char*>(latest_ + 1), value->size());
      return 0;
    }
    bytes = remove(latest_);
  }
  if (!value && (latest_ == nullptr || latest_->is_erasure)) return bytes;
  latest_ = make(version, value, latest_);
  return bytes + latest_->size_bytes();
}

auto Chain::prune(const Readers& readers) -> Pruned {
  Pruned pruned;
  if (is_empty()) return pruned;
  // Erasures with no value before them say nothing.
  Link** past_last_value = latest_->is_erasure ? &latest_ : &latest_->older;
  Version replaced_at = latest_->version;
  for (Link** link = &latest_->older; *link != nullptr;) {
    const Version until = std::exchange(replaced_at, (*link)->version);
    if (until > readers.published) {
      pruned.awaits_publication = true;
    } else {
      const auto after = std::ranges::lower_bound(readers.snapshots, until);
      if (after == readers.snapshots.begin() || after[-1] < (*link)->version) {
        pruned.bytes += remove(*link);
        continue;
      }
      if (!pruned.holder) pruned.holder = after[-1];
    }
    if (!(*link)->is_erasure) past_last_value = &(*link)->older;
    link = &(*link)->older;
  }
  while (*past_last_value != nullptr) pruned.bytes += remove(*past_last_value);
  return pruned;
}

}  // namespace weir::state
