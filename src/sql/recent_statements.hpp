#pragma once

#include <absl/container/flat_hash_set.h>

#include <list>

#include "sql/prepared_statement.hpp"

namespace weir::sql {

class Workspace;

/// Keeps the plans of the statements on tables that a client sends again and again without
/// preparing them by name. It forgets them when anything changes that they were bound by.
class RecentStatements {
 public:
  using Declared = std::vector<std::optional<Type>>;
  using Prepare = std::function<Outcome<StatementHandle>(std::string_view, Declared)>;

  RecentStatements(Workspace& workspace, Prepare prepare)
      : workspace_(workspace), prepare_(std::move(prepare)) {}

  /// What `prepare` gives, or gave before.
  [[nodiscard]] Outcome<StatementHandle> prepare(std::string_view text, Declared declared);
  /// A statement that differs from `text` only in its `literals`, which are now those of `text`.
  /// Null if `text` must be parsed, as it must be the first time and to report any fault in it.
  [[nodiscard]] StatementHandle find_like(std::string_view text);

 private:
  struct Entry {
    std::string text;
    Declared declared;
    bool is_shape = false;
    /// Null for a shape that has proved unsuitable.
    StatementHandle statement;
  };
  struct Basis {
    std::shared_ptr<const tables::Definitions> definitions;
    Settings settings;
    uint64_t catalog_version = 0;
    uint64_t registry_changes = 0;

    friend bool operator==(const Basis&, const Basis&) = default;
  };

  /// Forgets what is outdated, and says whether `text` may be kept.
  [[nodiscard]] bool applies_to(std::string_view text);
  [[nodiscard]] Entry* find(std::string_view text, const Declared& declared, bool is_shape);
  Entry& add(Entry entry);
  [[nodiscard]] StatementHandle prepare_shape(std::string_view text, const Declared& declared);

  Workspace& workspace_;
  const Prepare prepare_;
  Basis basis_;
  /// The latest first.
  std::list<Entry> entries_;
  /// Hashes of the shapes that have come once.
  absl::flat_hash_set<size_t> seen_;
};

}  // namespace weir::sql
