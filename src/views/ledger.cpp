#include "views/ledger.hpp"

#include "workflows/stored.hpp"

namespace weir::views {
namespace {

constexpr ByteView ledger_key = "l";

}  // namespace

std::optional<Ledger> Ledger::load(state::Draft& draft, const View& view) {
  return draft.get(view.place(View::record_space), ledger_key)
      .transform(workflows::from_stored<Ledger>);
}

void Ledger::store(state::Draft& draft, const View& view) const {
  draft.put(view.place(View::record_space), ledger_key, workflows::to_stored(*this));
}

}  // namespace weir::views
