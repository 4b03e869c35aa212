#include "tables/definitions.hpp"

#include <algorithm>
#include <ranges>
#include <span>

#include "dialect/lexer.hpp"

namespace weir::tables {
namespace {

/// Objects by a number that they have or hash to, sorted.
using Postings = std::vector<std::pair<uint64_t, ObjectId>>;

/// FNV-1a, over bytes that have lost the bit which tells a letter's cases apart.
uint64_t caseless_hash(std::string_view schema, std::string_view name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const std::string_view part : {schema, name}) {
    for (const char letter : part)
      hash = (hash ^ static_cast<uint8_t>(letter | 0x20)) * 0x100000001b3;
  }
  return hash;
}

uint64_t number_of(RelationId relation) {
  return relation.value * 2 + (relation.is_stream ? 1 : 0);
}

auto posted(const Postings& postings, uint64_t number) {
  return std::ranges::equal_range(postings, number, {}, &Postings::value_type::first);
}

template <typename Handle>
std::vector<Handle> posted_objects(const std::map<ObjectId, Handle>& objects,
                                   const Postings& postings, uint64_t number) {
  std::vector<Handle> found;
  for (const auto& posting : posted(postings, number)) found.push_back(objects.at(posting.second));
  return found;
}

/// Those with just this name, or else those of the only name that differs in case alone.
template <typename Handle>
std::vector<Handle> best_named(const std::map<ObjectId, Handle>& objects, const Postings& postings,
                               std::string_view schema, std::string_view name) {
  std::vector<Handle> found = posted_objects(objects, postings, caseless_hash(schema, name));
  const auto is_exact = [&](const Handle& one) {
    return one->schema == schema && one->name == name;
  };
  const bool has_exact = std::ranges::any_of(found, is_exact);
  std::erase_if(found, [&](const Handle& one) {
    return has_exact ? !is_exact(one)
                     : !sql::equal_ignoring_case(one->schema, schema) ||
                           !sql::equal_ignoring_case(one->name, name);
  });
  const bool is_ambiguous = std::ranges::any_of(found, [&](const Handle& one) {
    return one->schema != found.front()->schema || one->name != found.front()->name;
  });
  if (is_ambiguous) found.clear();
  return found;
}

template <typename Handle>
Handle first_or_null(std::vector<Handle> found) {
  return found.empty() ? nullptr : std::move(found.front());
}

}  // namespace

struct Definitions::Directory::Entries {
  explicit Entries(const Definitions& all) {
    for (const auto& [id, table] : all.tables) {
      tables.emplace_back(caseless_hash(table->schema, table->name), id);
      for (const Index& index : table->indexes)
        indexes.emplace_back(caseless_hash(table->schema, index.name), id);
      for (const ForeignKey& key : table->foreign_keys) children.emplace_back(key.parent.value, id);
      if (table->window) windows.emplace_back(table->window->stream.value, id);
    }
    for (const auto& [id, sequence] : all.sequences)
      sequences.emplace_back(caseless_hash(sequence->schema, sequence->name), id);
    for (const auto& [id, routine] : all.routines)
      routines.emplace_back(caseless_hash(routine->schema, routine->name), id);
    for (const auto& [id, trigger] : all.triggers) {
      trigger_names.emplace_back(caseless_hash({}, trigger->name), id);
      if (trigger->source) triggers.emplace_back(number_of(*trigger->source), id);
    }
    for (const auto& [id, view] : all.views) {
      for (const View::Input& input : view->inputs)
        readers.emplace_back(number_of(input.relation), id);
      if (view->target) targets.emplace_back(view->target->value, id);
    }
    for (Postings* postings : {&readers, &targets, &tables, &indexes, &children, &windows,
                               &sequences, &routines, &trigger_names, &triggers}) {
      std::ranges::sort(*postings);
      postings->erase(std::ranges::unique(*postings).begin(), postings->end());
    }
  }

  Postings tables;
  Postings indexes;
  Postings children;
  Postings windows;
  Postings sequences;
  Postings routines;
  Postings trigger_names;
  Postings triggers;
  Postings readers;
  Postings targets;
};

auto Definitions::Directory::operator=(const Directory& other) -> Directory& {
  if (this != &other) delete entries_.exchange(nullptr);
  return *this;
}

Definitions::Directory::~Directory() { delete entries_.load(); }

auto Definitions::Directory::of(const Definitions& definitions) const -> const Entries& {
  const Entries* known = entries_.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<const Entries>(definitions);
  return entries_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

TableHandle Definitions::find_table(std::string_view schema, std::string_view name) const {
  return first_or_null(best_named(tables, directory.of(*this).tables, schema, name));
}

SequenceHandle Definitions::find_sequence(std::string_view schema, std::string_view name) const {
  return first_or_null(best_named(sequences, directory.of(*this).sequences, schema, name));
}

std::vector<RoutineHandle> Definitions::find_routines(std::string_view schema,
                                                      std::string_view name) const {
  return best_named(routines, directory.of(*this).routines, schema, name);
}

std::vector<TriggerHandle> Definitions::triggers_on(RelationId source) const {
  auto found = posted_objects(triggers, directory.of(*this).triggers, number_of(source));
  std::ranges::stable_sort(found, {}, &Trigger::name);
  return found;
}

std::vector<TableHandle> Definitions::windows_on(StreamId stream) const {
  return posted_objects(tables, directory.of(*this).windows, stream.value);
}

bool Definitions::is_watched(StreamId stream) const {
  const Directory::Entries& entries = directory.of(*this);
  return !posted(entries.windows, stream.value).empty() ||
         !posted(entries.triggers, number_of({true, stream.value})).empty();
}

std::vector<ViewHandle> Definitions::views_on(RelationId input) const {
  return posted_objects(views, directory.of(*this).readers, number_of(input));
}

ViewHandle Definitions::view_into(StreamId stream) const {
  return first_or_null(posted_objects(views, directory.of(*this).targets, stream.value));
}

TableHandle Definitions::find_index(std::string_view schema, std::string_view name) const {
  auto found = posted_objects(tables, directory.of(*this).indexes, caseless_hash(schema, name));
  std::erase_if(found, [&](const TableHandle& table) {
    return table->schema != schema || !std::ranges::contains(table->indexes, name, &Index::name);
  });
  return first_or_null(std::move(found));
}

std::vector<TableHandle> Definitions::children_of(ObjectId parent) const {
  return posted_objects(tables, directory.of(*this).children, parent.value);
}

std::vector<TriggerHandle> Definitions::triggers_named(std::string_view name) const {
  auto found = posted_objects(triggers, directory.of(*this).trigger_names, caseless_hash({}, name));
  std::erase_if(found, [&](const TriggerHandle& trigger) { return trigger->name != name; });
  return found;
}

auto View::Input::find(std::string_view column) const -> const Column* {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

auto View::input(RelationId relation) const -> const Input* {
  const auto found = std::ranges::find(inputs, relation, &Input::relation);
  return found == inputs.end() ? nullptr : &*found;
}

bool View::Input::is_served_by(const Table& table) const {
  const auto has = [&](const Column& column) {
    const auto found = std::ranges::find(table.columns, column.name, &rows::Field::name);
    return !column.is_used ||
           (found != table.columns.end() && found->type.logical == column.type.logical);
  };
  const auto name_of = [&](const Index::Part& part) {
    return table.columns[part.column.value()].name;
  };
  return table.schema == schema && table.name == name && std::ranges::all_of(columns, has) &&
         (key.empty() || std::ranges::equal(key, table.indexes.front().parts, {}, {}, name_of));
}

}  // namespace weir::tables
