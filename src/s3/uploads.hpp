#pragma once

#include <aws/s3/model/CompletedPart.h>

#include <mutex>
#include <set>

#include "base/buffer.hpp"
#include "s3/client.hpp"
#include "tier2/puts_under_way.hpp"

namespace weir::s3 {

/// Puts objects of any size, the large ones as parts side by side, and clears away the parts of
/// uploads that never ended. Calls block. Thread-safe.
class Uploads {
 public:
  static constexpr size_t part_bytes = 8 * mib;

  /// Yields a range of the object, which starts at a whole sector, and may keep it in `holder`. It
  /// is called on several threads.
  using Source = std::function<Result<ByteView>(uint64_t position, size_t bytes, Pin& holder)>;

  explicit Uploads(Client& client);

  /// Returns the object's version, which is empty unless the bucket keeps them.
  [[nodiscard]] Result<std::string> put(const std::string& key, uint64_t bytes,
                                        const Source& source);
  /// Aborts the uploads of keys that start with `prefix`, but for those under way here.
  [[nodiscard]] Status sweep(const std::string& prefix);

 private:
  struct Upload {
    std::string key;
    std::string id;
  };

  [[nodiscard]] Result<std::string> put_in_parts(const std::string& key, uint64_t bytes,
                                                 const Source& source);
  [[nodiscard]] Result<std::vector<model::CompletedPart>> send_parts(const Upload& upload,
                                                                     uint64_t bytes,
                                                                     const Source& source);
  [[nodiscard]] Result<model::CompletedPart> send_part(const Upload& upload, size_t index,
                                                       ByteView bytes);
  /// Of the keys that start with `prefix`, looking among those that the service lists for `asked`.
  [[nodiscard]] Status abort_idle(const std::string& asked, const std::string& prefix);
  /// Aborts what is left of the key's uploads, or has the next sweep do so.
  Status clear_up_after(const std::string& key);

  Client& client_;
  tier2::PutsUnderWay under_way_;
  std::mutex mutex_;
  std::set<std::string> uncleared_keys_;
  std::unique_ptr<Executor> threads_;
};

}  // namespace weir::s3
