#pragma once

#include "sql/stream_actions.hpp"
#include "streams/streams.hpp"

namespace weir::sql {

/// For a message.
[[nodiscard]] std::string spelled(const StreamName& name);

/// Finds what the names in Weir's own statements stand for. A query takes a name in any case. These
/// statements destroy data, so they keep to the name as written or, if it has no quotes and need
/// not be exact, as PostgreSQL folds it.
class StreamLookup {
 public:
  /// Several dropped streams can share a name, of which this has the last.
  struct Target {
    streams::StreamHandle live;
    streams::StreamHandle dropped;
  };

  explicit StreamLookup(const ActionContext& context);

  [[nodiscard]] Target resolve(const StreamName& name, bool is_exact = false) const;
  /// Null if there is none.
  [[nodiscard]] streams::ObjectHandle find_view(const StreamName& name) const;
  /// Whether it is that of a table or a window.
  [[nodiscard]] bool names_table(const StreamName& name) const;
  [[nodiscard]] std::optional<std::string> find_schema(const StreamName::Part& name) const;

  /// The name with the schema in which a new stream or view of that name belongs.
  [[nodiscard]] Outcome<StreamName> place(const StreamName& name) const;
  /// Of a name that has been placed.
  [[nodiscard]] static std::string catalog_name(const StreamName& name);

  [[nodiscard]] static std::unexpected<Failure> missing(const StreamName& name,
                                                        const Target& target);

 private:
  /// Each schema and table that the name may stand for, the likeliest first.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> readings(const StreamName& name,
                                                                          bool is_exact) const;
  [[nodiscard]] Target of_topic(const std::string& topic) const;

  const ActionContext& context_;
  streams::Streams& streams_;
};

}  // namespace weir::sql
