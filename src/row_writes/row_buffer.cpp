#include "row_writes/row_buffer.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::row_writes {

void RowBuffer::refuse_size() {
  sql::raise(
      sql::Failure{sql::Condition::out_of_memory,
                   "the rows that one statement writes can take an eighth of the memory at most",
                   "Write them with several statements, or raise --memory."});
}

}  // namespace weir::row_writes
