#pragma once

#include <functional>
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

struct NamedView {
  std::string table;
  streams::ObjectHandle view;
};

/// What a new stream or view of this schema and table is called in the catalog.
[[nodiscard]] std::string full_name(const std::string& schema, const std::string& table);

/// Gives the stream that has this name in Kafka, or null.
using StreamFinder = std::function<streams::StreamHandle(const std::string&)>;

/// The stream whose schema and table are spelled exactly so, or null.
[[nodiscard]] streams::StreamHandle find_exactly(const StreamFinder& find,
                                                 const std::string& schema,
                                                 const std::string& table);

/// Maps streams and views to schemas and tables, as one caller sees them. A look-up prefers the
/// exact case, and otherwise takes the only name that differs in case alone.
class TableNames {
 public:
  TableNames(const streams::Streams& streams, const Caller& caller)
      : streams_(streams), caller_(caller) {}

  [[nodiscard]] std::set<std::string> schemas() const;
  [[nodiscard]] std::vector<NamedStream> tables(const std::string& schema) const;

  [[nodiscard]] std::optional<std::string> find_schema(const std::string& name) const;
  [[nodiscard]] std::optional<NamedStream> find_table(const std::string& schema,
                                                      const std::string& name) const;

  [[nodiscard]] std::vector<NamedView> views(const std::string& schema) const;
  [[nodiscard]] std::optional<NamedView> find_view(const std::string& schema,
                                                   const std::string& name) const;

 private:
  [[nodiscard]] StreamFinder finder() const;

  const streams::Streams& streams_;
  Caller caller_;
};

}  // namespace weir::sql_streams
