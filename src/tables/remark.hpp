#pragma once

#include "base/encoding.hpp"
#include "state/draft.hpp"
#include "tables/definitions.hpp"

namespace weir::tables {

/// What a view tells those who read it. It is stored beside the rows, and only if it says anything.
struct Remark {
  static constexpr ByteView key = "r";

  /// Why the rows are no longer kept up to date, or empty.
  std::string failure;
  std::vector<std::string> notices;

  [[nodiscard]] static Remark on(const View& view, state::Draft& draft) {
    return at(view.place(View::record_space), draft);
  }
  [[nodiscard]] static Remark on(const Table& view, state::Draft& draft) {
    const state::SpaceId build = state::family_of(view.indexes.front().space);
    return at({state::derived_space(build, View::record_space), view.lane}, draft);
  }
  [[nodiscard]] static Remark at(state::Place place, state::Draft& draft) {
    Remark remark;
    if (const auto stored = draft.get(place, key)) WEIR_ASSERT(decode(*stored, remark));
    return remark;
  }

  void fields(this auto& self, auto& visit) { visit(self.failure, self.notices); }
  friend bool operator==(const Remark&, const Remark&) = default;
};

}  // namespace weir::tables
