#pragma once

#include "views/service.hpp"
#include "views/site.hpp"

/// Creating, replacing and refreshing are one thing: a view is built from all its input beside what
/// there is, catches up, and is swapped in while the views pause. The caller has the site's turn.
/// Failures are raised.
namespace weir::views {

/// The view that a creation asks for, but for where it is stored. It refuses what cannot be built.
[[nodiscard]] View outline_view(const Site& site, const Creation& creation);

void create(Site& site, const Creation& creation, const CheckCancel& check_cancel,
            const Install& install);
void rebuild(Site& site, ObjectId view, bool forces, const CheckCancel& check_cancel);

/// Raises 55000 if the view has taken in records that their stream no longer has.
void check_not_trimmed(const Site& site, const tables::Table& table, const View& view,
                       std::string_view action);

/// Changes the definitions in a transaction of its own, unless `edit` says that it has not.
void redefine(const Workshop& workshop, const Caller& caller, const CheckCancel& check_cancel,
              const std::function<bool(tables::Definitions&)>& edit);

}  // namespace weir::views
