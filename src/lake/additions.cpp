#include "lake/additions.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "schema/column.hpp"

namespace weir::lake {
namespace {

bool only_adds_avro_fields(const schema::Definition& earlier, const schema::Definition& later) {
  const auto parse = [](const schema::Definition& definition) {
    return nlohmann::json::parse(definition.text_as("resolved").value_or(""), nullptr, false);
  };
  const nlohmann::json before = parse(earlier);
  nlohmann::json after = parse(later);
  if (!before.contains("fields") || !after.contains("fields")) return false;
  std::set<nlohmann::json> names;
  for (const nlohmann::json& field : before["fields"]) names.insert(field["name"]);
  nlohmann::json kept = nlohmann::json::array();
  for (const nlohmann::json& field : after["fields"]) {
    // An alias could give a new field the values of an old one.
    if (names.contains(field["name"]) || field.contains("aliases")) kept.push_back(field);
  }
  after["fields"] = std::move(kept);
  return before == after;
}

/// Each new column takes a line of the text, so with no more new lines than that, nothing else has
/// changed, unless it is in another registered file.
bool only_adds_protobuf_fields(const schema::Definition& earlier, const schema::Definition& later) {
  const std::vector<ByteView> before = absl::StrSplit(earlier.text(), '\n');
  const std::vector<ByteView> after = absl::StrSplit(later.text(), '\n');
  size_t matched = 0;
  for (const ByteView line : after) {
    if (line.starts_with("import ") && !line.contains("\"google/") &&
        !line.contains("\"confluent/"))
      return false;
    if (matched < before.size() && line == before[matched]) ++matched;
  }
  return matched == before.size() &&
         after.size() + earlier.columns().size() == before.size() + later.columns().size();
}

/// A record that lacks such a column has an error, and is NULL in all the others too.
bool adds_required_column(const schema::Definition& earlier, const schema::Definition& later) {
  return std::ranges::any_of(later.columns(), [&](const schema::Column& column) {
    return column.is_required && column.fallback.IsNull() &&
           !std::ranges::contains(earlier.columns(), column.key, &schema::Column::key);
  });
}

}  // namespace

bool only_adds_columns(const schema::Definition& earlier, const schema::Definition& later) {
  if (earlier.format() != later.format() || !earlier.is_record() || !later.is_record())
    return false;
  if (adds_required_column(earlier, later) || !later.objections_to(earlier).empty()) return false;
  switch (later.format()) {
    case schema::Format::avro:
      return only_adds_avro_fields(earlier, later);
    case schema::Format::protobuf:
      return only_adds_protobuf_fields(earlier, later);
    case schema::Format::json:
      break;
  }
  return false;
}

}  // namespace weir::lake
