#pragma once

#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "schema/definition.hpp"

namespace weir::streams {
class Streams;
}

namespace weir::registry {

/// Counted from 1 in each tenant, and never reused.
using SchemaId = Quantity<struct SchemaTag, int32_t>;

/// A version of a subject.
struct Version {
  int32_t number = 0;
  SchemaId id;
  bool is_deleted = false;
  /// `CREATE STREAM` or `ALTER STREAM` made it.
  bool is_declared = false;
};

/// A schema that a stream's declaration needs.
struct Declared {
  std::string subject;
  schema::Format format = schema::Format::json;
  std::string text;
  /// If set, it is checked only against a level that was set for the subject itself.
  bool skips_default_level = false;
};

class Ledger;
struct Changes;

[[nodiscard]] const schema::Language& language_of(schema::Format format);

/// The schema registry, kept in its internal stream. Thread-safe. Look-ups do not block, and see
/// every change that has been acknowledged. Callbacks run on the registry's thread.
class Service {
 public:
  /// Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(streams::Streams& streams);
  /// Destroy the service only once `streams` runs no more callbacks.
  ~Service();
  /// Changes that are still due fail as `unavailable`, and so do later ones.
  void stop();

  /// It lives as long as the service. Stored records may name any id, so even one that has been
  /// deleted for good is found here. Fails as `not_found` if it was never given out.
  [[nodiscard]] Result<const schema::Definition*> definition(TenantId tenant, SchemaId id) const;
  /// `guid` is its 16 bytes.
  [[nodiscard]] std::optional<SchemaId> find_guid(TenantId tenant, ByteView guid) const;
  /// Oldest first, with those that are soft-deleted.
  [[nodiscard]] std::vector<Version> versions(TenantId tenant, std::string_view subject) const;
  /// The last that is not deleted.
  [[nodiscard]] std::optional<Version> latest(TenantId tenant, std::string_view subject) const;
  /// Rises with every change, by any tenant. Cheap.
  [[nodiscard]] uint64_t change_count() const;

  /// Makes the schema the subject's latest version, even if it was an earlier one. If the registry
  /// refuses it, this fails as `invalid_argument`, with the field and the reason.
  void declare(const Caller& caller, Declared schema, Callback<Result<SchemaId>> done);
  /// Soft-deletes the subject, unless there is none or another schema refers to it.
  void retire(const Caller& caller, std::string subject, Callback<Status> done);

  /// Shows the tenant's registry to `look`, and lets no change in meanwhile.
  void inspect(TenantId tenant, const std::function<void(const Ledger&)>& look) const;
  /// Calls `decide` once all earlier changes are in the ledger, and stores what it asks for
  /// atomically. Fails as `limit_exceeded` if the registry's memory is full.
  void change(const Caller& caller, std::move_only_function<void(const Ledger&, Changes&)> decide,
              Callback<Status> done);
  /// The live or restorable stream whose declaration has this schema of the subject, if any.
  [[nodiscard]] std::optional<std::string> stream_using(const Caller& caller,
                                                        std::string_view subject,
                                                        SchemaId id) const;

 private:
  struct State;
  explicit Service(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::registry
