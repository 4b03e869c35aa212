#pragma once

#include "files/json.hpp"

namespace weir::cli {

using files::is_json;
using files::is_utf8;
using files::json_member;
using files::json_string;
using files::on_one_line;

}  // namespace weir::cli
