#pragma once

#include <mutex>
#include <set>

#include "reactions/processor.hpp"

namespace weir::workflows {

/// What a trigger or a window may do, with all that it sets off.
struct Survey {
  /// A search for one row of a table that is not partitioned, by columns of the event.
  struct Lookup {
    tables::TableHandle table;
    size_t index = 0;
    std::vector<size_t> columns;

    friend bool operator==(const Lookup&, const Lookup&) = default;
  };

  /// Itself too, if it is a trigger.
  std::set<tables::ObjectId> triggers;
  std::set<tables::RelationId> writes;
  /// Those of the tables that it touches.
  state::Lanes lanes;
  /// It has an EXECUTE or does not compile, so the rest may be incomplete.
  bool is_open_ended = false;
  bool reads_streams = false;
  bool touches_unpartitioned = false;
  /// The event's columns by which the trigger itself finds its partition, if it has one.
  std::vector<size_t> key;
  /// Those of the trigger itself.
  std::vector<Lookup> lookups;
  /// The first statement that may cross partitions.
  std::optional<sql::Failure> crossing;
};

/// It compiles what it must. The processor's transaction is open.
[[nodiscard]] Survey make_survey(reactions::Processor& processor, tables::ObjectId listener);

/// Remembers surveys while the definitions and the streams stay as they are. Thread-safe.
class Surveys {
 public:
  [[nodiscard]] std::shared_ptr<const Survey> of(reactions::Processor& processor,
                                                 tables::ObjectId listener);

 private:
  struct Edition {
    tables::DefinitionsHandle definitions;
    uint64_t catalog_version = 0;
    std::map<tables::ObjectId, std::shared_ptr<const Survey>> surveys;
  };

  std::mutex mutex_;
  std::map<TenantId, Edition> editions_;
};

}  // namespace weir::workflows
