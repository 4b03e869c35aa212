#include "streams/streams_state.hpp"

namespace weir::streams {

using catalog::Catalog;

namespace {

/// Streams, views and tables share their names.
Status check_no_other_kind_has(const Catalog& catalog, TenantId tenant, const Object& object) {
  if (object.kind == Object::Kind::schema) return {};
  const bool is_table = object.kind == Object::Kind::table;
  const StreamHandle stream = catalog.find(tenant, object.name);
  if (stream && !(is_table && stream->config.is_published)) return stream_exists(object.name);
  if (!catalog.find(tenant, is_table ? Object::Kind::view : Object::Kind::table, object.name))
    return {};
  return fail(ErrorCode::stream_exists, "{} {} already exists", is_table ? "view" : "table",
              object.name);
}

}  // namespace

ObjectHandle Streams::find(const Caller& caller, Object::Kind kind, std::string_view name) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.find(caller.tenant, kind, name); });
}

std::vector<ObjectHandle> Streams::list(const Caller& caller, Object::Kind kind) const {
  return state_->catalog->view(
      [&](const Catalog& catalog) { return catalog.list(caller.tenant, kind); });
}

void Streams::define(const Caller& caller, Object object, bool replaces, Callback<Status> done) {
  std::string name = object.name;
  auto decide = [this, tenant = caller.tenant, object = std::move(object),
                 replaces](const Catalog& catalog) -> CatalogLog::Decision {
    WEIR_TRY(check_no_other_kind_has(catalog, tenant, object));
    if (!replaces && catalog.find(tenant, object.kind, object.name)) {
      return fail(ErrorCode::stream_exists, "{} already exists", object.name);
    }
    WEIR_TRY(state_->storage->check_space());
    return Catalog::put(tenant, object);
  };
  state_->catalog->change(caller.tenant, std::move(name), std::move(decide), std::move(done));
}

void Streams::undefine(const Caller& caller, Object::Kind kind, std::string name,
                       Callback<Status> done) {
  auto decide = [tenant = caller.tenant, kind,
                 name](const Catalog& catalog) -> CatalogLog::Decision {
    if (!catalog.find(tenant, kind, name))
      return fail(ErrorCode::not_found, "{} does not exist", name);
    return Catalog::erase(tenant, kind, name);
  };
  state_->catalog->change(caller.tenant, std::move(name), std::move(decide), std::move(done));
}

}  // namespace weir::streams
