#include "sql/named_cursors.hpp"

#include "dialect/priority.hpp"

namespace weir::sql {
namespace {

/// Each keeps a query running, or its rows.
constexpr size_t max_declared_cursors = 64;

std::unexpected<Failure> no_such_cursor(const std::string& name) {
  return refuse(Condition::invalid_cursor_name, R"(cursor "{}" does not exist)", name);
}

}  // namespace

struct NamedCursors::Declared {
  /// Returns how many rows it has passed, which is fewer than `count` at the end.
  Outcome<size_t> skip(size_t count) {
    size_t passed = 0;
    WEIR_TRY(repeat_politely([&]() -> Outcome<bool> {
      if (passed == count) return false;
      WEIR_LET(rows, fetch(count - passed));
      passed += rows != nullptr ? rows->count : 0;
      return rows != nullptr;
    }));
    return passed;
  }

  Outcome<const Rows*> fetch(size_t max_rows) {
    if (!query) return no_such_cursor(name);
    if (has_failed) {
      return refuse(Condition::object_not_in_prerequisite_state, R"(portal "{}" cannot be run)",
                    name);
    }
    has_failed = true;
    WEIR_LET(rows, query->fetch(max_rows));
    has_failed = false;
    if (rows != nullptr) position += rows->count;
    return rows;
  }

  std::string name;
  bool is_binary = false;
  bool is_held = false;
  /// Null once it is closed.
  std::unique_ptr<QueryCursor> query;
  /// Of the loan that its query began with, or 0 once its transaction has committed.
  uint64_t loan = 0;
  size_t position = 0;
  bool has_failed = false;
};

/// Passes over some rows of a declared cursor, and then gives some.
class NamedCursors::Fetching final : public Cursor {
 public:
  Fetching(std::shared_ptr<Declared> declared, size_t skipped, size_t wanted)
      : Cursor(declared->query->columns()),
        declared_(std::move(declared)),
        skipped_(skipped),
        wanted_(wanted) {}

  [[nodiscard]] bool prefers_binary() const override { return declared_->is_binary; }
  [[nodiscard]] std::string tag(size_t rows) const override {
    return "FETCH " + std::to_string(rows);
  }

 private:
  Outcome<const Rows*> next(size_t max_rows) override {
    if (skipped_ > 0) WEIR_TRY(declared_->skip(std::exchange(skipped_, 0)));
    if (wanted_ == 0) return nullptr;
    WEIR_LET(rows, declared_->fetch(std::min(wanted_, max_rows)));
    if (rows != nullptr) wanted_ -= rows->count;
    return rows;
  }

  std::shared_ptr<Declared> declared_;
  size_t skipped_;
  size_t wanted_;
};

Outcome<void> NamedCursors::declare(const StatementHandle& statement,
                                    std::span<const Argument> arguments) {
  const auto& declare = std::get<Declare>(statement->body);
  if (!declare.is_held && workspace_.status() == TransactionStatus::idle) {
    return refuse(Condition::no_active_sql_transaction,
                  "DECLARE CURSOR can only be used in transaction blocks");
  }
  if (declared_.contains(declare.name)) {
    return refuse(Condition::duplicate_cursor, R"(cursor "{}" already exists)", declare.name);
  }
  if (declared_.size() == max_declared_cursors) {
    return refuse(Condition::program_limit_exceeded, "a session can have {} cursors; close some",
                  max_declared_cursors);
  }
  std::optional<std::vector<Column>> columns;
  WEIR_LET(query, QueryCursor::open(workspace_, statement, declare.query, arguments, columns));
  declared_[declare.name] = std::make_shared<Declared>(
      declare.name, declare.is_binary, declare.is_held, std::move(query), workspace_.loan_count());
  return {};
}

Outcome<std::unique_ptr<Cursor>> NamedCursors::start(const Fetch& fetch) {
  using enum Fetch::Direction;
  const auto found = declared_.find(fetch.name);
  if (found == declared_.end()) return no_such_cursor(fetch.name);
  const std::shared_ptr<Declared> declared = found->second;
  const size_t passed = fetch.direction == absolute ? declared->position : 0;
  // A count of zero asks for the current row again, which a cursor at its start does not have.
  const bool stays = fetch.count == passed && (fetch.is_move || declared->position == 0);
  if (fetch.direction == backward || (fetch.count <= passed && !stays)) {
    return refuse(Condition::object_not_in_prerequisite_state, "cursor can only scan forward");
  }
  const size_t distance = fetch.count - passed;
  const size_t wanted = fetch.direction == forward ? distance : std::min<size_t>(distance, 1);
  if (!fetch.is_move) return std::make_unique<Fetching>(declared, distance - wanted, wanted);
  return defer({}, [=]() -> Outcome<Completion> {
    WEIR_TRY(declared->skip(distance - wanted));
    WEIR_LET(moved, declared->skip(wanted));
    return Completion{"MOVE " + std::to_string(stays && declared->position > 0 ? 1 : moved)};
  });
}

Outcome<void> NamedCursors::close(const std::string& name) {
  const auto closed = declared_.extract(name);
  if (!closed) return no_such_cursor(name);
  closed.mapped()->query.reset();
  return {};
}

void NamedCursors::close_all() {
  for (const auto& [name, declared] : std::exchange(declared_, {})) declared->query.reset();
}

Outcome<void> NamedCursors::hold() {
  for (const auto& [name, declared] : declared_) {
    if (declared->is_held && declared->loan > 0) WEIR_TRY(declared->query->hold());
  }
  return {};
}

void NamedCursors::keep_held() {
  for (const auto& [name, declared] : declared_) {
    if (declared->is_held) declared->loan = 0;
  }
}

void NamedCursors::close_since(uint64_t loans) {
  std::erase_if(declared_, [&](const auto& entry) {
    if (entry.second->loan > loans) entry.second->query.reset();
    return !entry.second->query;
  });
}

}  // namespace weir::sql
