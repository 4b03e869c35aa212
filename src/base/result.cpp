#include "base/result.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "base/log.hpp"

namespace weir::detail {

std::unexpected<Error> fail(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  return std::unexpected(Error{code, fmt::vformat(format, arguments)});
}

void assertion_failed(const char* condition, std::source_location where) {
  log::error("assertion failed",
             {{"condition", condition}, {"file", where.file_name()}, {"line", where.line()}});
  std::abort();
}

}  // namespace weir::detail
