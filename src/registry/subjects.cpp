#include <fmt/format.h>

#include <algorithm>

#include "registry/rules.hpp"

namespace weir::registry {
namespace {

Verdict<void> check_unneeded(const Ledger& ledger, const Deletion& deletion, const Version& version,
                             bool goes_with_subject) {
  const std::string& subject = deletion.subject;
  for (const SchemaId id : ledger.referrers_of({subject, version.number}, deletion.is_permanent)) {
    for (const auto& [referrer, number] : ledger.places_of(id, deletion.is_permanent)) {
      if (goes_with_subject && referrer == subject) continue;
      return refuse(Reason::referenced,
                    "version {} of subject '{}' is referred to by version {} of subject '{}'; "
                    "delete that first",
                    version.number, subject, number, referrer);
    }
  }
  if (const auto stream = deletion.stream_using(version.id)) {
    return refuse(Reason::referenced,
                  "version {} of subject '{}' holds the columns of stream '{}'; alter the stream, "
                  "or drop it with PURGE",
                  version.number, subject, *stream);
  }
  return {};
}

void remove_versions(const Ledger& ledger, const Deletion& deletion,
                     std::span<const Version> versions, Changes& changes) {
  const std::string& subject = deletion.subject;
  for (Version version : versions) {
    version.is_deleted = true;
    changes.records.emplace_back(VersionRecord{subject, version, deletion.is_permanent});
  }
  if (deletion.is_permanent && versions.size() == ledger.versions(subject).size() &&
      ledger.own_policy(subject) != Policy()) {
    changes.records.emplace_back(PolicyRecord{subject});
  }
}

}  // namespace

Verdict<void> check_subject(std::string_view subject) {
  if (subject.empty() || subject.size() > max_subject_bytes ||
      std::ranges::any_of(subject, [](unsigned char byte) { return byte < ' ' || byte == 127; })) {
    return refuse(Reason::invalid_subject,
                  "a subject's name has 1 to {} bytes and no control characters",
                  max_subject_bytes);
  }
  if (subject.starts_with(":.") || subject.starts_with(":*:")) {
    return refuse(Reason::invalid_subject,
                  "subject '{}' names a context, and contexts are not supported; leave it out",
                  subject);
  }
  return {};
}

Verdict<void> check_writable(const Ledger& ledger, std::string_view subject) {
  const Mode mode = ledger.policy(subject).mode;
  if (mode != Mode::read_only && mode != Mode::read_only_override) return {};
  return refuse(Reason::not_permitted, "{} is in read-only mode; change its mode first",
                subject.empty() ? "the registry" : fmt::format("subject '{}'", subject));
}

Verdict<std::vector<Version>> list_versions(const Ledger& ledger, std::string_view subject,
                                            bool with_deleted) {
  std::vector<Version> versions;
  for (const Version& version : ledger.versions(subject)) {
    if (with_deleted || !version.is_deleted) versions.push_back(version);
  }
  if (versions.empty()) return refuse(Reason::unknown_subject, "Subject '{}' not found.", subject);
  return versions;
}

Verdict<Version> find_version(const Ledger& ledger, std::string_view subject, int32_t number,
                              bool with_deleted) {
  const Version* found =
      number == latest_version ? ledger.latest(subject) : ledger.version(subject, number);
  if (found != nullptr && (with_deleted || !found->is_deleted)) return *found;
  WEIR_LET(versions, list_versions(ledger, subject, with_deleted));
  if (number == latest_version) return versions.back();
  return refuse(Reason::unknown_version, "Version {} not found.", number);
}

Verdict<int32_t> delete_version(const Ledger& ledger, const Deletion& deletion, int32_t number,
                                Changes& changes) {
  const std::string& subject = deletion.subject;
  WEIR_LET(version, find_version(ledger, subject, number, true));
  WEIR_TRY(check_writable(ledger, subject));
  if (version.is_deleted && !deletion.is_permanent) {
    return refuse(Reason::version_is_deleted,
                  "version {} of subject '{}' is soft-deleted already; permanent=true deletes it "
                  "for good",
                  version.number, subject);
  }
  if (!version.is_deleted && deletion.is_permanent) {
    return refuse(Reason::version_is_not_deleted,
                  "version {} of subject '{}' must be soft-deleted before it is deleted for good",
                  version.number, subject);
  }
  WEIR_TRY(check_unneeded(ledger, deletion, version, false));
  remove_versions(ledger, deletion, {&version, 1}, changes);
  return version.number;
}

Verdict<std::vector<int32_t>> delete_subject(const Ledger& ledger, const Deletion& deletion,
                                             Changes& changes) {
  const std::string& subject = deletion.subject;
  WEIR_LET(versions, list_versions(ledger, subject, true));
  WEIR_TRY(check_writable(ledger, subject));
  const bool is_live = ledger.latest(subject) != nullptr;
  if (!is_live && !deletion.is_permanent) {
    return refuse(Reason::subject_is_deleted,
                  "subject '{}' is soft-deleted already; permanent=true deletes it for good",
                  subject);
  }
  if (is_live && deletion.is_permanent) {
    return refuse(Reason::subject_is_not_deleted,
                  "subject '{}' must be soft-deleted before it is deleted for good", subject);
  }
  if (is_live) std::erase_if(versions, std::mem_fn(&Version::is_deleted));
  std::vector<int32_t> numbers;
  for (const Version& version : versions) {
    WEIR_TRY(check_unneeded(ledger, deletion, version, true));
    numbers.push_back(version.number);
  }
  remove_versions(ledger, deletion, versions, changes);
  return numbers;
}

Verdict<void> set_mode(const Ledger& ledger, const std::string& subject, Mode mode, bool is_forced,
                       Changes& changes) {
  if (mode == Mode::importing && ledger.policy(subject).mode != mode && !is_forced) {
    for (const auto& [name, versions] : ledger.subjects()) {
      if ((subject.empty() || name == subject) && ledger.latest(name) != nullptr) {
        return refuse(Reason::not_permitted,
                      "an import cannot start while subject '{}' has schemas; force=true starts "
                      "it all the same",
                      name);
      }
    }
  }
  Policy policy = ledger.own_policy(subject);
  policy.mode = mode;
  changes.records.emplace_back(PolicyRecord{subject, policy});
  return {};
}

}  // namespace weir::registry
