#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dialect/settings.hpp"
#include "sql/write_statement.hpp"
#include "sql_streams/stream_target.hpp"

namespace weir::sql {

class Workspace;

/// A stream with the columns that it had when a session looked it up.
struct Target : StreamTarget {
  /// What the look-up depended on.
  Settings settings;
  uint64_t epoch = 0;
  /// Whether no other stream can come to answer to the name first.
  bool has_exact_name = false;

  /// Whether looking it up again would give the same.
  [[nodiscard]] bool is_current(const Workspace& workspace) const;
};

[[nodiscard]] Outcome<std::shared_ptr<const Target>> find_target(Workspace& workspace,
                                                                 const Destination& destination);

using rows::Misfit;

[[nodiscard]] Misfit to_misfit(const ingest::Refusal& refusal);

/// Which of a stream's columns a statement gives, and which are left to their DEFAULT.
class WritePlan {
 public:
  /// Without `names`, the statement gives the first `width` columns, or else all of them.
  [[nodiscard]] static Outcome<WritePlan> make(std::shared_ptr<const Target> target,
                                               std::span<const StreamName::Part> names,
                                               std::optional<size_t> width);

  [[nodiscard]] const std::shared_ptr<const Target>& target() const { return target_; }
  [[nodiscard]] std::span<const TargetColumn> given() const {
    return std::span(columns_).first(given_count_);
  }
  /// Of the given columns, and then of those that `add_defaults` adds.
  [[nodiscard]] std::span<const ingest::Input> inputs() const { return inputs_; }
  [[nodiscard]] std::span<const TargetColumn> columns() const { return columns_; }

  /// Readies the DEFAULT of each column for `epoch`. Failures are raised.
  void bind_defaults(duckdb::ClientContext& context, uint64_t epoch) const;
  /// Completes a chunk of the given columns. Thread-safe.
  [[nodiscard]] std::expected<void, Misfit> add_defaults(duckdb::ClientContext& context,
                                                         duckdb::DataChunk& chunk) const;

 private:
  std::shared_ptr<const Target> target_;
  std::vector<TargetColumn> columns_;
  size_t given_count_ = 0;
  std::vector<ingest::Input> inputs_;
};

}  // namespace weir::sql
