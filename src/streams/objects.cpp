#include "streams/streams_state.hpp"

namespace weir::streams {

using catalog::Catalog;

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
    if (object.kind == Object::Kind::view && catalog.find(tenant, object.name)) {
      return stream_exists(object.name);
    }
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
