#pragma once

#include <functional>
#include <memory>

#include "tier2/object_store.hpp"

namespace weir::backup {

/// A directory or an `s3://bucket/prefix` that a user has named. Calls block.
class Place {
 public:
  /// Fills `into` from a position in an object. It is called on several threads at once.
  using Read = std::function<Status(uint64_t position, std::span<char> into)>;
  /// Gives the name for bytes with this checksum, or refuses them.
  using Naming = std::function<Result<std::string>(uint32_t checksum)>;

  /// Makes nothing: a directory that is missing is empty.
  [[nodiscard]] static Result<Place> open(const std::string& location);

  /// The same however it was spelled.
  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] bool is_directory() const { return location_.starts_with('/'); }
  [[nodiscard]] bool contains(const Place& other) const;
  [[nodiscard]] tier2::ObjectStore& store() const { return *store_; }

  /// The files and folders at its top, sorted, but for what a new file system has there.
  [[nodiscard]] Result<std::vector<std::string>> entries() const;

  /// Durably stores an object of any size in bounded memory, by way of a file. In a directory that
  /// is `scratch`, which a crash may leave behind. Otherwise it is temporary and has no name.
  [[nodiscard]] Status receive(uint64_t bytes, const Read& read, const std::string& scratch,
                               const Naming& naming) const;
  /// Durably removes a folder and all that is in it.
  [[nodiscard]] Status remove_folder(const std::string& folder) const;

 private:
  Place(std::string location, std::shared_ptr<tier2::ObjectStore> store)
      : location_(std::move(location)), store_(std::move(store)) {}

  std::string location_;
  std::shared_ptr<tier2::ObjectStore> store_;
};

}  // namespace weir::backup
