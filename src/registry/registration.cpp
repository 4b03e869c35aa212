#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/hash2/md5.hpp>
#include <ranges>

#include "registry/rules.hpp"

namespace weir::registry {
namespace {

constexpr size_t max_objections = 20;

/// A proposed schema, as it would be stored.
struct Candidate {
  Content content;
  schema::DefinitionHandle definition;
  bool is_normalized = false;
};

Verdict<schema::DefinitionHandle> or_invalid(Result<schema::DefinitionHandle> parsed) {
  if (parsed) return std::move(*parsed);
  return refuse(Reason::invalid_schema, "invalid schema: {}", parsed.error().message);
}

Verdict<void> check_size(const Ledger& ledger, const Content& content) {
  if (content.text.size() <= ledger.limits().max_schema_bytes) return {};
  return refuse(Reason::schema_too_large,
                "the schema has {} bytes, and the limit is {} (--max-schema-bytes)",
                content.text.size(), ledger.limits().max_schema_bytes);
}

Verdict<void> resolve_links(const Ledger& ledger, Content& content, bool with_deleted) {
  if (content.links.size() > max_references) {
    return refuse(Reason::invalid_schema, "a schema may have {} references", max_references);
  }
  for (Link& link : content.links) {
    const auto version = find_version(ledger, link.subject, link.version, with_deleted);
    if (!version) {
      return refuse(Reason::invalid_schema,
                    "reference '{}' is to version {} of subject '{}', which does not exist; "
                    "register that first",
                    link.name, link.version, link.subject);
    }
    link.version = version->number;
    link.id = version->id;
    const StoredSchema& target = *ledger.find(link.id);
    if (target.content.format != content.format) {
      return refuse(Reason::invalid_schema, "reference '{}' is to a schema of another type, {}",
                    link.name, format_names[std::to_underlying(target.content.format)]);
    }
    if (target.depth() >= max_reference_depth) {
      return refuse(Reason::invalid_schema, "reference '{}' makes a chain of over {} references",
                    link.name, max_reference_depth);
    }
  }
  return {};
}

Verdict<Candidate> prepare(const Ledger& ledger, Content content, bool normalizes,
                           bool with_deleted) {
  WEIR_TRY(check_size(ledger, content));
  WEIR_TRY(resolve_links(ledger, content, with_deleted));
  if (normalizes) std::ranges::stable_sort(content.links, {}, &Link::name);
  const std::vector<const StoredSchema*> targets = ledger.targets_of(content);
  WEIR_LET(sent, or_invalid(parse(content, targets, ledger.limits())));
  std::string text = normalizes ? sent->normalized_text() : sent->text();
  if (text == content.text) return Candidate{std::move(content), sent, normalizes};

  // It is the stored text that must parse, at every later start too.
  content.text = std::move(text);
  WEIR_TRY(check_size(ledger, content));
  const StoredSchema* known = ledger.find(content);
  WEIR_LET(stored, or_invalid(known != nullptr ? known->definition()
                                               : parse(content, targets, ledger.limits())));
  return Candidate{std::move(content), stored, normalizes};
}

/// Takes the proposal's content.
Verdict<Candidate> prepare(const Ledger& ledger, Proposal& proposal, bool with_deleted) {
  const bool normalizes =
      proposal.normalizes || ledger.policy(proposal.subject).normalization == Normalization::always;
  return prepare(ledger, std::move(proposal.content), normalizes, with_deleted);
}

/// Whether the candidate is another spelling of the stored schema.
bool is_respelling(const Candidate& candidate, const StoredSchema& stored) {
  const Content& sent = candidate.content;
  // Java's Avro serializer sends a schema with the types that it refers to written out.
  const bool may_be_resolved = sent.links.empty() && !stored.content.links.empty();
  if (sent.format != stored.content.format || !(candidate.is_normalized || may_be_resolved)) {
    return false;
  }
  const Result<schema::DefinitionHandle>& definition = stored.definition();
  if (!definition) return false;
  if (may_be_resolved) return (*definition)->text_as("resolved") == sent.text;
  return std::ranges::is_permutation(sent.links, stored.content.links) &&
         (*definition)->normalized_text() == sent.text;
}

const Version* find_match(const Ledger& ledger, const Proposal& proposal,
                          const Candidate& candidate, bool with_deleted) {
  for (const bool is_exact : {true, false}) {
    for (const Version& version : ledger.versions(proposal.subject) | std::views::reverse) {
      if ((version.is_deleted && !with_deleted) || proposal.id.value_or(version.id) != version.id ||
          proposal.version.value_or(version.number) != version.number) {
        continue;
      }
      const StoredSchema& stored = *ledger.find(version.id);
      if (is_exact ? stored.content == candidate.content : is_respelling(candidate, stored)) {
        return &version;
      }
    }
  }
  return nullptr;
}

Verdict<std::vector<std::string>> objections(const Ledger& ledger,
                                             const schema::Definition& proposed, Level level,
                                             std::span<const Version> earlier) {
  using enum Level;
  const bool is_transitive =
      level == backward_transitive || level == forward_transitive || level == full_transitive;
  const bool reads_old = level != forward && level != forward_transitive;
  const bool is_read_by_old = level != backward && level != backward_transitive;
  std::vector<std::string> found;
  if (level == none || level == unset) return found;
  for (const Version& version : earlier | std::views::reverse) {
    if (version.is_deleted) continue;
    WEIR_LET(old, or_invalid(ledger.find(version.id)->definition()));
    if (old->format() != proposed.format()) {
      return std::vector{fmt::format("version {} is of another type, {}", version.number,
                                     format_names[std::to_underlying(old->format())])};
    }
    if (reads_old) {
      for (const std::string& reason : proposed.objections_to(*old)) {
        found.push_back(
            fmt::format("it cannot read what version {} wrote: {}", version.number, reason));
      }
    }
    if (is_read_by_old) {
      for (const std::string& reason : old->objections_to(proposed)) {
        found.push_back(
            fmt::format("version {} cannot read what it writes: {}", version.number, reason));
      }
    }
    if (!is_transitive || !found.empty()) break;
  }
  found.resize(std::min(found.size(), max_objections));
  return found;
}

Verdict<void> check_compatible(const Ledger& ledger, const std::string& subject,
                               const Candidate& candidate, Level level) {
  WEIR_LET(found, objections(ledger, *candidate.definition, level, ledger.versions(subject)));
  if (found.empty()) return {};
  return refuse(Reason::incompatible,
                "the schema is incompatible with an earlier one of subject '{}', whose level is "
                "{}: {}",
                subject, level_names[std::to_underlying(level)],
                fmt::to_string(fmt::join(found, "; ")));
}

Verdict<void> check_mode(const Ledger& ledger, const Proposal& proposal) {
  const std::string& subject = proposal.subject;
  WEIR_TRY(check_writable(ledger, subject));
  const bool is_importing = ledger.policy(subject).mode == Mode::importing;
  if (is_importing == proposal.id.has_value()) return {};
  return refuse(Reason::not_permitted, "subject '{}' is {}", subject,
                is_importing ? "in import mode, where a schema must come with its id"
                             : "not in import mode, so a schema cannot choose its id");
}

/// Confluent's GUID, so that records that were copied from there find their schemas. It leaves out
/// the type and what the references were, so a schema whose GUID is taken hashes on.
Bytes guid_for(const Ledger& ledger, const Content& content) {
  boost::hash2::md5_128 hash;
  hash.update(content.text.data(), content.text.size());
  for (const Link& link : content.links) {
    char version[sizeof link.version];
    store_big_endian(version, link.version);
    const Bytes spelled = link.name + link.subject + Bytes(version, sizeof version);
    hash.update(spelled.data(), spelled.size());
  }
  while (true) {
    const auto digest = hash.result();
    Bytes guid(digest.begin(), digest.end());
    const StoredSchema* holder = ledger.find_guid(guid);
    if (holder == nullptr || holder->content == content) return guid;
  }
}

SchemaId unused_id(const Ledger& ledger) {
  // An adoption of tier 2 may lose the latest schemas, whose ids clients still have. So each
  // generation takes its ids from its own blocks: one in every hundred.
  constexpr int64_t block_ids = 1'000'000;
  constexpr int64_t cycle_blocks = 100;
  const int64_t own_block = ledger.generation() % cycle_blocks;
  int64_t next = int64_t{ledger.highest_id().value} + 1;
  while (ledger.generation() > 0 && next / block_ids % cycle_blocks != own_block)
    next = (next / block_ids + 1) * block_ids;
  // An import may have taken the highest id there is.
  if (next > SchemaId::max().value) next = own_block * block_ids + 1;
  SchemaId id(static_cast<int32_t>(next));
  while (ledger.find(id) != nullptr) id = id + 1;
  return id;
}

Verdict<int32_t> choose_number(const Ledger& ledger, const Proposal& proposal) {
  const std::string& subject = proposal.subject;
  if (proposal.id && proposal.version) {
    const Version* taken = ledger.version(subject, *proposal.version);
    if (taken == nullptr || taken->id == *proposal.id) return *proposal.version;
    return refuse(Reason::not_permitted,
                  "version {} of subject '{}' has schema {}; delete it for good first",
                  taken->number, subject, taken->id);
  }
  const std::span<const Version> versions = ledger.versions(subject);
  const int32_t last = versions.empty() ? 0 : versions.back().number;
  if (last == std::numeric_limits<int32_t>::max()) {
    return refuse(Reason::not_permitted, "subject '{}' has no version numbers left", subject);
  }
  if (proposal.version.value_or(last + 1) == last + 1) return last + 1;
  return refuse(Reason::invalid_schema, "the next version of subject '{}' is {}, not {}", subject,
                last + 1, *proposal.version);
}

Verdict<Version> add_version(const Ledger& ledger, const Proposal& proposal, Content content,
                             bool is_declared, Changes& changes) {
  WEIR_LET(number, choose_number(ledger, proposal));
  const StoredSchema* known = proposal.id ? ledger.find(*proposal.id) : ledger.find(content);
  if (known != nullptr && known->content != content) {
    return refuse(Reason::not_permitted,
                  "id {} belongs to another schema, and stored records may need it; import under "
                  "another id",
                  known->id);
  }
  const SchemaId id = known != nullptr ? known->id : proposal.id.value_or(unused_id(ledger));
  if (known == nullptr) {
    Bytes guid = guid_for(ledger, content);
    changes.records.emplace_back(SchemaRecord{id, std::move(guid), std::move(content)});
  }
  // The new version takes over from a soft-deleted one with its schema, or dropping and creating a
  // stream would grow the registry without end.
  for (const Version& old : ledger.versions(proposal.subject)) {
    if (old.is_deleted && old.id == id && old.number < number &&
        ledger.referrers_of({proposal.subject, old.number}, true).empty()) {
      changes.records.emplace_back(VersionRecord{proposal.subject, old, true});
    }
  }
  const Version version{.number = number, .id = id, .is_declared = is_declared};
  changes.records.emplace_back(VersionRecord{proposal.subject, version});
  return version;
}

}  // namespace

Verdict<Version> look_up(const Ledger& ledger, Proposal proposal, bool with_deleted) {
  WEIR_TRY(list_versions(ledger, proposal.subject, with_deleted));
  WEIR_LET(candidate, prepare(ledger, proposal, true));
  if (const Version* match = find_match(ledger, proposal, candidate, with_deleted)) return *match;
  return refuse(Reason::unknown_schema, "Schema not found under subject '{}'.", proposal.subject);
}

Verdict<std::vector<std::string>> test_compatibility(const Ledger& ledger, Proposal proposal,
                                                     std::span<const Version> earlier) {
  WEIR_LET(candidate, prepare(ledger, proposal, false));
  return objections(ledger, *candidate.definition, ledger.policy(proposal.subject).level, earlier);
}

Verdict<Version> register_schema(const Ledger& ledger, Proposal proposal, Changes& changes) {
  WEIR_TRY(check_subject(proposal.subject));
  WEIR_LET(candidate, prepare(ledger, proposal, false));
  // Before the mode is checked, so that producers keep starting while the registry is read-only.
  if (const Version* match = find_match(ledger, proposal, candidate, false)) return *match;
  WEIR_TRY(check_mode(ledger, proposal));
  if (!proposal.id) {
    WEIR_TRY(check_compatible(ledger, proposal.subject, candidate,
                              ledger.policy(proposal.subject).level));
  }
  return add_version(ledger, proposal, std::move(candidate.content), false, changes);
}

Verdict<Version> declare_schema(const Ledger& ledger, Declared declared, Changes& changes) {
  const std::string& subject = declared.subject;
  WEIR_TRY(check_subject(subject));
  const Proposal proposal{subject};
  // It is never normalized, which might reorder the columns.
  WEIR_LET(candidate, prepare(ledger, {declared.format, std::move(declared.text)}, false, false));
  if (const Version* latest = ledger.latest(subject);
      latest != nullptr && ledger.find(latest->id)->content == candidate.content) {
    return *latest;
  }
  WEIR_TRY(check_mode(ledger, proposal));
  const Policy policy =
      declared.skips_default_level ? ledger.own_policy(subject) : ledger.policy(subject);
  WEIR_TRY(check_compatible(ledger, subject, candidate, policy.level));
  return add_version(ledger, proposal, std::move(candidate.content), true, changes);
}

}  // namespace weir::registry
