#include "sim/shared_tier2.hpp"

namespace weir::sim {

SharedTier2::Link& SharedTier2::connect(Machine& machine) {
  const auto link = std::make_shared<Link>(*this, machine, machine_count_++);
  machine.options.remote_tier2 = link;
  return *link;
}

void SharedTier2::land_late_puts() {
  for (const Put& put : std::exchange(late_puts_, {})) WEIR_ASSERT(land(put));
}

Status SharedTier2::land(const Put& put) {
  if (writers_.try_emplace(put.name, put.rank).first->second != put.rank)
    violations.push_back("two machines wrote " + put.name);
  return store.put(put.name, put.contents);
}

Status SharedTier2::Link::begin(std::string_view call, const std::string& name) {
  if (on_call) on_call(call, name);
  if (machine_.disk.is_halted() || (is_flaky && shared_.random_.one_in(25)))
    return fail(ErrorCode::unavailable, "cannot {} {}: simulated failure", call, name);
  return {};
}

Status SharedTier2::Link::put(const std::string& name, ByteView contents) {
  Put put{rank_, name, Bytes(contents)};
  Status begun = begin("put", name);
  if (begun) return shared_.land(put);
  const uint64_t fate = shared_.random_.below(3);
  if (fate == 0) WEIR_TRY(shared_.land(put));
  if (fate == 1) shared_.late_puts_.push_back(std::move(put));
  return begun;
}

Status SharedTier2::Link::put_file(const std::string& name, const std::string& path) {
  WEIR_LET(contents, machine_.disk.read_file(path));
  return put(name, contents);
}

Result<std::string> SharedTier2::Link::put_if(const std::string& name, ByteView contents,
                                              const std::optional<std::string>& tag) {
  WEIR_TRY(begin("put_if", name));
  return inner().put_if(name, contents, tag);
}

Result<Bytes> SharedTier2::Link::get(const std::string& name) {
  WEIR_TRY(begin("get", name));
  return inner().get(name);
}

Result<std::vector<std::string>> SharedTier2::Link::list(const std::string& folder) {
  WEIR_TRY(begin("list", folder));
  return inner().list(folder);
}

Status SharedTier2::Link::remove(const std::string& name) {
  WEIR_TRY(begin("remove", name));
  if (const auto writer = shared_.writers_.find(name);
      writer != shared_.writers_.end() && writer->second > rank_) {
    shared_.violations.push_back("a former owner removed " + name);
  }
  return inner().remove(name);
}

}  // namespace weir::sim
