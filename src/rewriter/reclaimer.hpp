#pragma once

#include <set>

#include "rewriter/census.hpp"
#include "rewriter/packs.hpp"

namespace weir::rewriter {

/// Gives back disk space: it deletes the objects that nothing uses, and moves what is still used
/// out of those that are largely dead. Not thread-safe.
class Reclaimer {
 public:
  Reclaimer(const Site& site, Packs& packs) : site_(site), packs_(packs), census_(site) {}

  /// Leaves no object, of the data written so far, in which more than this part is dead.
  [[nodiscard]] Status run(double max_dead_part);

 private:
  struct Object {
    journal::FileId id;
    uint64_t bytes = 0;
    uint64_t used_bytes = 0;
    bool has_been_tried = false;
  };
  using Victims = std::set<journal::FileId>;

  [[nodiscard]] Result<std::vector<Object>> list();
  /// Takes a census, and deletes the objects that it finds unused.
  [[nodiscard]] Status delete_unused(std::vector<Object>& objects);
  [[nodiscard]] Status move_out_of(const Victims& victims);

  const Site& site_;
  Packs& packs_;
  Census census_;
  /// Objects never change, so each is measured once.
  std::map<journal::FileId, uint64_t> sizes_;
};

}  // namespace weir::rewriter
