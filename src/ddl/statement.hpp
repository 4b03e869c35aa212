#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "dialect/failure.hpp"
#include "tables/definitions.hpp"

namespace weir::reactions {
class Processor;
}
namespace weir::sql {
class Settings;
}
namespace weir::tables {
class Database;
}  // namespace weir::tables
namespace weir::workflows {
class Service;
}

/// CREATE, ALTER and DROP of tables, indexes, sequences, routines, triggers and windows.
namespace weir::ddl {

struct Context {
  /// Its transaction is open: serial with all lanes, or optimistic. Notices go to it.
  reactions::Processor& processor;
  workflows::Service& workflows;
  const sql::Settings& settings;
  /// The statement adds to it if it has touched the catalog of streams. Blocks.
  std::function<void()> on_end;
};

class Statement {
 public:
  virtual ~Statement() = default;

  /// Changes the transaction's definitions and rows, and gives the command's tag. Failures are
  /// raised, and the caller then undoes the transaction to an earlier mark. Whenever the
  /// transaction ends, and a commit is durable, the caller calls `context.on_end`.
  virtual std::string run(Context& context) const = 0;
};

/// Null if `text`, which is one statement, is none of this folder's. It looks no name up.
[[nodiscard]] sql::Outcome<std::shared_ptr<const Statement>> read(std::string_view text);

/// `edit` adds or replaces the view, with its table if it has one.
[[nodiscard]] std::shared_ptr<const Statement> install_view(
    tables::ObjectId id, std::function<void(tables::Definitions&)> edit, bool publishes);

/// These remove the triggers, windows and views of streams that are about to be dropped, and all
/// that is defined in a schema. Unless they cascade, they raise 2BP01 if there is anything to
/// remove.
[[nodiscard]] std::shared_ptr<const Statement> drop_listeners(std::vector<StreamId> streams,
                                                              bool cascades);
[[nodiscard]] std::shared_ptr<const Statement> drop_contents(std::string schema, bool cascades);

/// Names a window or a view that has a stream's column, or unless the column `keeps_name`, a
/// trigger that mentions it, as in `window recent`. Empty if there is none.
[[nodiscard]] std::string listener_needing(const tables::Definitions& definitions, StreamId stream,
                                           std::string_view column, bool keeps_name);

/// At start-up: removes the claims to names, and the published streams, that no table has. Blocks.
[[nodiscard]] Status remove_leftovers(tables::Database& database);

}  // namespace weir::ddl
