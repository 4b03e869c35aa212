#include "sql_streams/table_names.hpp"

#include <absl/strings/match.h>

#include <algorithm>

#include "sql_streams/stream_database.hpp"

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

}  // namespace

std::string full_name(const std::string& schema, const std::string& table) {
  return schema == sql::default_schema ? table : schema + "." + table;
}

streams::StreamHandle find_exactly(const StreamFinder& find, const std::string& schema,
                                   const std::string& table) {
  const size_t rank = table.ends_with(clash_suffix) ? 1 : 0;
  const auto rivals =
      claimants(find, schema, table.substr(0, table.size() - rank * clash_suffix.size()));
  if (rank < rivals.size()) return rivals[rank];
  return schema == sql::default_schema ? find(table) : nullptr;
}

std::set<std::string> TableNames::schemas() const {
  std::set<std::string> names{sql::default_schema};
  for (const streams::StreamHandle& stream : streams_.list(caller_)) {
    names.emplace(home_of(stream->name).schema);
  }
  for (const auto& schema : streams_.list(caller_, streams::Object::Kind::schema)) {
    names.insert(schema->name);
  }
  for (const auto& view : streams_.list(caller_, streams::Object::Kind::view)) {
    names.emplace(home_of(view->name).schema);
  }
  return names;
}

std::vector<NamedStream> TableNames::tables(const std::string& schema) const {
  std::vector<NamedStream> named;
  const std::string prefix = schema == sql::default_schema ? "" : schema + ".";
  for (streams::StreamHandle& stream : streams_.list(caller_, prefix)) {
    const Home home = home_of(stream->name);
    if (home.schema != schema) continue;
    std::string table(home.table);
    const std::vector<streams::StreamHandle> rivals = claimants(finder(), schema, table);
    if (rivals.size() > 1 && rivals.back()->id == stream->id) table += clash_suffix;
    named.push_back({std::move(table), std::move(stream)});
  }
  return named;
}

std::optional<std::string> TableNames::find_schema(const std::string& name) const {
  const auto lives_there = [&](const streams::StreamHandle& stream) {
    return home_of(stream->name).schema == name;
  };
  if (name == sql::default_schema ||
      std::ranges::any_of(streams_.list(caller_, name + "."), lives_there)) {
    return name;
  }
  const std::set<std::string> all = schemas();
  return all.contains(name) ? name : only_match(all, name, std::identity());
}

std::optional<NamedStream> TableNames::find_table(const std::string& schema,
                                                  const std::string& name) const {
  if (streams::StreamHandle stream = find_exactly(finder(), schema, name)) {
    return NamedStream{name, stream};
  }
  if (streams_.find(caller_, streams::Object::Kind::view, full_name(schema, name)))
    return std::nullopt;
  return only_match(tables(schema), name, &NamedStream::table);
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
