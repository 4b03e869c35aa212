#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "streams/streams.hpp"

namespace weir::sql_streams {

struct NamedStream {
  std::string table;
  streams::StreamHandle stream;
};

/// Maps streams to schemas and tables, as one caller sees them. A look-up prefers the exact case,
/// and otherwise takes the only name that differs in case alone.
class TableNames {
 public:
  TableNames(const streams::Streams& streams, const Caller& caller)
      : streams_(streams), caller_(caller) {}

  [[nodiscard]] std::set<std::string> schemas() const;
  [[nodiscard]] std::vector<NamedStream> tables(const std::string& schema) const;

  [[nodiscard]] std::optional<std::string> find_schema(const std::string& name) const;
  [[nodiscard]] std::optional<NamedStream> find_table(const std::string& schema,
                                                      const std::string& name) const;

 private:
  /// The streams that would have this name, oldest first: `x` and `public.x` at most.
  [[nodiscard]] std::vector<streams::StreamHandle> claimants(const std::string& schema,
                                                             const std::string& table) const;

  const streams::Streams& streams_;
  Caller caller_;
};

}  // namespace weir::sql_streams
