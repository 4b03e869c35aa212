#include "workflows/kept_errors.hpp"

#include <array>
#include <bit>

#include "workflows/stored.hpp"

namespace weir::workflows {
namespace {

/// Its counter gives out the ids.
constexpr state::SpaceId errors_space = tables::own_space::workflows;

Bytes error_key(TenantId tenant, int64_t id) {
  return numbered_key(numbered_key({}, tenant.value), id);
}

}  // namespace

int64_t keep_error(tables::Transaction& transaction, const KeptError& error) {
  state::Draft& draft = transaction.draft();
  const int64_t id = transaction.database().store().update_counter(
      errors_space, [](std::optional<int64_t> last) { return last.value_or(0) + 1; });
  const auto lane = static_cast<unsigned>(std::countr_zero(draft.held().to_ulong()));
  draft.put({errors_space, state::LaneId(lane % state::lane_count)},
            error_key(transaction.caller().tenant, id), to_stored(error));
  return id;
}

KeptError take_error(tables::Transaction& transaction, int64_t id) {
  const Bytes key = error_key(transaction.caller().tenant, id);
  for (unsigned lane = 0; lane < state::lane_count; ++lane) {
    const state::Place place{errors_space, state::LaneId(lane)};
    const std::optional<ByteView> stored = transaction.draft().get(place, key);
    if (!stored) continue;
    auto error = from_stored<KeptError>(*stored);
    transaction.draft().erase(place, key);
    return error;
  }
  sql::raise(sql::refuse(sql::Condition::undefined_object, "weir_errors has no id {}", id));
}

std::generator<std::pair<int64_t, KeptError>> walk_errors(state::Draft& draft, TenantId tenant,
                                                          int64_t least_id) {
  std::array<state::Cursor, state::lane_count> cursors;
  std::vector<state::Cursor*> unfinished;
  for (unsigned lane = 0; lane < state::lane_count; ++lane) {
    cursors[lane].open(draft, {errors_space, state::LaneId(lane)},
                       {error_key(tenant, least_id), error_key(tenant, INT64_MAX)});
    if (cursors[lane].next()) unfinished.push_back(&cursors[lane]);
  }
  while (!unfinished.empty()) {
    const auto oldest = std::ranges::min_element(unfinished, {}, &state::Cursor::key);
    state::Cursor& cursor = **oldest;
    std::pair entry(load_big_endian<int64_t>(cursor.key().data() + sizeof(int64_t)),
                    from_stored<KeptError>(cursor.value()));
    co_yield std::move(entry);
    if (!cursor.next()) unfinished.erase(oldest);
  }
}

}  // namespace weir::workflows
