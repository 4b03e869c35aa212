#include "sim/disk.hpp"

#include <algorithm>

namespace weir::sim {
namespace {

constexpr size_t tear_bytes = 512;

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

void overwrite(Bytes& contents, uint64_t position, ByteView bytes) {
  if (contents.size() < position + bytes.size()) contents.resize(position + bytes.size());
  bytes.copy(contents.data() + position, bytes.size());
}

void apply_names(auto& names, const auto& change) {
  for (const auto& [path, node] : change) {
    if (node) {
      names[path] = node;
    } else {
      names.erase(path);
    }
  }
}

}  // namespace

class SimulatedDisk::OpenFile final : public File {
 public:
  OpenFile(SimulatedDisk& disk, std::shared_ptr<Node> node, std::string path, OpenMode mode)
      : disk_(disk), node_(std::move(node)), path_(std::move(path)), mode_(mode) {}

  Status read(uint64_t position, std::span<char> into) override {
    check_alignment(position, {into.data(), into.size()});
    ++disk_.read_count_;
    if (position + into.size() > node_->visible.size()) {
      return fail(ErrorCode::damaged, "{} ends too soon", path_);
    }
    node_->visible.copy(into.data(), into.size(), position);
    return {};
  }

  void prefetch(uint64_t /*position*/, size_t /*bytes*/) override {}

  Status write(uint64_t position, ByteView bytes) override {
    check_alignment(position, bytes);
    WEIR_TRY(disk_.begin_change("write", path_));
    WEIR_TRY(disk_.claim_space(*node_, position + bytes.size(), path_));
    overwrite(node_->visible, position, bytes);
    node_->unsynced.push_back({position, Bytes(bytes)});
    disk_.written_bytes_ += bytes.size();
    return {};
  }

  Status allocate(uint64_t bytes) override {
    return resize(std::max<uint64_t>(bytes, node_->visible.size()), "allocate");
  }

  Status truncate(uint64_t bytes) override { return resize(bytes, "truncate"); }

  Status sync() override {
    if (Status begun = disk_.begin_change("sync", path_); !begun) {
      if (!disk_.is_halted()) disk_.settle(*node_);
      return begun;
    }
    if (disk_.ignores_syncs) return {};
    for (const auto& [position, bytes] : std::exchange(node_->unsynced, {})) {
      if (bytes.empty()) node_->durable.resize(position);
      overwrite(node_->durable, position, bytes);
    }
    return {};
  }

  Result<uint64_t> size() override { return node_->visible.size(); }

 private:
  void check_alignment(uint64_t position, ByteView bytes) const {
    const uint64_t all = position | bytes.size() | reinterpret_cast<uintptr_t>(bytes.data());
    WEIR_ASSERT(mode_ == OpenMode::read || mode_ == OpenMode::write || all % sector_bytes == 0);
  }

  Status resize(uint64_t bytes, std::string_view action) {
    WEIR_TRY(disk_.begin_change(action, path_));
    WEIR_TRY(disk_.claim_space(*node_, bytes, path_));
    node_->visible.resize(bytes);
    node_->unsynced.push_back({bytes});
    return {};
  }

  SimulatedDisk& disk_;
  std::shared_ptr<Node> node_;
  std::string path_;
  OpenMode mode_;
};

Result<std::unique_ptr<File>> SimulatedDisk::open(const std::string& path, OpenMode mode) {
  if ((mode == OpenMode::write || mode == OpenMode::direct) && !visible_.contains(path)) {
    WEIR_TRY(begin_change("create", path));
    WEIR_TRY(find(parent_of(path)));
    change_names({{path, std::make_shared<Node>()}});
  }
  WEIR_LET(node, find(path));
  return std::make_unique<OpenFile>(*this, node, path, mode);
}

Status SimulatedDisk::make_directory(const std::string& path) {
  if (path.empty()) return {};
  WEIR_TRY(make_directory(parent_of(path)));
  if (!visible_.contains(path)) {
    WEIR_TRY(begin_change("create", path));
    change_names({{path, std::make_shared<Node>(true)}});
  }
  return sync_directory(parent_of(path));
}

Status SimulatedDisk::sync_directory(const std::string& path) {
  WEIR_TRY(begin_change("sync", path));
  std::erase_if(unsynced_names_, [&](const Names& change) {
    if (parent_of(change.begin()->first) != path) return false;
    apply_names(durable_, change);
    return true;
  });
  return {};
}

Result<std::vector<std::string>> SimulatedDisk::list(const std::string& path) {
  WEIR_LET(node, find(path));
  if (!node->is_directory) return fail(ErrorCode::io, "{} is not a directory", path);
  std::vector<std::string> names;
  const std::string prefix = path + "/";
  for (auto entry = visible_.lower_bound(prefix);
       entry != visible_.end() && entry->first.starts_with(prefix); ++entry) {
    if (entry->first.rfind('/') == path.size()) names.push_back(entry->first.substr(prefix.size()));
  }
  return names;
}

Status SimulatedDisk::rename(const std::string& from, const std::string& to) {
  WEIR_ASSERT(parent_of(from) == parent_of(to));
  WEIR_TRY(begin_change("rename", to));
  WEIR_LET(node, find(from));
  change_names({{from, nullptr}, {to, node}});
  return {};
}

Status SimulatedDisk::link(const std::string& from, const std::string& to) {
  if (!can_link) return fail(ErrorCode::unsupported, "cannot link {}", to);
  WEIR_TRY(begin_change("link", to));
  WEIR_LET(node, find(from));
  WEIR_ASSERT(!visible_.contains(to));
  change_names({{to, node}});
  return {};
}

Status SimulatedDisk::remove(const std::string& path) {
  if (!visible_.contains(path)) return {};
  WEIR_TRY(begin_change("remove", path));
  change_names({{path, nullptr}});
  return {};
}

Result<Pin> SimulatedDisk::lock(const std::string& path) {
  if (!locks_[path].expired()) return fail(ErrorCode::unavailable, "{} is locked", path);
  Pin pin = std::make_shared<int>();
  locks_[path] = pin;
  return pin;
}

void SimulatedDisk::lose_power() {
  for (const Names& change : std::exchange(unsynced_names_, {})) {
    if (random_.one_in(2)) apply_names(durable_, change);
  }
  // A directory sorts before its contents, which vanish with it.
  visible_.clear();
  for (const auto& [path, node] : durable_) {
    if (!find(parent_of(path))) continue;
    settle(*node);
    visible_[path] = node;
  }
  durable_ = visible_;
  resume();
}

void SimulatedDisk::settle(Node& node) {
  if (node.unsynced.empty()) return;
  for (const auto& [position, bytes] : std::exchange(node.unsynced, {})) {
    const uint64_t fate = random_.below(4);
    if (fate == 0) continue;
    if (bytes.empty()) node.durable.resize(position);
    for (size_t done = 0; done < bytes.size(); done += tear_bytes) {
      Bytes piece = bytes.substr(done, tear_bytes);
      if (fate >= 2 && random_.one_in(4)) continue;
      if (fate == 3 && random_.one_in(4))
        std::ranges::generate(piece, [this] { return random_.next(); });
      overwrite(node.durable, position + done, piece);
    }
  }
  node.visible = node.durable;
}

uint64_t SimulatedDisk::used_bytes() const {
  std::set<const Node*> counted;
  uint64_t bytes = 0;
  for (const auto& [path, node] : visible_) {
    if (counted.insert(node.get()).second) bytes += node->visible.size();
  }
  return bytes;
}

std::vector<std::string> SimulatedDisk::files(std::string_view part) const {
  std::vector<std::string> paths;
  for (const auto& [path, node] : visible_) {
    if (!node->is_directory && path.contains(part)) paths.push_back(path);
  }
  return paths;
}

void SimulatedDisk::tamper(const std::string& path, const std::function<void(Bytes&)>& change) {
  Node& node = *visible_.at(path);
  change(node.visible);
  node.durable = node.visible;
  node.unsynced.clear();
}

Status SimulatedDisk::begin_change(std::string_view action, const std::string& path) {
  if (is_halted() || (should_fail && should_fail(action, path))) {
    return fail(ErrorCode::io, "cannot {} {}: simulated failure", action, path);
  }
  if (changes_until_halt_ != never) --changes_until_halt_;
  return {};
}

Status SimulatedDisk::claim_space(const Node& node, uint64_t new_size,
                                  const std::string& path) const {
  if (capacity_bytes == never || new_size <= node.visible.size() ||
      used_bytes() + new_size - node.visible.size() <= capacity_bytes) {
    return {};
  }
  return fail(ErrorCode::disk_full, "no space for {}", path);
}

auto SimulatedDisk::find(const std::string& path) const -> Result<std::shared_ptr<Node>> {
  if (path.empty()) return nullptr;
  const auto found = visible_.find(path);
  if (found == visible_.end()) return fail(ErrorCode::not_found, "there is no {}", path);
  return found->second;
}

void SimulatedDisk::change_names(Names change) {
  apply_names(visible_, change);
  unsynced_names_.push_back(std::move(change));
}

}  // namespace weir::sim
