#pragma once

#include "views/changes.hpp"
#include "views/workbench.hpp"

namespace weir::views {

/// Sends a query's rows to its derived stream, in order and in the commit that computes them. Those
/// of history wait in keyed state until the query is defined. Failures are raised.
class Outbox {
 public:
  /// Told of a row that the stream refuses.
  using Refuse = std::function<void(const sql::Failure&, rows::RowView)>;

  Outbox(Workbench& bench, const View& view, Ledger& ledger, Refuse refuse);

  /// Unless it `may_send`, they wait.
  void add(Changes changes, bool may_send);
  [[nodiscard]] bool has_waiting() const { return ledger_.outbox_first < ledger_.outbox_end; }
  /// About a step's worth.
  void send_waiting();

 private:
  void send(ByteView row);

  Workbench& bench_;
  const View& view_;
  Ledger& ledger_;
  const Refuse refuse_;
  circuits::RowDecoder decode_;
  std::shared_ptr<const tables::Outlet> outlet_;
  uint64_t catalog_version_ = 0;
};

}  // namespace weir::views
