#include "json_schema/compatibility.hpp"

#include <fmt/format.h>

#include "json_schema/annotations.hpp"
#include "json_schema/field.hpp"
#include "json_schema/keywords.hpp"
#include "json_schema/narrowing.hpp"

namespace weir::json_schema {
namespace {

constexpr size_t max_objections = 10;
constexpr size_t max_path_bytes = 400;
/// About a second's work. A pair that is remembered takes memory too, so it counts for more.
constexpr size_t max_comparison_steps = 10'000'000;
constexpr size_t steps_per_pair = 20;

struct Objection {
  std::string path;
  std::string reason;
};

struct Objections : std::vector<Objection> {
  void add(const Objections& more, const std::string& step = {}) {
    for (const Objection& objection : more) {
      if (size() == max_objections) return;
      const bool is_long = objection.path.size() > max_path_bytes;
      push_back({step + (is_long ? excerpt(objection.path) : objection.path), objection.reason});
    }
  }
  static Objections of(std::string reason) { return {{{"", std::move(reason)}}}; }
};

std::string step_to(ByteView key) { return "." + excerpt(key); }

/// Whether it says no more of a value than its type, itself.
bool only_combines(const Node& schema) {
  constexpr ByteView neutral[] = {"allOf", "anyOf",         "default", "definitions", "description",
                                  "id",    "connect.index", "oneOf",   "title",       "type"};
  return std::ranges::all_of(schema.items, [&](const Node& keyword) {
    return keyword.key.starts_with('$') || std::ranges::contains(neutral, keyword.key);
  });
}

/// A reader's schema is a set of demands: its own keywords, each of its unions, and those of what
/// it refers to. The writer meets a demand if its own keywords do, or any of its conjuncts does, or
/// every branch of one of its unions does.
class Comparison {
 public:
  std::vector<std::string> run(const Node& reader, const Node& writer) {
    // A pair that recurs is assumed to be compatible. If it turns out not to be, what was concluded
    // meanwhile may be wrong, so the successes are forgotten and worked out again.
    Objections found;
    do {
      was_misled_ = false;
      absl::erase_if(known_, [](const auto& entry) { return entry.second.objections.empty(); });
      found = compare(reader, writer, all_types);
    } while (was_misled_ && found.empty() && !is_spent());
    if (is_spent()) return {"the schemas are too complex to compare"};
    std::vector<std::string> messages;
    for (const auto& [path, reason] : found) {
      const std::string name = quote(ByteView(path).substr(path.starts_with('.') ? 1 : 0));
      const std::string message =
          fmt::format("{} {}", path.empty() ? "the value" : "field " + name, reason);
      if (!std::ranges::contains(messages, message)) messages.push_back(message);
    }
    return messages;
  }

 private:
  enum class Demand : uint8_t { all, own, branches };
  struct Outcome {
    Objections objections;
    bool is_open = true;
    bool was_assumed = false;
  };

  [[nodiscard]] bool is_spent() const { return steps_ > max_comparison_steps; }

  Objections compare(const Node& reader, const Node& writer, Types types = all_types) {
    return meet(Demand::all, reader, writer, types);
  }

  /// `reader` is the array of branches if the demand is for those.
  Objections meet(Demand demand, const Node& reader, const Node& writer, Types types) {
    types &= types_.of(writer);
    if (depth_ > 2 * max_schema_depth) steps_ = max_comparison_steps;
    if (++steps_ > max_comparison_steps || types == 0 || &reader == &writer) return {};
    const std::tuple key(demand, &reader, &writer, types);
    if (const auto [entry, is_new] = known_.try_emplace(key); !is_new) {
      entry->second.was_assumed |= entry->second.is_open;
      return entry->second.objections;
    }
    steps_ += steps_per_pair;
    ++depth_;
    Objections found = demand == Demand::all ? meet_all(reader, writer, types)
                                             : meet_one(demand, reader, writer, types);
    --depth_;
    steps_ += steps_per_pair * found.size();
    Outcome& outcome = known_[key];
    was_misled_ |= outcome.was_assumed && !found.empty();
    outcome = {.objections = found, .is_open = false};
    return found;
  }

  Objections meet_all(const Node& reader, const Node& writer, Types types) {
    Objections found;
    if (!only_combines(reader) || (types & ~own_types(reader)) != 0) {
      found = meet(Demand::own, reader, writer, types);
    }
    for (const Node* conjunct : conjuncts_of(reader)) found.add(compare(*conjunct, writer, types));
    for (const ByteView keyword : {"anyOf", "oneOf"}) {
      if (const Node* const branches = reader.find(keyword)) {
        found.add(meet(Demand::branches, *branches, writer, types));
      }
    }
    return found;
  }

  Objections meet_one(Demand demand, const Node& reader, const Node& writer, Types types) {
    if (demand == Demand::branches && reader.key == "oneOf" && writer.find("oneOf") == nullptr &&
        overlaps(writer["anyOf"], types) && overlaps(reader, types)) {
      return Objections::of("may fit several branches, which the reader's oneOf refuses");
    }
    Objections best;
    const auto succeeds = [&](Objections found) {
      if (found.empty()) return true;
      if (best.empty() || found[0].path.size() > best[0].path.size()) best = std::move(found);
      return false;
    };
    for (const Node* conjunct : conjuncts_of(writer)) {
      if (succeeds(meet(demand, reader, *conjunct, types))) return {};
    }
    for (const ByteView keyword : {"anyOf", "oneOf"}) {
      const std::vector<Node>& branches = writer[keyword].items;
      if (branches.empty()) continue;
      Objections found;
      for (const Node& branch : branches) found.add(meet(demand, reader, branch, types));
      if (succeeds(std::move(found))) return {};
    }
    if (demand == Demand::own && !best.empty() && only_combines(writer)) return best;
    const bool is_met = succeeds(demand == Demand::own ? meet_own(reader, writer, types)
                                                       : meet_branches(reader, writer, types));
    return is_met ? Objections() : best;
  }

  bool overlaps(const Node& branches, Types types) {
    Types seen = 0;
    steps_ += branches.items.size();
    return std::ranges::any_of(branches.items, [&](const Node& branch) {
      const Types own = types_.of(branch) & types;
      return (std::exchange(seen, seen | own) & own) != 0;
    });
  }

  Objections meet_branches(const Node& branches, const Node& writer, Types types) {
    Objections found;
    for (Types type = 1; type < all_types && !is_spent(); type <<= 1) {
      if ((types & type) == 0) continue;
      Objections nearest;
      size_t candidates = 0;
      const bool is_met = std::ranges::any_of(branches.items, [&](const Node& branch) {
        ++steps_;
        if ((types_.of(branch) & type) == 0) return false;
        ++candidates;
        nearest = compare(branch, writer, type);
        return nearest.empty();
      });
      if (is_met) continue;
      found.add(candidates == 1 ? nearest
                                : Objections::of("may be " + names_of(type) +
                                                 " that fits no branch of the reader's " +
                                                 std::string(branches.key)));
    }
    return found;
  }

  Objections meet_own(const Node& reader, const Node& writer, Types types) {
    for (const Node* schema : {&reader, &writer}) {
      for (const Node& keyword : schema->items) steps_ += 1 + 4 * keyword.items.size();
    }
    Objections found;
    for (std::string& reason : narrowings(reader, writer, types)) {
      found.add(Objections::of(std::move(reason)));
    }
    types &= own_types(reader);
    if ((types & object_type) != 0) {
      found.add(compare_properties(reader, writer));
      found.add(compare_demanded_keys(reader, writer));
    }
    if ((types & array_type) != 0) found.add(compare_items(reader, writer));
    const Node* const refused = reader.find("not");
    if (refused != nullptr &&
        (writer.find("not") == nullptr || !compare(writer["not"], *refused, types).empty())) {
      found.add(Objections::of("has a `not` for the reader that refuses more than the writer's"));
    }
    return found;
  }

  /// The schema of a key that is not among the properties.
  const Node& schema_of_other(const Node& object, ByteView key) {
    for (const Node& pattern : object["patternProperties"].items) {
      steps_ += steps_per_pair;
      if (!is_spent() && patterns_.matches(pattern.key, key).value_or(false)) return pattern;
    }
    return other_properties(object);
  }

  /// Gives `reason` instead if it is the content model that objects.
  Objections compare_part(const Node& reader, const Node& writer, const Node& model,
                          ByteView reason) {
    const Objections found = compare(reader, writer);
    return found.empty() || model.is(object_type) ? found : Objections::of(std::string(reason));
  }

  Objections compare_properties(const Node& reader, const Node& writer) {
    Objections found;
    for (const Node& property : reader["properties"].items) {
      const Node* const known = writer["properties"].find(property.key);
      const Node& written = known != nullptr ? *known : schema_of_other(writer, property.key);
      found.add(
          known != nullptr
              ? compare(property, written)
              : compare_part(property, written, written,
                             "is new to the reader, but the writer is open and may have given "
                             "it any value; close objects with additionalProperties: false"),
          step_to(property.key));
    }
    for (const Node& property : writer["properties"].items) {
      if (reader["properties"].find(property.key) != nullptr) continue;
      const Node& read = schema_of_other(reader, property.key);
      found.add(compare_part(read, property, read,
                             "may be written, but the reader is closed and lacks it"),
                step_to(property.key));
    }
    const Node& read = other_properties(reader);
    const Node& written = other_properties(writer);
    for (const Node& pattern : reader["patternProperties"].items) {
      const Node* const same = writer["patternProperties"].find(pattern.key);
      found.add(compare(pattern, same != nullptr ? *same : written), step_to(pattern.key));
    }
    for (const Node& pattern : writer["patternProperties"].items) {
      if (reader["patternProperties"].find(pattern.key) != nullptr) continue;
      found.add(compare(read, pattern), step_to(pattern.key));
    }
    if (read.is_false() && types_.of(written) != 0) {
      found.add(Objections::of("may have additional properties, but the reader is closed"));
    } else {
      found.add(compare(read, written), ".*");
    }
    return found;
  }

  Objections compare_demanded_keys(const Node& reader, const Node& writer) {
    Objections found;
    absl::flat_hash_set<ByteView> present;
    for (const Node& name : writer["required"].items) present.insert(name.text);
    const auto is_present = [&](const Node& name) { return present.contains(name.text); };
    for (const Node& name : reader["required"].items) {
      const Node& property = reader["properties"][name.text];
      const bool has_default =
          property.find("default") != nullptr ||
          (property.target != nullptr && property.target->find("default") != nullptr);
      steps_ += property[former_keys_keyword].items.size();
      if (is_present(name) || has_default || is_spent() ||
          std::ranges::any_of(property[former_keys_keyword].items, is_present)) {
        continue;
      }
      found.add(Objections::of("is required by the reader and has no default, but may be missing"),
                step_to(name.text));
    }
    for (const ByteView keyword : {"dependencies", "dependentRequired", "dependentSchemas"}) {
      for (const Node& read : reader[keyword].items) {
        const Node* written = writer[keyword].find(read.key);
        if (written == nullptr) written = &writer["dependencies"][read.key];
        if (keeps_dependency(read, *written)) continue;
        found.add(Objections::of("has dependencies for the reader that the writer does not ensure"),
                  step_to(read.key));
      }
    }
    return found;
  }

  bool keeps_dependency(const Node& read, const Node& written) {
    if (!read.is(array_type)) return compare(read, written, object_type).empty();
    steps_ += read.items.size() * (1 + written.items.size());
    return is_spent() || std::ranges::all_of(read.items, [&](const Node& name) {
             return std::ranges::contains(written.items, name.text, &Node::text);
           });
  }

  Objections compare_items(const Node& reader, const Node& writer) {
    Objections found;
    const std::span<const Node> read = leading_items(reader);
    const std::span<const Node> written = leading_items(writer);
    for (size_t index = 0; index < std::max(read.size(), written.size()); ++index) {
      found.add(compare(index < read.size() ? read[index] : later_items(reader),
                        index < written.size() ? written[index] : later_items(writer)),
                "[" + std::to_string(index) + "]");
    }
    found.add(compare(later_items(reader), later_items(writer)), "[]");
    return found;
  }

  absl::flat_hash_map<std::tuple<Demand, const Node*, const Node*, Types>, Outcome> known_;
  TypeCache types_;
  Patterns patterns_;
  size_t steps_ = 0;
  size_t depth_ = 0;
  bool was_misled_ = false;
};

}  // namespace

std::vector<std::string> find_objections(const Node& reader, const Node& writer) {
  return Comparison().run(reader, writer);
}

}  // namespace weir::json_schema
