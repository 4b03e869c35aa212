#pragma once

#include <absl/container/inlined_vector.h>

#include "base/bytes.hpp"

namespace weir::circuits {

/// A sum of doubles that is never rounded, so that taking a term back leaves no trace of it. It is
/// an expansion, as in Shewchuk's "Adaptive Precision Floating-Point Arithmetic" (1997).
class ExactSum {
 public:
  void add(double term, int64_t weight);
  void add(const ExactSum& other);
  [[nodiscard]] double value() const;

  [[nodiscard]] Bytes encode() const;
  [[nodiscard]] static ExactSum decode(ByteView stored);

 private:
  /// Rising in size, and with no bits in common.
  using Expansion = absl::InlinedVector<double, 3>;
  static void grow(Expansion& expansion, double term);

  Expansion usual_;
  /// Terms so large that their sum might overflow, scaled down.
  Expansion huge_;
  /// The weights of NaN, infinity and minus infinity.
  std::array<int64_t, 3> odd_counts_{};
};

}  // namespace weir::circuits
