#pragma once

#include "lake_builder/plan.hpp"
#include "lake_builder/workshop.hpp"
#include "sql_streams/table_shape.hpp"

namespace weir::lake_builder {

/// The stream that tasks build from, at one cut.
struct Material {
  sql_streams::Source source;
  sql_streams::TableShape shape;
  lake::Present present;
  std::vector<lake::SystemField> system_fields;
  Breadth breadth;
};

/// Builds and stores the task's files, on the calling thread. Blocks.
[[nodiscard]] Result<std::vector<lake::FileHandle>> run_task(Workshop& workshop,
                                                             const Material& material,
                                                             const Task& task);

}  // namespace weir::lake_builder
