#pragma once

#include <span>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/record_reader.hpp"

namespace weir::cli {

/// What a record has besides its value.
struct Stamp {
  std::optional<std::string> key;
  std::optional<int64_t> timestamp_ms;
};

/// As the flags ask. A failure's message goes after the record's place.
[[nodiscard]] Result<Stamp> stamp_of(ByteView value, const ProduceOptions& options);

struct RecordVisitor {
  std::function<Status(const Input&, const InputRecord&, const Stamp&)> visit;
  /// As for `Input`.
  std::function<Status()> on_pause;
  ProgressBar* bar = nullptr;
};

/// Reads sources of lines or JSON values.
[[nodiscard]] Status for_each_record(std::span<const files::Source> sources,
                                     const ProduceOptions& options, size_t max_record_bytes,
                                     const RecordVisitor& visitor);

}  // namespace weir::cli
