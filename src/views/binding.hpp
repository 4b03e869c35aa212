#pragma once

#include "views/ledger.hpp"
#include "views/workbench.hpp"

/// From a view's text to what it reads, what it gives, and its circuit. Failures are raised.
namespace weir::views {

/// Binds the query as any other is bound now, and fills in the view's inputs, plain views, result
/// names and columns. The first few of those get the given names.
void discover(const Workshop& workshop, const Caller& caller, View& view,
              std::span<const std::string> column_names);
/// Gives each of the view's streams the rules and the watermark that it has now.
void follow_configs(const Workshop& workshop, const Caller& caller, View& view);
[[nodiscard]] View::Rules rules_of(const streams::Stream& stream);
/// The SQL name of the column in its rules.
[[nodiscard]] std::string dedupe_column_of(const View::Input& input);

/// An incremental view's plan, with the connection that its expressions belong to.
struct Planned {
  std::unique_ptr<reactions::Processor> processor;
  std::shared_ptr<const circuits::Plan> plan;
};
/// It follows from the view's definition alone, whatever its inputs have gained since.
[[nodiscard]] std::shared_ptr<const Planned> plan_view(const Workshop& workshop,
                                                       const Caller& caller, const View& view,
                                                       bool is_literal = false);

/// Runs a scheduled view's query, at a moment of which `derived` has the views. It gives rows in
/// the view's columns.
void run_query(const Workshop& workshop, const Caller& caller, const View& view,
               const commits::View& base, const state::Snapshot& derived,
               const CheckCancel& check_cancel, const std::function<void(rows::RowView)>& take);

}  // namespace weir::views
