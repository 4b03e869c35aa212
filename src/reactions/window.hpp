#pragma once

#include "reactions/processor.hpp"

namespace weir::reactions {

/// Feeds a window from its stream. All its state is in the transaction's draft, so a rollback
/// restores it, and several of these may serve one window. Failures are raised.
class Window {
 public:
  virtual ~Window() = default;

  /// Takes a row of the stream, makes the slides that are due, and fires their triggers.
  virtual void add(rows::RowView row) = 0;
};

[[nodiscard]] std::unique_ptr<Window> make_window(Processor& processor,
                                                  const row_plans::Relation& stream,
                                                  const tables::TableHandle& table);

}  // namespace weir::reactions
