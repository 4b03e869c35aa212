#pragma once

#include <optional>
#include <vector>

#include "rewriter/site.hpp"
#include "shard/pack.hpp"

namespace weir::rewriter {

/// Writes *packs*: objects that hold batches and index pages, compressed. Not thread-safe.
class Packs {
 public:
  explicit Packs(const Site& site) : site_(site) {}

  /// The objects in tier 2 that hold batches and pages, with their sizes as stored.
  [[nodiscard]] Result<std::map<journal::FileId, uint64_t>> list_objects();

  /// These say where the bytes will be once `flush` has succeeded.
  [[nodiscard]] Result<journal::Location> add_batch(ByteView bytes);
  [[nodiscard]] Result<journal::Location> add_page(ByteView bytes);
  /// Stores what has been added. The packs then stay until a census finds them unused.
  [[nodiscard]] Status flush();
  /// Removes what has been added since the last flush, to which nothing may refer.
  void discard();

  /// The pack from which the next start would count on. Caches and backups know bytes by their
  /// object's name, so it must stay until it has a successor.
  [[nodiscard]] bool is_newest(journal::FileId object) const { return object == newest_; }
  /// Stores an empty successor.
  [[nodiscard]] Status mark_number();

  /// A pack is ended at this size as stored, or at a journal file's size before compression.
  [[nodiscard]] size_t max_bytes() const;

 private:
  [[nodiscard]] Status make_room();
  [[nodiscard]] Status store();

  const Site& site_;
  /// Of the latest pack that has been begun. Empty until the objects have been listed.
  std::optional<journal::FileId> id_;
  std::optional<journal::FileId> newest_;
  std::optional<shard::PackWriter> open_;
  Reservation memory_;
  std::vector<journal::FileId> unflushed_;
};

}  // namespace weir::rewriter
