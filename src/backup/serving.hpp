#pragma once

#include "backup/manifest.hpp"
#include "backup/report.hpp"

namespace weir::lake {
class Lake;
}
namespace weir::streams {
class Streams;
}

/// A running server's side of backups and checks. Calls block.
namespace weir::backup {

/// A restore point whose objects are not deleted while this lives. Thread-safe.
class Offer {
 public:
  /// It holds all that was acknowledged before the call.
  [[nodiscard]] static Result<Offer> pin(streams::Streams& streams);

  [[nodiscard]] const Point& point() const { return point_; }
  /// Sets `into` to at most `most` bytes of a raw object or a checkpoint, and yields its size.
  [[nodiscard]] Result<uint64_t> read(const std::string& name, uint64_t position, size_t most,
                                      Bytes& into) const;

 private:
  Offer(tier2::ObjectStore& store, Point point, Pin pin)
      : store_(store), point_(std::move(point)), pin_(std::move(pin)) {}

  tier2::ObjectStore& store_;
  Point point_;
  Pin pin_;
};

/// Brings the journal to tier 2, and checks all that is there.
[[nodiscard]] Result<Report> verify_server(streams::Streams& streams, const lake::Lake& lake,
                                           const Progress& progress);

}  // namespace weir::backup
