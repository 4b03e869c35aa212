#pragma once

#include "circuits/bag.hpp"

namespace weir::circuits {

/// The first rows of each key: top-N, deduplication and LIMIT. It gives the difference between a
/// key's first rows before and after its changes. Rows that tie are in the order of their bytes. If
/// no row can be taken back, it keeps only those that it gives.
struct Ranking {
  enum class Kind { row_number, rank, dense_rank };

  Layout layout;
  Kind kind = Kind::row_number;
  /// It gives the rows whose numbers are above `skipped` and at most `last`.
  int64_t skipped = 0;
  int64_t last = 0;
  /// As a further column.
  bool gives_number = false;
  bool is_append_only = false;
  std::optional<Expiry> expiry;
};

[[nodiscard]] Factory make_ranking(Ranking ranking);

/// The same for just the first row by `row_number`, where no row can be taken back. It finds that
/// by its key, which costs far less than a walk once the state has spilled.
[[nodiscard]] Factory make_first_row(Ranking ranking);

}  // namespace weir::circuits
