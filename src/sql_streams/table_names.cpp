#include "sql_streams/table_names.hpp"

#include <absl/strings/match.h>

#include <algorithm>
#include <ranges>

#include "sql_streams/stream_database.hpp"
#include "sql_streams/table_access.hpp"
#include "streams/listing.hpp"
#include "tables/definitions.hpp"

namespace weir::sql_streams {
namespace {

/// For the younger of two claimants. No stream's name has a dollar sign, so none can take it.
constexpr std::string_view clash_suffix = "$1";

struct Home {
  std::string_view schema;
  std::string_view table;

  friend bool operator==(const Home&, const Home&) = default;
};

Home home_of(std::string_view stream) {
  const size_t dot = stream.find('.');
  const std::string_view prefix = stream.substr(0, dot);
  if (dot == std::string_view::npos || dot == 0 || dot + 1 == stream.size() ||
      absl::EqualsIgnoreCase(prefix, "information_schema") ||
      absl::EqualsIgnoreCase(prefix, "pg_catalog")) {
    return {sql::default_schema, stream};
  }
  return {prefix, stream.substr(dot + 1)};
}

template <typename Items, typename Name>
std::optional<typename Items::value_type> only_match(const Items& items, std::string_view wanted,
                                                     Name name) {
  const auto matches = [&](const auto& item) {
    return absl::EqualsIgnoreCase(std::invoke(name, item), wanted);
  };
  if (std::ranges::count_if(items, matches) != 1) return std::nullopt;
  return *std::ranges::find_if(items, matches);
}

/// The streams that would have this name, oldest first: `x` and `public.x` at most.
std::vector<streams::StreamHandle> claimants(const StreamFinder& find, const std::string& schema,
                                             const std::string& table) {
  std::vector<streams::StreamHandle> found;
  const std::string qualified = schema + "." + table;
  for (const std::string& name : {table, qualified}) {
    if (home_of(name) != Home{schema, table}) continue;
    if (streams::StreamHandle stream = find(name)) found.push_back(stream);
  }
  std::ranges::sort(found, {}, &streams::Stream::id);
  return found;
}

/// The name without a clash's suffix, and which of the claimants it means.
std::pair<std::string, size_t> split_rank(const std::string& table) {
  if (!table.ends_with(clash_suffix)) return {table, 0};
  return {table.substr(0, table.size() - clash_suffix.size()), 1};
}

bool can_be_namespace(const std::string& schema) { return home_of(schema + ".x").schema == schema; }

/// The streams that are their own tables' names, which are in the default schema.
std::generator<NamedStream> walk_unqualified(const streams::Streams& streams, Caller caller,
                                             NameRange range) {
  // Beginning again behind a namespace costs as much as passing this many of its streams.
  constexpr size_t most_passed = 100;
  for (std::optional<std::string> first = range.least; first;) {
    size_t passed = 0;
    for (const streams::StreamHandle& stream :
         streams::walk(streams, caller, {}, *std::exchange(first, std::nullopt))) {
      if (range.ends_before(stream->name)) co_return;
      const Home home = home_of(stream->name);
      if (home.table.size() == stream->name.size()) {
        NamedStream named{stream->name, stream};
        co_yield std::move(named);
      } else if (++passed == most_passed) {
        first = std::string(home.schema) + static_cast<char>('.' + 1);
        break;
      }
    }
  }
}

std::generator<NamedStream> walk_qualified(const streams::Streams& streams, Caller caller,
                                           std::string schema, NameRange range) {
  if (!can_be_namespace(schema)) co_return;
  const std::string prefix = schema + ".";
  for (const streams::StreamHandle& stream :
       streams::walk(streams, caller, prefix, prefix + range.least)) {
    NamedStream named{stream->name.substr(prefix.size()), stream};
    if (range.ends_before(named.table)) co_return;
    if (!named.table.empty()) co_yield std::move(named);
  }
}

/// Merges the two kinds of name that the default schema has, and settles their clashes.
std::generator<NamedStream> walk_default_schema(const streams::Streams& streams, Caller caller,
                                                NameRange range) {
  auto qualified = walk_qualified(streams, caller, sql::default_schema, range);
  auto other = qualified.begin();
  for (NamedStream named : walk_unqualified(streams, caller, range)) {
    for (; other != qualified.end() && (*other).table < named.table; ++other) co_yield *other;
    if (other != qualified.end() && (*other).table == named.table) {
      NamedStream older = *other;
      ++other;
      if (named.stream->id < older.stream->id) std::swap(named, older);
      named.table += clash_suffix;
      co_yield std::move(older);
    }
    co_yield std::move(named);
  }
  for (; other != qualified.end(); ++other) co_yield *other;
}

std::generator<NamedStream> walk_schema(const streams::Streams& streams, Caller caller,
                                        std::string schema, NameRange range) {
  // A name with a clash's suffix may be in the range although its stream's is not.
  const auto unsuffixed = std::ranges::find_if(range.least, [](char letter) {
    return static_cast<unsigned char>(letter) <= static_cast<unsigned char>(clash_suffix.front());
  });
  const NameRange wider{{range.least.begin(), unsuffixed}, range.greatest};
  auto all = schema == sql::default_schema ? walk_default_schema(streams, caller, wider)
                                           : walk_qualified(streams, caller, schema, wider);
  for (NamedStream named : all) {
    if (named.table >= range.least && !range.ends_before(named.table)) co_yield std::move(named);
  }
}

/// `names` and the streams' namespaces.
std::generator<std::string> walk_namespaces(const streams::Streams& streams, Caller caller,
                                            std::set<std::string> names, NameRange range) {
  constexpr size_t page_names = 256;
  for (std::string after = range.least;;) {
    const std::vector<std::string> page =
        streams::list_namespaces(streams, caller, {after, page_names});
    std::ranges::copy_if(page, std::inserter(names, names.end()), can_be_namespace);
    const bool is_last = page.size() < page_names;
    if (!is_last) after = page.back();
    while (!names.empty() && (is_last || *names.begin() <= after)) {
      std::string name = std::move(names.extract(names.begin()).value());
      if (range.ends_before(name)) co_return;
      if (name >= range.least) co_yield std::move(name);
    }
    if (is_last) co_return;
  }
}

}  // namespace

std::string full_name(const std::string& schema, const std::string& table) {
  return schema == sql::default_schema ? table : schema + "." + table;
}

uint32_t oid_of_schema(std::string_view name) { return uint32_t{1} << 29 | crc32c(name) >> 3; }

streams::StreamHandle find_exactly(const StreamFinder& find, const std::string& schema,
                                   const std::string& table) {
  const auto [claimed, rank] = split_rank(table);
  const auto rivals = claimants(find, schema, claimed);
  if (rank < rivals.size()) return rivals[rank];
  return schema == sql::default_schema ? find(table) : nullptr;
}

std::set<std::string> TableNames::schemas() const {
  std::set<std::string> names;
  for (std::string name : walk_schemas()) names.insert(names.end(), std::move(name));
  return names;
}

std::vector<NamedStream> TableNames::tables(const std::string& schema, streams::Page page) const {
  std::vector<NamedStream> listed;
  for (NamedStream named : walk_tables(schema, {std::string(page.after)})) {
    if (listed.size() == page.limit) break;
    if (named.table != page.after) listed.push_back(std::move(named));
  }
  return listed;
}

std::generator<std::string> TableNames::walk_schemas(NameRange range) const {
  std::set<std::string> names = standing_schemas();
  if (has_streams(range.least)) names.insert(range.least);
  return walk_namespaces(streams_, caller_, std::move(names), std::move(range));
}

std::generator<NamedStream> TableNames::walk_tables(std::string schema, NameRange range) const {
  return walk_schema(streams_, caller_, std::move(schema), std::move(range));
}

bool TableNames::has_streams(const std::string& schema) const {
  const std::string prefix = schema + ".";
  return can_be_namespace(schema) && !streams_.list(caller_, prefix, {prefix, 1}).empty();
}

std::set<std::string> TableNames::standing_schemas() const {
  std::set<std::string> names = schemas_with_views();
  names.insert(sql::default_schema);
  for (const auto& schema : streams_.list(caller_, streams::Object::Kind::schema)) {
    names.insert(schema->name);
  }
  if (access_ == nullptr) return names;
  const tables::Definitions& defined = access_->definitions();
  for (const auto& [id, table] : defined.tables) names.insert(table->schema);
  for (const auto& [id, sequence] : defined.sequences) names.insert(sequence->schema);
  for (const auto& [id, routine] : defined.routines) names.insert(routine->schema);
  return names;
}

std::set<std::string> TableNames::schemas_with_views() const {
  std::set<std::string> names;
  for (const auto& view : streams_.list(caller_, streams::Object::Kind::view)) {
    names.emplace(home_of(view->name).schema);
  }
  return names;
}

std::set<std::string> TableNames::schemas_like(const std::string& name) const {
  std::set<std::string> names = standing_schemas();
  std::erase_if(names, [&](const auto& schema) { return !absl::EqualsIgnoreCase(schema, name); });
  for (std::string& schema : streams::beginnings_like(streams_, caller_, name + ".")) {
    schema.pop_back();
    if (has_streams(schema)) names.insert(schema);
  }
  return names;
}

std::vector<NamedStream> TableNames::tables_like(const std::string& schema,
                                                 const std::string& name) const {
  const std::string claimed = split_rank(name).first;
  std::set<std::string> spellings;
  const auto add_spellings = [&](const std::string& prefix) {
    for (const std::string& found : streams::beginnings_like(streams_, caller_, prefix + claimed))
      spellings.insert(found.substr(prefix.size()) + name.substr(claimed.size()));
  };
  add_spellings(schema + ".");
  if (schema == sql::default_schema) add_spellings("");
  std::vector<NamedStream> named;
  for (const std::string& table : spellings) {
    if (streams::StreamHandle stream = listed_as(schema, table)) named.push_back({table, stream});
  }
  return named;
}

streams::StreamHandle TableNames::listed_as(const std::string& schema,
                                            const std::string& name) const {
  const auto [claimed, rank] = split_rank(name);
  const auto rivals = claimants(finder(), schema, claimed);
  return rank < rivals.size() ? rivals[rank] : nullptr;
}

std::optional<std::pair<std::string, NamedStream>> TableNames::place_of(uint32_t short_id) const {
  const streams::StreamHandle stream = streams::find_by_short_id(streams_, caller_, short_id);
  if (!stream) return std::nullopt;
  const Home home = home_of(stream->name);
  std::pair place(std::string(home.schema), NamedStream{std::string(home.table), stream});
  const streams::StreamHandle first = listed_as(place.first, place.second.table);
  if (first && first->id != stream->id) place.second.table += clash_suffix;
  return place;
}

std::optional<std::string> TableNames::find_schema(const std::string& name) const {
  if (name == sql::default_schema || has_streams(name)) return name;
  const std::set<std::string> alike = schemas_like(name);
  return alike.contains(name) ? name : only_match(alike, name, std::identity());
}

std::optional<NamedStream> TableNames::find_table(const std::string& schema,
                                                  const std::string& name) const {
  if (streams::StreamHandle stream = find_exactly(finder(), schema, name)) {
    return NamedStream{name, stream};
  }
  if (streams_.find(caller_, streams::Object::Kind::view, full_name(schema, name)))
    return std::nullopt;
  return only_match(tables_like(schema, name), name, &NamedStream::table);
}

tables::TableHandle TableNames::find_keyed(const std::string& schema,
                                           const std::string& name) const {
  if (access_ == nullptr) return nullptr;
  tables::TableHandle table = access_->definitions().find_table(schema, name);
  if (!table || table->name == name) return table;
  const bool is_taken =
      find_exactly(finder(), schema, name) ||
      streams_.find(caller_, streams::Object::Kind::view, full_name(schema, name));
  return is_taken ? nullptr : table;
}

std::vector<NamedView> TableNames::views(const std::string& schema) const {
  std::vector<NamedView> named;
  for (const streams::ObjectHandle& view : streams_.list(caller_, streams::Object::Kind::view)) {
    const Home home = home_of(view->name);
    if (home.schema == schema) named.push_back({std::string(home.table), view});
  }
  return named;
}

std::optional<NamedView> TableNames::find_view(const std::string& schema,
                                               const std::string& name) const {
  if (auto view = streams_.find(caller_, streams::Object::Kind::view, full_name(schema, name))) {
    return NamedView{name, std::move(view)};
  }
  return only_match(views(schema), name, &NamedView::table);
}

StreamFinder TableNames::finder() const {
  return [this](const std::string& name) { return streams_.find(caller_, name); };
}

}  // namespace weir::sql_streams
