#pragma once

#include <mutex>
#include <semaphore>

#include "lake_builder/breadth.hpp"
#include "lake_builder/builder.hpp"

namespace duckdb {
class DuckDB;
}

namespace weir::lake_builder {

class SpareMemory;

/// What all building shares, and the limits on it. Thread-safe.
class Workshop {
 public:
  Workshop(streams::Streams& all_streams, const registry::Service& schemas,
           sql::StreamDatabase& stream_database, lake::Lake& files);
  ~Workshop();

  /// Starts at the first call. It has no threads of its own. Throws as DuckDB does.
  [[nodiscard]] duckdb::DuckDB& duckdb();
  /// Waits until one more task may run, and counts its memory while the pin lives.
  [[nodiscard]] Result<Pin> admit(const Cancelled& is_cancelled);
  /// The same for what a task's columns take. Fails as `limit_exceeded` if they can never fit.
  [[nodiscard]] Result<Pin> admit_columns(const Breadth& breadth, const Cancelled& is_cancelled);
  /// Whether full chunks of these columns are too large. One such task runs at a time.
  [[nodiscard]] bool is_broad(const Breadth& breadth) const {
    return breadth.vector_bytes() > row_group_bytes;
  }

  /// For the task that `admit_columns` has let in as broad. The allocator keeps what a thread frees
  /// for that thread, so a new one for each task would add up.
  [[nodiscard]] Executor& broad_thread();

  streams::Streams& streams;
  const registry::Service& registry;
  sql::StreamDatabase& database;
  lake::Lake& lake;
  /// A file is written in memory, so that building needs no local disk.
  const size_t file_bytes;
  /// Of a row group's values before they are encoded.
  const size_t row_group_bytes;
  /// How many tasks run at once.
  const size_t width;

 private:
  [[nodiscard]] size_t task_bytes() const { return file_bytes + 2 * row_group_bytes; }

  std::counting_semaphore<> free_places_;
  std::binary_semaphore broad_place_{1};
  std::unique_ptr<Executor> broad_thread_;
  std::once_flag started_;
  std::unique_ptr<duckdb::DuckDB> duckdb_;
  /// DuckDB owns it.
  std::atomic<SpareMemory*> spare_ = nullptr;
};

[[nodiscard]] inline std::unexpected<Error> given_up() {
  return fail(ErrorCode::unavailable, "building Parquet was cancelled");
}

/// How often a wait asks whether to give up.
constexpr std::chrono::milliseconds patience(10);

/// Gives the calling thread the priority of a query, which is below that of ingest.
void lower_priority();

}  // namespace weir::lake_builder
