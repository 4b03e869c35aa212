#include "row_plans/memory.hpp"

#include <algorithm>

#include "dialect/duckdb_errors.hpp"

namespace weir::row_plans {

void Allowance::grow(size_t wanted_bytes) {
  const size_t step_bytes =
      std::max({wanted_bytes - granted_bytes_, granted_bytes_ / 8, unreserved_bytes});
  std::optional<Reservation> more;
  if (wanted_bytes <= budget_.query_bytes()) more = budget_.try_reserve(step_bytes);
  if (!more) {
    sql::raise(sql::Failure{
        sql::Condition::out_of_memory,
        "out of memory: a statement holds too many rows to sort, group, join or loop over",
        "Add an index, read fewer rows, or raise the server's --memory."});
  }
  reservations_.push_back(*std::move(more));
  granted_bytes_ += step_bytes;
}

void Allowance::shrink() {
  while (!reservations_.empty() && used_bytes_ + reservations_.back().bytes() <= granted_bytes_) {
    granted_bytes_ -= reservations_.back().bytes();
    reservations_.pop_back();
  }
}

}  // namespace weir::row_plans
