#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <span>
#include <vector>

#include "base/encoding.hpp"
#include "shard/partition_key.hpp"

namespace weir::shard {

/// A partition's whole state as bytes, which are empty if it is gone.
struct Image {
  PartitionKey key;
  ByteView state;
  /// When it last gained or lost records. Zero if that was before start-up.
  LogicalTime changed;

  void fields(this auto& self, auto& visit) { visit(self.key, self.state, self.changed); }
};

/// Images in order of their keys, packed into pages that never change. So a partition takes little
/// more than its encoded size, and a copy of the table, which shares the pages, is a cheap snapshot
/// for another thread. Not thread-safe. A change ends the life of the views that it gave out.
class ImageTable {
 public:
  /// Stores the images, and erases those with no state. Their keys must be sorted and distinct.
  void update(std::span<const Image> images);

  /// Has no state if there is none.
  [[nodiscard]] Image find(const PartitionKey& key) const;

  /// Calls `visit(const Image&)` for those that changed at `least` or later, in order.
  template <typename Visit>
  void for_each(Visit visit, LogicalTime least = {}) const {
    for (const auto& [last_key, page] : pages_) {
      if (page.changed < least) continue;
      for (Decoder decoder(*page.images); !decoder.at_end();) {
        Image image;
        decoder(image);
        if (image.changed >= least) visit(image);
      }
    }
  }

 private:
  struct Page {
    std::shared_ptr<const Bytes> images;
    /// The latest of theirs.
    LogicalTime changed;
  };

  void add_pages(std::span<const Image> images);

  /// By the last key in each.
  absl::btree_map<PartitionKey, Page> pages_;
};

}  // namespace weir::shard
