#pragma once

#include <mutex>
#include <thread>

#include "backup/taking.hpp"
#include "cli/http_call.hpp"

namespace weir::cli {

/// A restore point that a server keeps for as long as this lives and can reach it.
class HeldPoint final : public backup::Origin {
 public:
  /// The server grants a `destination` to one backup at a time. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<HeldPoint>> hold(const std::string& server_url,
                                                               std::string_view destination);

  [[nodiscard]] const backup::Point& point() const override { return point_; }
  [[nodiscard]] Result<uint64_t> read(const std::string& name, uint64_t position,
                                      std::span<char> into) override;
  [[nodiscard]] Status confirm() override;

 private:
  HeldPoint(const std::string& server_url, const std::string& hold_path)
      : server_url_(server_url), hold_(server_url, hold_path) {}

  /// Yields the part of `into` that was filled.
  [[nodiscard]] Result<ByteView> get(const CurlHandle& handle, const std::string& query,
                                     std::span<char> into) const;
  /// It comes back to the idle ones, with its connection, when it is dropped.
  [[nodiscard]] std::shared_ptr<const CurlHandle> borrow_handle();
  void keep_renewing(const std::stop_token& stop);

  const std::string server_url_;
  LineCall hold_;
  std::string path_;
  backup::Point point_;
  std::mutex mutex_;
  std::vector<CurlHandle> idle_handles_;
  std::jthread renewer_;
};

}  // namespace weir::cli
