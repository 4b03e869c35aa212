#pragma once

#include <map>

#include "lake/table.hpp"
#include "streams/state_log.hpp"

namespace weir::lake {

/// The tables that the records of `InternalStream::lake` add up to. Not thread-safe.
class Listing {
 public:
  [[nodiscard]] Status apply(ByteView key, std::optional<ByteView> value);
  [[nodiscard]] std::map<StreamId, TableHandle> take();

 private:
  struct Gathered {
    Progress progress;
    std::map<std::string, FileHandle> files;
  };
  std::map<StreamId, Gathered> tables_;
};

/// Adds the records that turn one table into the other. Either may be null.
void add_changes(const Table* from, const Table* to, std::vector<streams::StateChange>& changes);

}  // namespace weir::lake
