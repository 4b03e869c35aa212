#include "views/concern.hpp"

#include "dialect/lexer.hpp"
#include "sql_streams/table_names.hpp"

namespace weir::views {
namespace {

size_t relays_of(const tables::Definitions& all, const tables::View& view,
                 std::map<tables::ObjectId, size_t>& known) {
  if (const auto found = known.find(view.id); found != known.end()) return found->second;
  size_t count = 0;
  for (const tables::View::Input& input : view.inputs) {
    const auto own = all.views.find(tables::ObjectId(input.relation.value));
    const tables::ViewHandle upstream = input.relation.is_stream
                                            ? all.view_into(StreamId(input.relation.value))
                                        : own != all.views.end() ? own->second
                                                                 : nullptr;
    if (upstream && !view.is_scheduled()) count = std::max(count, relays_of(all, *upstream, known));
  }
  return known[view.id] =
             count + (view.target || !all.triggers_on({false, view.id.value}).empty() ? 1 : 0);
}

}  // namespace

Concern::Concern(const streams::Streams& streams, const Caller& caller,
                 tables::DefinitionsHandle all)
    : definitions(std::move(all)) {
  std::map<tables::ObjectId, size_t> relays;
  // A routine may also read one through a plain view, or by a name that it puts together.
  std::vector<std::string> words{"execute"};
  for (const streams::ObjectHandle& plain : streams.list(caller, streams::Object::Kind::view))
    words.push_back(plain->name);
  for (const auto& [id, view] : definitions->views) {
    relay_count = std::max(relay_count, relays_of(*definitions, *view, relays));
    has_triggers |= view->target ? definitions->is_watched(*view->target)
                                 : !definitions->triggers_on({false, id.value}).empty();
    if (!view->target) {
      names.push_back(sql_streams::full_name(definitions->tables.at(id)->schema,
                                             definitions->tables.at(id)->name));
    } else if (const streams::StreamHandle stream = streams.find(caller, *view->target)) {
      names.push_back(stream->name);
    }
  }
  words.insert(words.end(), names.begin(), names.end());
  for (std::string& word : words) word = sql::to_lower(word.substr(word.find('.') + 1));
  for (const auto& [id, routine] : definitions->routines) {
    sql::Lexer tokens(routine->body);
    for (sql::Token token = tokens.next(); token.kind != sql::Token::Kind::end;
         token = tokens.next())
      is_in_routines |= token.kind <= sql::Token::Kind::quoted_name &&
                        std::ranges::contains(words, sql::to_lower(token.value()));
  }
}

}  // namespace weir::views
