#pragma once

#include <set>

#include "rewriter/census.hpp"
#include "rewriter/packs.hpp"

namespace weir::rewriter {

/// Gives back space. It deletes the objects that nothing uses, and moves what is still used out of
/// those that are largely dead, not compressed, or small and many. What it moves goes into packs,
/// partition by partition. Not thread-safe.
class Reclaimer {
 public:
  Reclaimer(const Site& site, Packs& packs) : site_(site), packs_(packs), census_(site) {}

  /// What is to hold of the data written so far.
  struct Goal {
    /// No object has a greater part that is dead.
    double max_dead_part = 1;
    /// No pack has any dead batch.
    bool spares_no_batch = false;
    /// No uncompressed object is left of which this is true, if it is set.
    std::function<bool(journal::FileId)> regroups;
    /// After this no more is begun for the sake of `regroups`.
    Instant regroups_until = Instant::max();
  };
  /// False if the time ran out.
  [[nodiscard]] Result<bool> run(const Goal& goal);

 private:
  /// Why an object is to be emptied, the most pressing first.
  enum class Reason { dead, uncompressed, small, none };
  struct Size {
    /// As extents count them.
    uint64_t bytes = 0;
    /// Known only of a compressed pack.
    uint64_t batch_bytes = 0;
    uint64_t stored_bytes = 0;
  };
  struct Object {
    journal::FileId id;
    Size size;
    Use used;
    Reason reason = Reason::none;
    bool has_been_tried = false;
  };

  [[nodiscard]] Result<std::vector<Object>> list(Status& damage);
  [[nodiscard]] Result<Size> measure(journal::FileId pack) const;
  /// Takes a census, and deletes the objects that it finds unused.
  [[nodiscard]] Status delete_unused(std::vector<Object>& objects);
  /// Gives each object its reason, and sorts them in the order in which they are to be emptied.
  void judge(std::vector<Object>& objects, const Goal& goal) const;
  [[nodiscard]] Status move_out_of(std::span<const Object> objects);

  const Site& site_;
  Packs& packs_;
  Census census_;
  /// Packs never change, so each is measured once.
  std::map<journal::FileId, Size> sizes_;
};

}  // namespace weir::rewriter
