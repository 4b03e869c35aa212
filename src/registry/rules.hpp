#pragma once

#include <array>

#include "registry/ledger.hpp"

/// The registry's rules. Each call reads a ledger, and one that would alter it says how in
/// `changes`, which it leaves empty if it refuses.
namespace weir::registry {

enum class Reason {
  unknown_subject,
  unknown_version,
  unknown_schema,
  subject_is_deleted,
  subject_is_not_deleted,
  version_is_deleted,
  version_is_not_deleted,
  incompatible,
  invalid_schema,
  schema_too_large,
  invalid_subject,
  not_permitted,
  referenced,
};

struct Refusal {
  Reason reason;
  std::string message;
};

template <typename T>
using Verdict = std::expected<T, Refusal>;

template <typename... Arguments>
[[nodiscard]] std::unexpected<Refusal> refuse(Reason reason,
                                              fmt::format_string<Arguments...> format,
                                              Arguments&&... arguments) {
  Error error = fail({}, format, std::forward<Arguments>(arguments)...).error();
  return std::unexpected(Refusal{reason, std::move(error.message)});
}

/// Stands for a subject's last version that is not deleted.
constexpr int32_t latest_version = -1;
constexpr size_t max_subject_bytes = 1'024;
constexpr size_t max_references = 1'000;
constexpr size_t max_reference_depth = 32;

/// The names that Confluent's API has for them, by their numbers.
constexpr std::array<std::string_view, 4> format_names{"", "AVRO", "PROTOBUF", "JSON"};
constexpr std::array<std::string_view, 8> level_names{
    "",     "NONE",           "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE",
    "FULL", "FULL_TRANSITIVE"};
constexpr std::array<std::string_view, 5> mode_names{"", "READWRITE", "READONLY", "IMPORT",
                                                     "READONLY_OVERRIDE"};

/// A schema as a client sends it for a subject.
struct Proposal {
  std::string subject;
  /// Its links have no ids yet, and may name `latest_version`.
  Content content;
  bool normalizes = false;
  /// Only an import says which id it wants.
  std::optional<SchemaId> id;
  std::optional<int32_t> version;
};

[[nodiscard]] Verdict<void> check_subject(std::string_view subject);
/// Refuses unless the subject, or with none the whole registry, may be changed.
[[nodiscard]] Verdict<void> check_writable(const Ledger& ledger, std::string_view subject);

/// Refuses as `unknown_subject` rather than give none.
[[nodiscard]] Verdict<std::vector<Version>> list_versions(const Ledger& ledger,
                                                          std::string_view subject,
                                                          bool with_deleted);
[[nodiscard]] Verdict<Version> find_version(const Ledger& ledger, std::string_view subject,
                                            int32_t number, bool with_deleted);
/// The subject's last version that has the schema.
[[nodiscard]] Verdict<Version> look_up(const Ledger& ledger, Proposal proposal, bool with_deleted);
/// Why the subject's level would not let the schema follow these versions. Each names a field.
[[nodiscard]] Verdict<std::vector<std::string>> test_compatibility(
    const Ledger& ledger, Proposal proposal, std::span<const Version> earlier);

/// Gives the version that has the schema already, or else makes one.
[[nodiscard]] Verdict<Version> register_schema(const Ledger& ledger, Proposal proposal,
                                               Changes& changes);
/// As `Service::declare`.
[[nodiscard]] Verdict<Version> declare_schema(const Ledger& ledger, Declared declared,
                                              Changes& changes);

struct Deletion {
  std::string subject;
  /// Only what has been soft-deleted can be deleted for good.
  bool is_permanent = false;
  /// Names a stream that needs this schema of the subject.
  std::function<std::optional<std::string>(SchemaId)> stream_using;
};

/// Each gives the numbers of what it deletes.
[[nodiscard]] Verdict<int32_t> delete_version(const Ledger& ledger, const Deletion& deletion,
                                              int32_t number, Changes& changes);
[[nodiscard]] Verdict<std::vector<int32_t>> delete_subject(const Ledger& ledger,
                                                           const Deletion& deletion,
                                                           Changes& changes);

/// With no subject, for the whole registry. An import starts only where there is no schema, unless
/// it is forced.
[[nodiscard]] Verdict<void> set_mode(const Ledger& ledger, const std::string& subject, Mode mode,
                                     bool is_forced, Changes& changes);

}  // namespace weir::registry
