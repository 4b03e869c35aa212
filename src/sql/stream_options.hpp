#pragma once

#include "catalog/config.hpp"
#include "schema/definition.hpp"
#include "sql/stream_actions.hpp"

namespace weir::sql {

/// What the options of CREATE STREAM or ALTER STREAM ask for.
struct StreamOptions {
  /// These are fixed once the stream exists.
  struct Encoding {
    schema::Format format = schema::Format::json;
    bool is_plain = true;
    /// As written.
    std::vector<std::string> key_columns;
    /// Text if empty.
    std::optional<schema::Format> key_format;
    std::string timestamp_unit = "ms";
  };

  Encoding encoding;
  /// The name of an option that has set any of `encoding`, other than to plain JSON.
  std::string encoding_option;
  std::optional<int32_t> partitions;
  catalog::Reconfiguration change;
  /// The stream's config once `change` has been made.
  catalog::StreamConfig config;
};

/// Whether the option sets a member of `Encoding`.
[[nodiscard]] bool is_encoding_option(std::string_view name);

/// `from` is the stream's present config.
[[nodiscard]] Outcome<StreamOptions> interpret_options(std::span<const StreamOption> options,
                                                       const catalog::StreamConfig& from,
                                                       Runner& runner);

/// In milliseconds, or nothing for no limit.
[[nodiscard]] Outcome<std::optional<std::string>> read_period(const StreamOption& option,
                                                              Runner& runner);
[[nodiscard]] Outcome<bool> read_flag(const StreamOption& option);

}  // namespace weir::sql
