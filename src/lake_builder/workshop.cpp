#include "lake_builder/workshop.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <duckdb/main/config.hpp>
#include <duckdb/main/database.hpp>
#include <thread>

#include "lake_builder/spare_memory.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::lake_builder {

Workshop::Workshop(streams::Streams& all_streams, const registry::Service& schemas,
                   sql::StreamDatabase& stream_database, lake::Lake& files)
    : streams(all_streams),
      registry(schemas),
      database(stream_database),
      lake(files),
      file_bytes(std::min(streams.memory().capacity_bytes() / 32, 128 * mib)),
      row_group_bytes(std::min(streams.memory().capacity_bytes() / 64, 32 * mib)),
      width(std::clamp<size_t>(streams.memory().capacity_bytes() / 8 / task_bytes(), 2,
                               std::max(2U, std::thread::hardware_concurrency()))),
      free_places_(static_cast<ptrdiff_t>(width)) {}

Workshop::~Workshop() {
  if (broad_thread_) broad_thread_->stop();
}

duckdb::DuckDB& Workshop::duckdb() {
  std::call_once(started_, [this] {
    duckdb::DBConfig config;
    config.options.maximum_threads = 1;
    config.options.use_temporary_directory = false;
    config.options.load_extensions = false;
    config.SetOptionByName("enable_external_access", false);
    config.SetOptionByName("disable_database_invalidation", true);
    auto spare = duckdb::make_uniq<SpareMemory>(2 * width * row_group_bytes);
    SpareMemory* const kept = spare.get();
    config.allocator = SpareMemory::allocator_of(std::move(spare));
    duckdb_ = std::make_unique<duckdb::DuckDB>(nullptr, &config);
    // Each statement here names its own tenant.
    database.attach(*duckdb_->instance, TenantId());
    spare_ = kept;
  });
  return *duckdb_;
}

Result<Pin> Workshop::admit(const Cancelled& is_cancelled) {
  while (!free_places_.try_acquire_for(patience)) {
    if (is_cancelled()) return given_up();
  }
  // The tasks' share is their own, so requests that have borrowed it are the ones to wait.
  return Pin(new Reservation(streams.memory().overdraw(task_bytes())), [this](Reservation* memory) {
    if (SpareMemory* const spare = spare_) spare->clear();
    delete memory;
    free_places_.release();
  });
}

Result<Pin> Workshop::admit_columns(const Breadth& breadth, const Cancelled& is_cancelled) {
  MemoryBudget& budget = streams.memory();
  const size_t bytes = breadth.writing_bytes();
  if (bytes > budget.query_bytes()) {
    return fail(ErrorCode::limit_exceeded,
                "its {} columns and nested fields take {} MiB to write, which is over three "
                "eighths of the memory; raise --memory",
                breadth.leaves(), bytes / mib);
  }
  const bool is_alone = is_broad(breadth);
  while (is_alone && !broad_place_.try_acquire_for(patience)) {
    if (is_cancelled()) return given_up();
  }
  return Pin(new Reservation(budget.overdraw(bytes)), [this, is_alone](Reservation* memory) {
    delete memory;
    if (is_alone) broad_place_.release();
  });
}

Executor& Workshop::broad_thread() {
  if (!broad_thread_) {
    broad_thread_ = streams.runtime().make_executor("weir-broad", 1);
    broad_thread_->post(lower_priority);
  }
  return *broad_thread_;
}

void lower_priority() {
  constexpr int niceness = 10;
  // On Linux this is of the thread alone. It fails only if the thread is lower already.
  setpriority(PRIO_PROCESS, 0, niceness);
}

}  // namespace weir::lake_builder
