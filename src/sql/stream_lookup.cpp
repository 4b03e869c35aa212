#include "sql/stream_lookup.hpp"

#include <fmt/format.h>

#include "dialect/lexer.hpp"
#include "sql_streams/table_names.hpp"
#include "streams/listing.hpp"
#include "tables/definitions.hpp"

namespace weir::sql {
namespace {

std::vector<std::string> spellings_of(const StreamName::Part& part, bool is_exact = false) {
  if (part.is_quoted || is_exact) return {part.text};
  return {part.text, to_lower(part.text)};
}

}  // namespace

std::string spelled(const StreamName& name) {
  return fmt::format("{:.249}{}{:.249}", name.schema ? name.schema->text : "",
                     name.schema ? "." : "", name.table.text);
}

StreamLookup::StreamLookup(const ActionContext& context)
    : context_(context), streams_(context.engine.streams()) {}

StreamLookup::Target StreamLookup::resolve(const StreamName& name, bool is_exact) const {
  if (name.is_topic) return of_topic(name.table.text);
  // A dropped stream keeps its claim to a name, which must not pass to another meanwhile.
  const sql_streams::StreamFinder live_or_dropped = [&](const std::string& topic) {
    const Target target = of_topic(topic);
    return target.live ? target.live : target.dropped;
  };
  for (const auto& [schema, table] : readings(name, is_exact)) {
    if (const auto stream = sql_streams::find_exactly(live_or_dropped, schema, table)) {
      return of_topic(stream->name);
    }
  }
  return {};
}

streams::ObjectHandle StreamLookup::find_view(const StreamName& name) const {
  const auto find = [&](const std::string& full) {
    return streams_.find(context_.caller, streams::Object::Kind::view, full);
  };
  if (name.is_topic) return find(name.table.text);
  for (const auto& [schema, table] : readings(name, false)) {
    if (auto view = find(sql_streams::full_name(schema, table))) return view;
  }
  return nullptr;
}

bool StreamLookup::names_table(const StreamName& name) const {
  const tables::DefinitionsHandle definitions = context_.tables.definitions();
  return std::ranges::any_of(readings(name, true), [&](const auto& reading) {
    return definitions->find_table(reading.first, reading.second) != nullptr;
  });
}

std::optional<std::string> StreamLookup::find_schema(const StreamName::Part& name) const {
  std::atomic<bool> uses_tables = false;
  const auto access = context_.tables.access(true, uses_tables);
  const sql_streams::TableNames names(streams_, context_.caller, access.get());
  for (const std::string& spelling : spellings_of(name)) {
    if (names.find_schema(spelling) == spelling) return spelling;
  }
  return std::nullopt;
}

Outcome<StreamName> StreamLookup::place(const StreamName& name) const {
  StreamName placed = name;
  if (name.is_topic) return placed;
  if (name.schema) {
    const std::string schema = find_schema(*name.schema).value_or(name.schema->text);
    if (schema.contains('.') || equal_ignoring_case(schema, "pg_catalog") ||
        equal_ignoring_case(schema, "information_schema")) {
      return refuse(Condition::invalid_schema_name, R"(nothing can be created in schema "{:.249}")",
                    schema);
    }
    placed.schema = {schema, true};
    return placed;
  }
  for (const std::string& schema : context_.settings.search_path()) {
    if (!find_schema({schema, true})) continue;
    placed.schema = {schema, true};
    return placed;
  }
  return refuse(Condition::invalid_schema_name, "no schema has been selected to create in");
}

std::string StreamLookup::catalog_name(const StreamName& name) {
  return name.is_topic ? name.table.text
                       : sql_streams::full_name(name.schema->text, name.table.text);
}

std::unexpected<Failure> StreamLookup::missing(const StreamName& name, const Target& target) {
  return std::unexpected(Failure{
      .condition = Condition::undefined_table,
      .message = fmt::format(R"(stream "{}" {})", spelled(name),
                             target.dropped ? "has been dropped" : "does not exist"),
      .hint = target.dropped ? "UNDROP STREAM restores it, and PURGE STREAM ends it."
                             : "weir_streams lists the streams. Write the name in their case."});
}

std::vector<std::pair<std::string, std::string>> StreamLookup::readings(const StreamName& name,
                                                                        bool is_exact) const {
  std::vector<std::pair<std::string, std::string>> found;
  for (const std::string& schema :
       name.schema ? spellings_of(*name.schema, is_exact) : context_.settings.search_path()) {
    for (const std::string& table : spellings_of(name.table, is_exact))
      found.emplace_back(schema, table);
  }
  return found;
}

StreamLookup::Target StreamLookup::of_topic(const std::string& topic) const {
  return {streams_.find(context_.caller, topic),
          streams::find_dropped(streams_, context_.caller, topic)};
}

}  // namespace weir::sql
