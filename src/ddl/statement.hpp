#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dialect/failure.hpp"

namespace weir::reactions {
class Processor;
}
namespace weir::sql {
class Settings;
}
namespace weir::tables {
class Database;
}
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
  /// The statement sets it if it has touched the catalog of streams. Blocks.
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

/// At start-up: removes the claims to names, and the published streams, that no table has. Blocks.
[[nodiscard]] Status remove_leftovers(tables::Database& database);

}  // namespace weir::ddl
