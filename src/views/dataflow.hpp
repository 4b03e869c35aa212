#pragma once

#include "tables/capture.hpp"
#include "tables/remark.hpp"
#include "views/audience.hpp"
#include "views/stream_feed.hpp"

namespace weir::views {

/// Plans by their views' builds, which outlast a change of other definitions.
using Plans = std::map<ObjectId, std::shared_ptr<const Planned>>;

/// All the views of a tenant, under the definitions of the workbench's transaction. It brings them
/// from one cut to the next together, each after those that it reads. A failure is thrown as a
/// `Mishap` if it is one view's, and after any the workbench must be rolled back and this
/// destroyed.
class Dataflow {
 public:
  struct Member {
    Member(Workbench& bench, const tables::ViewHandle& view, const tables::TableHandle& table,
           std::shared_ptr<const Planned> planned)
        : running(bench, view, table, std::move(planned)) {}

    RunningView running;
    /// Absent for a derived stream.
    std::optional<Audience> audience;
    /// The views that read it, each with the place of that input.
    std::vector<std::pair<RunningView*, size_t>> readers;
    tables::Remark remark;
  };

  /// Each view that is among `failures` is marked as failed, for that reason.
  Dataflow(Workbench& bench, Plans& plans, const std::map<ObjectId, std::string>& failures);

  [[nodiscard]] const tables::DefinitionsHandle& definitions() const { return definitions_; }
  /// Null if there is none.
  [[nodiscard]] Member* find(ObjectId view);
  [[nodiscard]] const std::deque<Member>& members() const { return members_; }

  /// Brings every view to the moment, and commits.
  void advance(const commits::View& moment);
  /// With the ledgers that have changed.
  void commit();

  /// It has work that needs no new input.
  [[nodiscard]] bool has_backlog() const;
  [[nodiscard]] bool is_timed() const;
  /// Whether its views are current as long as no input has changed.
  [[nodiscard]] bool may_be_idle() const;
  [[nodiscard]] std::vector<streams::Awaited> awaited() const;

 private:
  struct TableFeed {
    tables::TableHandle table;
    tables::ChangeQueue queue;
    std::vector<std::pair<RunningView*, size_t>> readers;
    /// Within an epoch: the lanes that are left, and the key to go on from in the last of them.
    std::vector<state::LaneId> lanes;
    Bytes next_key;
  };

  void add(const tables::ViewHandle& view, Plans& plans,
           const std::map<ObjectId, std::string>& failures);
  void connect(RunningView& view, size_t input);
  void pay_owed(Member& member);
  /// These say whether there is more to do.
  bool push_changes(TableFeed& feed, state::Draft& base);
  bool step_all(bool is_interim);
  void pass_on(Member& member, Changes changes);
  void update_remark(Member& member);
  void commit_if_full();

  Workbench& bench_;
  const tables::DefinitionsHandle definitions_;
  /// Each comes after those that it reads.
  std::deque<Member> members_;
  std::map<ObjectId, Member*> by_id_;
  std::deque<StreamFeed> streams_;
  std::map<ObjectId, TableFeed> tables_;
};

}  // namespace weir::views
