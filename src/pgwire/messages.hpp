#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "dialect/failure.hpp"
#include "dialect/settings.hpp"
#include "pgwire/output.hpp"
#include "pgwire/types.hpp"

/// The server's messages that have more than a field or two.
namespace weir::pgwire {

/// `severity` is ERROR, or FATAL if the connection ends.
void write_error(Output& output, std::string_view severity, const sql::Failure& failure);
void write_notice(Output& output, const sql::Failure& notice);

/// Reports each setting that clients follow, if it differs from what they were last told.
void write_settings(Output& output, const sql::Settings& settings,
                    const std::optional<sql::Settings>& told);

void write_row_description(Output& output, std::span<const sql::Column> columns,
                           std::span<const Format> formats);

/// A client lists no formats for all text, one for all values, or one for each.
[[nodiscard]] inline Format format_at(std::span<const Format> formats, size_t index) {
  return formats.empty() ? Format::text : formats[formats.size() == 1 ? 0 : index];
}

}  // namespace weir::pgwire
