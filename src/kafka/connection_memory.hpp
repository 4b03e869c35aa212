#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "base/memory.hpp"

namespace weir::kafka {

/// The part of the server's budget that holds large requests and unsent responses. Clients decide
/// how long those stay, so they are kept to shares. Thread-safe.
class ConnectionMemory {
 public:
  /// Requests beyond the size that clients send by default have a share of their own, so that a
  /// queue of them cannot hold up the rest.
  enum class Share { ordinary, bulk };
  static constexpr Share share_for(size_t frame_bytes) {
    return frame_bytes > 2 * mib ? Share::bulk : Share::ordinary;
  }

  /// Writes may wait for as long as tier 2 is down, so they leave a part of each share to the rest.
  enum class Purpose { write, other };

  struct Charge {
    Reservation of_share;
    Reservation of_server;
  };

  explicit ConnectionMemory(MemoryBudget& server)
      : server_(server),
        ordinary_(server.capacity_bytes() / 8),
        bulk_(server.capacity_bytes() / 16) {}

  /// Whether a connection that holds `held_bytes` of a share may take more. What it holds is left
  /// out and what it takes may overdraw, so the last to be admitted can always finish its frame:
  /// connections cannot deadlock on half-read frames, and a share is passed by one frame at most.
  [[nodiscard]] bool admits(Share share, size_t held_bytes, Purpose purpose);
  [[nodiscard]] Charge charge(size_t bytes) {
    return {ordinary_.overdraw(bytes), server_.overdraw(bytes)};
  }

  /// Connections that hold memory and make no progress must now give way.
  [[nodiscard]] bool is_short() {
    return !admits(Share::ordinary, 0, Purpose::write) || !admits(Share::bulk, 0, Purpose::write);
  }
  /// These two are of the ordinary share.
  [[nodiscard]] size_t free_bytes() const;
  [[nodiscard]] bool is_far_overdrawn() const {
    return ordinary_.used_bytes() > 2 * ordinary_.capacity_bytes();
  }

  [[nodiscard]] MemoryBudget& server() { return server_; }
  [[nodiscard]] MemoryBudget& budget(Share share) {
    return share == Share::bulk ? bulk_ : ordinary_;
  }

 private:
  MemoryBudget& server_;
  MemoryBudget ordinary_;
  MemoryBudget bulk_;
};

/// Uninitialised memory that requests are received into, or that a large response is built in.
struct Block {
  std::unique_ptr<char[]> bytes;
  size_t size = 0;
  ConnectionMemory::Charge charge;
  ConnectionMemory::Share share = ConnectionMemory::Share::ordinary;
};

/// Recycles blocks, because fresh ones cost a page fault every 4 KiB. One thread takes and drops
/// them all, and the pool must outlive them.
class BlockPool {
 public:
  /// Every connection has a block of this size, which is outside the shares and never refused, so
  /// small requests are served whatever other clients hold.
  static constexpr size_t small_bytes = 16 * kib;

  explicit BlockPool(ConnectionMemory& memory) : memory_(memory) {}

  /// A block of `bytes` or more to replace `held`, or null if the caller must try again later.
  [[nodiscard]] std::shared_ptr<Block> take(
      size_t bytes, ConnectionMemory::Share share = ConnectionMemory::Share::ordinary,
      const Block* held = nullptr,
      ConnectionMemory::Purpose purpose = ConnectionMemory::Purpose::other);
  /// Frees the spare blocks if none was wanted since the last call.
  void trim();

 private:
  static constexpr size_t size_classes = 11;
  static constexpr size_t largest_spare_bytes = small_bytes << (size_classes - 1);

  std::vector<std::unique_ptr<Block>>& spares_of(size_t size);
  void recycle(std::unique_ptr<Block> block);

  ConnectionMemory& memory_;
  std::array<std::vector<std::unique_ptr<Block>>, size_classes> spares_;
  size_t spare_bytes_ = 0;
  bool wanted_ = false;
};

}  // namespace weir::kafka
