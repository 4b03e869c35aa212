#pragma once

#include <memory>

namespace weir::cli {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};

/// Owns an object of a C library.
template <typename Object, auto Destroy>
using Owned = std::unique_ptr<Object, Destroyer<Destroy>>;

}  // namespace weir::cli
