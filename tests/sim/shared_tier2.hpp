#pragma once

#include <map>

#include "sim/machine.hpp"
#include "sim/remote_store.hpp"

namespace weir::sim {

/// A tier 2 that several machines reach over a network. It notes whether any of them harms another.
class SharedTier2 {
 public:
  /// One machine's way to it, which is down while that machine's disk is halted.
  class Link final : public tier2::ForwardingStore {
   public:
    Link(SharedTier2& shared, Machine& machine, int rank)
        : ForwardingStore(static_cast<ObjectStore&>(shared.store)),
          shared_(shared),
          machine_(machine),
          rank_(rank) {}

    Status put(const std::string& name, ByteView contents) override;
    Status put_file(const std::string& name, const std::string& path) override;
    Result<std::string> put_if(const std::string& name, ByteView contents,
                               const std::optional<std::string>& tag) override;
    Result<Bytes> get(const std::string& name) override;
    Result<std::vector<std::string>> list(const std::string& folder) override;
    Status remove(const std::string& name) override;

    /// Runs before each of those calls takes effect. The machine is paused meanwhile.
    std::function<void(std::string_view call, const std::string& name)> on_call;
    /// Makes some calls fail. A put that fails may land all the same, and much later.
    bool is_flaky = false;

   private:
    Status begin(std::string_view call, const std::string& name);

    SharedTier2& shared_;
    Machine& machine_;
    const int rank_;
  };

  explicit SharedTier2(uint64_t seed) : random_(seed) {}

  /// Makes this the machine's tier 2. Machines that come later must be the later owners.
  Link& connect(Machine& machine);
  void land_late_puts();

 private:
  struct Put {
    int rank;
    std::string name;
    Bytes contents;
  };

  Status land(const Put& put);

  Random random_;
  SimulatedDisk disk_{random_};
  int machine_count_ = 0;
  std::map<std::string, int> writers_;
  std::vector<Put> late_puts_;

 public:
  RemoteStore store{disk_, "/shared"};
  /// A name that two machines have written, or a removal of a later machine's object.
  std::vector<std::string> violations;
};

}  // namespace weir::sim
