#include "sql/view_requests.hpp"

#include "dialect/duckdb_errors.hpp"
#include "rows/column_casts.hpp"
#include "rows/vectors.hpp"
#include "sql/kept_rows.hpp"
#include "sql/materialized_views.hpp"
#include "sql/query_cursor.hpp"
#include "sql/workspace.hpp"
#include "views/service.hpp"

namespace weir::sql {
namespace {

std::vector<Column> client_columns(std::span<const rows::Field> fields) {
  std::vector<std::string> names;
  std::vector<duckdb::LogicalType> types;
  for (const rows::Field& field : fields) {
    names.push_back(field.name);
    types.push_back(field.type.logical);
  }
  return result_columns(Query(), names, types);
}

Outcome<tables::ViewHandle> view_requested(Workspace& workspace, const ViewRequest& request) {
  WEIR_LET(runner, workspace.borrow());
  return find_materialized(request.name,
                           {workspace.engine(), *runner, workspace.caller(), workspace.settings(),
                            workspace.cancel(), workspace.tables()},
                           !request.subscription);
}

class SubscriptionCursor final : public Cursor {
 public:
  SubscriptionCursor(Workspace& workspace, Workspace::Loan runner,
                     std::unique_ptr<views::Subscription> subscription, bool as_json)
      : Cursor(client_columns(as_json ? std::span(&json_field(), 1)
                                      : std::span(subscription->columns()))),
        workspace_(workspace),
        runner_(std::move(runner)),
        subscription_(std::move(subscription)),
        as_json_(as_json) {}

  [[nodiscard]] bool is_endless() const override { return true; }
  [[nodiscard]] std::string tag(size_t rows) const override {
    return "SUBSCRIBE " + std::to_string(rows);
  }

 private:
  static const rows::Field& json_field() {
    static const rows::Field field{"change", rows::Type::of(duckdb::LogicalType::JSON())};
    return field;
  }

  Outcome<const Rows*> next(size_t max_rows) override {
    const Rows* given = nullptr;
    WEIR_TRY(runner_->alongside([&](duckdb::ClientContext& context) {
      given = kept_.fetch(context, columns(), max_rows, is_utc_);
      if (given != nullptr) return;
      as_json_ ? take_as_json() : take();
      given = kept_.fetch(context, columns(), max_rows, is_utc_);
    }));
    return given != nullptr ? given : &none_;
  }

  void take() {
    kept_.start(subscription_->columns());
    subscription_->next([this](rows::RowView row) { kept_.add(row); });
  }

  void take_as_json() {
    duckdb::child_list_t<duckdb::LogicalType> fields;
    for (const rows::Field& field : subscription_->columns())
      fields.emplace_back(field.name, field.type.logical);
    duckdb::Vector records(duckdb::LogicalType::STRUCT(fields), 2 * STANDARD_VECTOR_SIZE);
    size_t count = 0;
    subscription_->next([&](rows::RowView row) {
      for (size_t column = 0; column < row.size(); ++column)
        rows::write(row[column], *duckdb::StructVector::GetEntries(records)[column], count);
      ++count;
    });
    kept_.start({&json_field(), 1});
    for (size_t first = 0; first < count; first += STANDARD_VECTOR_SIZE) {
      const size_t size = std::min<size_t>(count - first, STANDARD_VECTOR_SIZE);
      duckdb::Vector part(records, first, first + size);
      duckdb::Vector texts = rows::as_json(part, size);
      texts.Flatten(size);
      for (size_t row = 0; row < size; ++row) kept_.add(std::array{rows::read(texts, row)});
    }
  }

  Workspace& workspace_;
  const Workspace::Loan runner_;
  const std::unique_ptr<views::Subscription> subscription_;
  const bool as_json_;
  const bool is_utc_ = workspace_.settings().time_zone() == "UTC";
  KeptRows kept_{workspace_.engine()};
  const Rows none_;
};

}  // namespace

Outcome<std::vector<Column>> describe_view_request(Workspace& workspace,
                                                   const ViewRequest& request) {
  WEIR_LET(view, view_requested(workspace, request));
  if (!request.subscription) return std::vector<Column>{{"QUERY PLAN", Type::text}};
  return client_columns(views::subscribed_columns(view->columns));
}

Outcome<std::unique_ptr<Cursor>> start_view_request(Workspace& workspace,
                                                    const ViewRequest& request, bool as_json) {
  WEIR_LET(view, view_requested(workspace, request));
  views::Service& service = *workspace.engine().services().views;
  const auto check_cancel = [&] { or_raise(workspace.cancel().check()); };
  if (request.subscription) {
    WEIR_LET(runner, workspace.borrow());
    WEIR_LET(subscription, catching([&] {
               return service.subscribe(workspace.caller(), view->id, *request.subscription,
                                        check_cancel);
             }));
    return std::make_unique<SubscriptionCursor>(workspace, std::move(runner),
                                                std::move(subscription), as_json);
  }
  WEIR_LET(plan,
           catching([&] { return service.explain(workspace.caller(), view->id, check_cancel); }));
  WEIR_LET(query, query_of_plan(plan));
  const auto lines = std::make_shared<PreparedStatement>(std::move(query));
  return QueryCursor::open(workspace, lines, std::get<Query>(lines->body), {}, lines->columns);
}

}  // namespace weir::sql
