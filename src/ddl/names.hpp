#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace weir::ddl {

constexpr size_t max_name_bytes = 63;

/// The most of `text` that fits, in whole characters.
[[nodiscard]] std::string_view clipped(std::string_view text, size_t max_bytes);

/// For the name of something new that queries will name, since they cut no name short.
void check_name_length(std::string_view name);

/// The words and quoted names of SQL or PL/pgSQL, in lower case.
[[nodiscard]] std::set<std::string> words_in(std::string_view text);

/// PostgreSQL's default name, as in `orders_id_key`, or else `orders_id_key1` and so on.
[[nodiscard]] std::string choose_name(std::string_view table, std::span<const std::string> columns,
                                      std::string_view label,
                                      const std::function<bool(const std::string&)>& is_taken);

}  // namespace weir::ddl
