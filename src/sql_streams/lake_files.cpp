#include "sql_streams/lake_files.hpp"

#include <duckdb/common/file_system.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/storage/external_file_cache.hpp>

#include "lake/checked_file.hpp"

namespace weir::sql_streams {
namespace {

/// One path stands for all files, as DuckDB remembers every path that it has opened.
constexpr const char* lake_path = "weir-lake:";
constexpr const char* address_option = "weir_file";

struct LakeHandle final : duckdb::FileHandle {
  LakeHandle(duckdb::FileSystem& system, duckdb::FileOpenFlags given, const lake::CheckedFile& file)
      : FileHandle(system, lake_path, given), bytes(file) {}

  void Close() override {}

  const lake::CheckedFile& bytes;
};

class LakeFileSystem final : public duckdb::FileSystem {
 public:
  std::string GetName() const override { return "LakeFileSystem"; }
  bool CanHandleFile(const std::string& path) override { return path == lake_path; }
  bool CanSeek() override { return true; }
  /// So the Parquet reader takes each column of a row group in one read.
  bool OnDiskFile(duckdb::FileHandle& /*handle*/) override { return false; }
  duckdb::timestamp_t GetLastModifiedTime(duckdb::FileHandle& /*handle*/) override {
    return duckdb::timestamp_t(0);
  }

  int64_t GetFileSize(duckdb::FileHandle& handle) override {
    return static_cast<int64_t>(handle.Cast<LakeHandle>().bytes.file().object.size_bytes);
  }

  using FileSystem::Read;
  void Read(duckdb::FileHandle& handle, void* buffer, int64_t size,
            duckdb::idx_t position) override {
    const Status outcome = handle.Cast<LakeHandle>().bytes.read(
        position, {static_cast<char*>(buffer), static_cast<size_t>(size)});
    if (!outcome) throw duckdb::Exception(duckdb::ExceptionType::IO, outcome.error().message);
  }

 private:
  bool SupportsOpenFileExtended() const override { return true; }

  duckdb::unique_ptr<duckdb::FileHandle> OpenFileExtended(
      const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
      duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    if (!file.extended_info || !file.extended_info->options.contains(address_option)) {
      throw duckdb::PermissionException("%s is for the server's own use", lake_path);
    }
    const auto* const bytes = std::bit_cast<const lake::CheckedFile*>(
        file.extended_info->options.at(address_option).GetPointer());
    return duckdb::make_uniq<LakeHandle>(*this, flags, *bytes);
  }
};

}  // namespace

void install_lake_files(duckdb::DatabaseInstance& instance) {
  instance.GetFileSystem().RegisterSubSystem(duckdb::make_uniq<LakeFileSystem>());
  instance.config.AddAllowedPath(lake_path);
  // It goes by path, and would keep erased values.
  duckdb::ExternalFileCache::Get(instance).SetEnabled(false);
}

duckdb::OpenFileInfo describe_file(const lake::CheckedFile& file) {
  duckdb::OpenFileInfo info(lake_path);
  info.extended_info = duckdb::make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
  info.extended_info->options[address_option] =
      duckdb::Value::POINTER(std::bit_cast<uintptr_t>(&file));
  return info;
}

}  // namespace weir::sql_streams
