#pragma once

#include <string>

namespace weir::sql {

/// DuckDB reserves words that PostgreSQL takes as names, such as `at`. This puts them in quotes if
/// the parser then gets further. A quote takes the place of a space where there is one, and
/// otherwise moves what follows by a character.
void quote_reserved_words(std::string& text);

/// DuckDB refuses `EXISTS (SELECT FROM t)`, and takes `EXISTS (FROM t)`.
void blank_empty_selects(std::string& text);

}  // namespace weir::sql
