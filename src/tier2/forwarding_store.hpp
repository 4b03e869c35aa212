#pragma once

#include "tier2/object_store.hpp"

namespace weir::tier2 {

/// Passes every call to another store, which outlives it. A decorator overrides what it changes.
class ForwardingStore : public ObjectStore {
 public:
  explicit ForwardingStore(ObjectStore& inner) : inner_(inner) {}

  Status put(const std::string& name, ByteView contents) override {
    return inner_.put(name, contents);
  }
  Status put_file(const std::string& name, const std::string& path) override {
    return inner_.put_file(name, path);
  }
  Result<std::string> put_if(const std::string& name, ByteView contents,
                             const std::optional<std::string>& tag) override {
    return inner_.put_if(name, contents, tag);
  }
  Status settle(const std::string& name) override { return inner_.settle(name); }
  Result<Bytes> get(const std::string& name) override { return inner_.get(name); }
  Result<Tagged> get_tagged(const std::string& name) override { return inner_.get_tagged(name); }
  Result<uint64_t> size(const std::string& name) override { return inner_.size(name); }
  Status read(const std::string& name, uint64_t position, std::span<char> into) override {
    return inner_.read(name, position, into);
  }
  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override {
    return inner_.read_bulk(name, position, into);
  }
  void prefetch(const std::string& name, uint64_t position, size_t bytes) override {
    inner_.prefetch(name, position, bytes);
  }
  Result<std::vector<std::string>> list(const std::string& folder) override {
    return inner_.list(folder);
  }
  Result<std::vector<Listed>> list_sizes(const std::string& folder) override {
    return inner_.list_sizes(folder);
  }
  Status remove(const std::string& name) override { return inner_.remove(name); }
  Status sweep(const std::string& folder) override { return inner_.sweep(folder); }
  [[nodiscard]] std::string describe(const std::string& name) const override {
    return inner_.describe(name);
  }
  [[nodiscard]] bool is_remote() const override { return inner_.is_remote(); }
  void stop_waiting() override { inner_.stop_waiting(); }
  ObjectStore& uncached() override { return inner_.uncached(); }
  bool is_cached(const std::string& name) override { return inner_.is_cached(name); }
  void forget(const std::string& name) override { inner_.forget(name); }

 protected:
  [[nodiscard]] ObjectStore& inner() const { return inner_; }

 private:
  ObjectStore& inner_;
};

}  // namespace weir::tier2
