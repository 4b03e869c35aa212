#pragma once

#include <utility>
#include <vector>

#include "state/ids.hpp"

namespace weir::state {

/// The versions at which the state may still be read. An outdated one keeps more than it needs to.
struct Readers {
  /// This and every later one.
  Version published;
  /// Those before it, sorted.
  std::vector<Version> snapshots;

  [[nodiscard]] Version oldest() const { return snapshots.empty() ? published : snapshots.front(); }
  friend bool operator==(const Readers&, const Readers&) = default;
};

/// What the allocator takes for a piece of this size.
constexpr size_t footprint_of(size_t bytes) { return round_up(bytes + sizeof(size_t), 16); }

/// The values that one key has had, newest first. Functions that change it say by how many bytes.
class Chain {
 public:
  Chain() = default;
  Chain(Chain&& other) noexcept : latest_(std::exchange(other.latest_, nullptr)) {}
  ~Chain();

  [[nodiscard]] static Chain decode(ByteView encoded);
  void encode(Bytes& to) const;

  [[nodiscard]] std::optional<ByteView> at(Version version) const {
    const Link* link = latest_;
    while (link != nullptr && link->version > version) link = link->older;
    if (link == nullptr || link->is_erasure) return std::nullopt;
    return link->value();
  }
  [[nodiscard]] bool has_changed_since(Version version) const {
    return latest_ != nullptr && latest_->version > version &&
           (!latest_->is_erasure || at(version));
  }
  void prefetch() const {
    if (is_empty()) return;
    __builtin_prefetch(latest_);
    __builtin_prefetch(latest_ + 1);
  }
  /// Whether no version has a value.
  [[nodiscard]] bool is_empty() const { return latest_ == nullptr; }
  [[nodiscard]] bool has_history() const { return !is_empty() && latest_->older != nullptr; }
  [[nodiscard]] size_t size_bytes() const;

  /// Replaces a value of the same version.
  ptrdiff_t push(Version version, std::optional<ByteView> value);

  struct Pruned {
    ptrdiff_t bytes = 0;
    /// Whether an old value is kept because a newer is not published.
    bool awaits_publication = false;
    /// The newest snapshot for which an old value is kept.
    std::optional<Version> holder;
  };
  /// Frees the values that nobody can read.
  Pruned prune(const Readers& readers);

 private:
  /// The value's bytes follow it.
  struct Link {
    Version version;
    Link* older;
    uint32_t size;
    bool is_erasure;

    [[nodiscard]] ByteView value() const { return {reinterpret_cast<const char*>(this + 1), size}; }
    [[nodiscard]] ptrdiff_t size_bytes() const { return footprint_of(sizeof(Link) + size); }
  };

  [[nodiscard]] static Link* make(Version version, std::optional<ByteView> value, Link* older);
  static ptrdiff_t remove(Link*& link);

  Link* latest_ = nullptr;
};

}  // namespace weir::state
