#pragma once

#include <optional>
#include <vector>

#include "rewriter/site.hpp"

namespace weir::rewriter {

/// Writes *packs*: objects that hold batches and index pages back to back. Not thread-safe.
class Packs {
 public:
  explicit Packs(const Site& site) : site_(site) {}

  /// The objects in tier 2 that hold batches and pages, sorted. No later pack takes the id of one
  /// of them, even once that is deleted, because caches know bytes by their location.
  [[nodiscard]] Result<std::vector<journal::FileId>> list_objects();

  /// Where the bytes will be once `flush` has succeeded.
  [[nodiscard]] Result<journal::Location> add(ByteView bytes);
  /// Stores what has been added. The packs then stay until a census finds them unused.
  [[nodiscard]] Status flush();
  /// Removes what has been added since the last flush, to which nothing may refer.
  void discard();

 private:
  [[nodiscard]] Status begin();
  [[nodiscard]] Status store();
  [[nodiscard]] size_t max_bytes() const;

  const Site& site_;
  /// Of the latest pack. Empty until the objects have been listed.
  std::optional<journal::FileId> id_;
  Bytes bytes_;
  Reservation memory_;
  std::vector<journal::FileId> unflushed_;
};

}  // namespace weir::rewriter
