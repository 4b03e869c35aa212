#pragma once

#include <boost/intrusive/list.hpp>
#include <map>
#include <mutex>

#include "state/commons.hpp"
#include "state/key_index.hpp"

namespace weir::state {

/// Entries that were copied out of a shelf.
class Batch {
 public:
  void add(ByteView key, std::optional<ByteView> value) {
    entries_.push_back({bytes_.size(), static_cast<uint32_t>(key.size()), value.has_value(),
                        value ? value->size() : 0});
    bytes_.append(key);
    if (value) bytes_.append(*value);
  }
  void clear() {
    entries_.clear();
    bytes_.clear();
  }

  [[nodiscard]] size_t count() const { return entries_.size(); }
  [[nodiscard]] size_t size_bytes() const { return bytes_.size(); }
  [[nodiscard]] ByteView key(size_t at) const {
    return {bytes_.data() + entries_[at].start, entries_[at].key_size};
  }
  [[nodiscard]] std::optional<ByteView> value(size_t at) const {
    const Entry& entry = entries_[at];
    if (!entry.has_value) return std::nullopt;
    return ByteView(bytes_.data() + entry.start + entry.key_size, entry.value_size);
  }

 private:
  struct Entry {
    size_t start;
    uint32_t key_size;
    bool has_value;
    size_t value_size;
  };
  std::vector<Entry> entries_;
  Bytes bytes_;
};

/// A walk over a shelf, a batch at a time, so that no lock is held between steps.
struct Scan {
  /// `Version::max()` is for the holder of the lane alone.
  Version version;
  /// Instead of the values at the version, it wants the keys that have changed since.
  bool wants_changes = false;
  Stretch rest;
  bool is_finished = false;
  /// How many keys the next step may look at, with or without a value.
  size_t step_keys = 1;
  /// What the last step found, which may be nothing.
  Batch found;

  /// Room to work in.
  Stretch step;
  Batch in_memory;
};

/// The committed versions of one place. Thread-safe.
///
/// A key that is in memory has its whole chain there, and any copy on disk is ignored. A chain is
/// written to disk before it leaves memory, so a reader looks in memory first, and may then read
/// the disk without the lock.
class Shelf {
 public:
  Shelf(Commons& commons, Place place) : commons_(commons), place_(place) {}
  ~Shelf();

  [[nodiscard]] Place place() const { return place_; }

  /// Says whether the key has a value, and copies it unless `value` is null.
  bool get(HashedKey key, Version version, Bytes* value);
  void prefetch(std::span<const ByteView> keys) const;
  /// Takes one step.
  void advance(Scan& scan);
  [[nodiscard]] bool has_changed_since(Version version) const {
    return changed_at_.load() > version;
  }
  [[nodiscard]] bool has_changed_since(Version version, HashedKey key);

  /// Holds the lock, but for a moment now and then.
  class Writer {
   public:
    Writer(Shelf& shelf, Version version);
    ~Writer();
    /// A hint that the key will soon be set.
    void expect(HashedKey key) const { shelf_.by_key_.prefetch(key); }
    void set(HashedKey key, std::optional<ByteView> value);

   private:
    Shelf& shelf_;
    const Version version_;
    std::unique_lock<std::mutex> lock_;
    size_t count_ = 0;
  };

  /// It is empty to readers at this version and after.
  void drop(Version version);
  [[nodiscard]] Version dropped_at() const { return dropped_at_; }
  /// Frees everything, on disk too. Only for the one who may write to the disk.
  void clear();

  /// Frees the versions that nobody can read.
  void collect();

  /// What a pass of eviction takes.
  enum class Choice {
    /// Keys that have not been used since the last pass.
    unused,
    any,
    /// Keys that the disk does not have as they are. These stay in memory too. It starts from the
    /// first key after `rewind`.
    changed,
  };
  struct Evicted {
    size_t keys = 0;
    /// Those with old versions, which the disk keeps until it is rewritten.
    size_t histories = 0;
    bool has_reached_end = false;
  };
  /// Moves some keys to disk, from where the last call stopped. Only for the one who may write
  /// there.
  Evicted evict(Choice choice);
  void rewind() { hand_.clear(); }

  /// What the disk has of it.
  struct Copy {
    SpaceId space;
    LaneId lane;
    uint64_t keys = 0;
    uint64_t bytes = 0;
    Bytes end;
    /// Some keys are not in memory.
    bool has_spilled = false;
    /// No value is later.
    Version version;

    void fields(this auto& self, auto& visit) {
      visit(self.space, self.lane, self.keys, self.bytes, self.end, self.has_spilled, self.version);
    }
  };
  [[nodiscard]] Copy copy_on_disk() const;
  /// For a new shelf. Unless that had spilled, it reads all the keys into memory.
  void start_from(const Copy& copy);

  [[nodiscard]] Store::Size size() const;
  [[nodiscard]] size_t resident_bytes() const { return told_bytes_; }

 private:
  /// How many keys are dealt with in one hold of the lock.
  static constexpr size_t keys_per_turn = 1024;

  using Hook =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  /// The key's bytes follow it. It is on one of the lists while it has a history.
  struct Node : Hook {
    Chain chain;
    uint32_t key_size : 30 = 0;
    bool is_on_disk : 1 = false;
    /// Since the last pass of eviction.
    bool is_used : 1 = false;
    /// Of the key and the latest value that the disk has, and one more. Zero if it has none.
    uint32_t copied_size : 30 = 0;
    /// Since it was copied for the disk.
    bool is_changed : 1 = true;
    bool is_held : 1 = false;

    void note_copy() {
      const std::optional<ByteView> value = chain.at(Version::max());
      copied_size = value ? key_size + value->size() + 1 : 0;
    }

    [[nodiscard]] ByteView key() const {
      return {reinterpret_cast<const char*>(this + 1), key_size};
    }
  };
  using Nodes = boost::intrusive::list<Node, boost::intrusive::constant_time_size<false>>;

  [[nodiscard]] bool may_be_on_disk(ByteView key) const {
    return key < disk_end_ && key >= disk_least_;
  }
  [[nodiscard]] bool is_dropped_at(Version version) const {
    return dropped_at() != Version::max() && dropped_at() <= version;
  }
  [[nodiscard]] static size_t size_of(const Node& node);
  /// Null if it is not in memory.
  [[nodiscard]] Node* find(HashedKey key);
  /// Notes a look-up by key, and makes `by_key_` once those have cost about as much as it will.
  void count_read();
  Node& insert(HashedKey key, Chain chain);
  void remove(Node& node);
  static void destroy(Node* node);
  void set(HashedKey key, std::optional<ByteView> value, Version version);
  void note_readers();
  void prune(size_t most_nodes);
  void tell_size();
  bool read_memory(Scan& scan, bool is_for_merge, size_t& leading_erased);
  bool read_disk(Scan& scan, size_t& leading_erased) const;
  void count_copy(const Node& node, int sign);
  [[nodiscard]] std::vector<DiskCache::Entry> choose(Choice choice, Evicted& evicted);

  Commons& commons_;
  const Place place_;
  std::atomic<Version> changed_at_;
  std::atomic<Version> dropped_at_ = Version::max();
  std::atomic<size_t> told_bytes_ = 0;
  /// Where eviction goes on.
  Bytes hand_;

  mutable std::mutex mutex_;
  /// Empty unless `is_hashed_`: many places are only appended to and walked.
  HashIndex<Node> by_key_;
  bool is_hashed_ = false;
  size_t read_count_ = 0;
  OrderedIndex<Node> in_order_;
  /// Where the last key was sought or set, or else the end. Keys often come in order.
  OrderedIndex<Node>::iterator finger_ = in_order_.end();
  /// Above every key that it has ever had.
  Bytes end_;
  /// Around every key that has been only on disk.
  Bytes disk_least_;
  Bytes disk_end_;
  bool has_copies_ = false;
  uint64_t eviction_count_ = 0;
  /// Of the latest values on disk.
  Store::Size copied_size_;
  /// At the latest version.
  Gaps gaps_{1024};
  Store::Size size_;

  std::shared_ptr<const Readers> readers_;
  /// To be pruned once the readers have changed, now, and once a snapshot has ended.
  Nodes waiting_;
  Nodes due_;
  std::map<Version, Nodes> held_;
};

}  // namespace weir::state
