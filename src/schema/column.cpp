#include "schema/column.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

namespace weir::schema {

std::string Namer::name(ByteView key) {
  // SQL has no empty name, and its protocol ends a name at a zero byte.
  const std::string plain =
      key.empty() ? "_empty" : absl::StrReplaceAll(key, {{ByteView("\0", 1), "\\u0000"}});
  std::string name = plain;
  for (int suffix = 1; !taken_.insert(absl::AsciiStrToLower(name)).second; ++suffix) {
    name = plain + "_" + std::to_string(suffix);
  }
  return name;
}

duckdb::LogicalType make_struct_type(duckdb::child_list_t<duckdb::LogicalType> fields,
                                     std::vector<Schema::Spelling>& spellings) {
  Namer namer;
  for (auto& [key, type] : fields) {
    spellings.push_back({key, namer.name(key), type.id() == duckdb::LogicalTypeId::STRUCT});
    key = spellings.back().name;
  }
  return duckdb::LogicalType::STRUCT(std::move(fields));
}

}  // namespace weir::schema
