#include "views/outbox.hpp"

#include "row_writes/publisher.hpp"
#include "workflows/stored.hpp"

namespace weir::views {

Outbox::Outbox(Workbench& bench, const View& view, Ledger& ledger, Refuse refuse)
    : bench_(bench),
      view_(view),
      ledger_(ledger),
      refuse_(std::move(refuse)),
      decode_(types_of(view.columns)) {}

void Outbox::add(Changes changes, bool may_send) {
  for (const Change& change : changes) {
    for (int64_t copy = 0; copy < change.weight; ++copy) {
      if (may_send && !has_waiting()) {
        send(change.row());
      } else {
        bench_.draft().put(view_.place(View::rows_space),
                           workflows::numbered_key({}, ledger_.outbox_end++), change.row());
      }
    }
  }
}

void Outbox::send_waiting() {
  const state::Place place = view_.place(View::rows_space);
  state::Cursor cursor;
  cursor.open(bench_.draft(), place, {workflows::numbered_key({}, ledger_.outbox_first)});
  for (size_t bytes = 0; bytes < bench_.step_bytes() && cursor.next(); ++ledger_.outbox_first) {
    bytes += 4 * cursor.value().size();
    send(cursor.value());
    bench_.draft().erase(place, cursor.key());
  }
}

void Outbox::send(ByteView row) {
  streams::Streams& streams = bench_.streams();
  if (const uint64_t version = streams.catalog_version(); !outlet_ || version != catalog_version_) {
    tables::Outlet outlet{streams.find(bench_.caller(), view_.target.value())};
    if (!outlet.stream)
      sql::raise(sql::refuse(sql::Condition::undefined_table, "its stream has been dropped"));
    outlet.layout =
        or_raise(typing::layout_of(streams, bench_.database().registry(), *outlet.stream));
    for (const rows::Field& column : view_.columns) {
      outlet.inputs.push_back({.key = column.name});
      outlet.types.push_back(column.type.logical);
    }
    outlet_ = std::make_shared<const tables::Outlet>(std::move(outlet));
    catalog_version_ = version;
  }
  tables::Transaction& transaction = bench_.transaction();
  const rows::RowView cells = decode_(row);
  const sql::Outcome<void> sent = sql::catching(
      [&] { transaction.emissions().add(outlet_, cells, row_writes::event_time(transaction)); });
  if (sent) return;
  if (sent.error().condition == sql::Condition::out_of_memory) sql::raise(sent.error());
  refuse_(sent.error(), cells);
}

}  // namespace weir::views
