#include "s3/store.hpp"

#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <fmt/format.h>

#include <sstream>

#include "base/disk.hpp"
#include "s3/range_sink.hpp"
#include "s3/uploads.hpp"
#include "s3/versions.hpp"

namespace weir::s3 {
namespace {

using tier2::Listed;
using tier2::Tagged;

class BucketStore final : public tier2::ObjectStore {
 public:
  explicit BucketStore(Url url) : client_(std::move(url)) {}

  [[nodiscard]] const Service& service() const { return client_.service(); }

  Status check_readable() {
    auto request = client_.request<model::ListObjectsV2Request>();
    request.SetPrefix(key_of(""));
    request.SetMaxKeys(1);
    WEIR_TRY(client_.send("list", key_of(""), [&] { return sdk().ListObjectsV2(request); }));
    return {};
  }

  Status put(const std::string& name, ByteView contents) override {
    return upload(name, contents.size(), [&](uint64_t position, size_t bytes, Pin&) {
      return contents.substr(position, bytes);
    });
  }

  Status put_file(const std::string& name, const std::string& path) override {
    WEIR_LET(direct, system_disk().open(path, OpenMode::read_direct));
    WEIR_LET(cached, system_disk().open(path, OpenMode::read));
    WEIR_LET(file_bytes, cached->size());
    const auto read_part = [&](uint64_t position, size_t bytes, Pin& holder) -> Result<ByteView> {
      auto buffer = buffers_->take(bytes);
      File& file = bytes % sector_bytes == 0 ? *direct : *cached;
      WEIR_TRY(file.read(position, {buffer->data(), bytes}));
      holder = buffer;
      return ByteView(buffer->data(), bytes);
    };
    return upload(name, file_bytes, read_part);
  }

  Result<std::string> put_if(const std::string& name, ByteView contents,
                             const std::optional<std::string>& tag) override {
    const std::string key = key_of(name);
    const Payload payload(contents);
    auto request = client_.request<model::PutObjectRequest>(key);
    if (tag) {
      request.SetIfMatch(*tag);
    } else {
      request.SetIfNoneMatch("*");
    }
    auto answer = client_.send("write", key, [&] {
      payload.attach_to(request);
      return sdk().PutObject(request);
    });
    if (answer) {
      drop_replaced(key, answer->GetVersionId());
      return answer->GetETag();
    }
    const ErrorCode code = answer.error().code;
    if (code != ErrorCode::concurrent_change && code != ErrorCode::not_found) WEIR_TRY(answer);
    // What the condition met may be an earlier attempt of this very put.
    auto current = get_tagged(name);
    if (current && current->contents == contents) return std::move(current->tag);
    if (!current && current.error().code != ErrorCode::not_found) WEIR_TRY(current);
    return fail(ErrorCode::concurrent_change, "somebody else has changed {}", describe(name));
  }

  /// An object is durable before it can be seen.
  Status settle(const std::string& /*name*/) override { return {}; }

  Result<Bytes> get(const std::string& name) override {
    WEIR_LET(object, get_tagged(name));
    return std::move(object.contents);
  }

  Result<Tagged> get_tagged(const std::string& name) override {
    const auto request = client_.request<model::GetObjectRequest>(key_of(name));
    WEIR_LET(answer, client_.send("read", key_of(name), [&] { return sdk().GetObject(request); }));
    std::ostringstream contents;
    contents << answer.GetBody().rdbuf();
    return Tagged{std::move(contents).str(), answer.GetETag()};
  }

  Result<uint64_t> size(const std::string& name) override {
    const auto request = client_.request<model::HeadObjectRequest>(key_of(name));
    WEIR_LET(answer, client_.send("find", key_of(name), [&] { return sdk().HeadObject(request); }));
    return answer.GetContentLength();
  }

  Status read(const std::string& name, uint64_t position, std::span<char> into) override {
    WEIR_LET(bytes, read_bulk(name, position, into));
    if (bytes == into.size()) return {};
    return fail(ErrorCode::damaged, "{} ends before byte {}", describe(name), position + bytes);
  }

  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override {
    if (into.empty()) return 0;
    RangeSink sink(into);
    auto request = client_.request<model::GetObjectRequest>(key_of(name));
    request.SetRange(fmt::format("bytes={}-{}", position, position + into.size() - 1));
    request.SetResponseStreamFactory([&] {
      sink = RangeSink(into);
      return Aws::New<Aws::IOStream>("weir", &sink);
    });
    auto answer = client_.send("read", key_of(name), [&] { return sdk().GetObject(request); });
    if (!answer && answer.error().code == ErrorCode::offset_out_of_range) return 0;
    WEIR_TRY(answer);
    const bool starts_there =
        position == 0 || answer->GetContentRange().starts_with(fmt::format("bytes {}-", position));
    if (sink.received_bytes() == 0 || (starts_there && sink.received_bytes() <= into.size())) {
      return sink.received_bytes();
    }
    return fail(ErrorCode::io, "cannot read {}: the service ignores ranges", describe(name));
  }

  /// There is nowhere to keep what it would fetch.
  void prefetch(const std::string& /*name*/, uint64_t /*position*/, size_t /*bytes*/) override {}

  Result<std::vector<std::string>> list(const std::string& folder) override {
    WEIR_LET(entries, list_entries(folder, false));
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (Listed& entry : entries) names.push_back(std::move(entry.name));
    return names;
  }

  Result<std::vector<Listed>> list_sizes(const std::string& folder) override {
    return list_entries(folder, true);
  }

  Status remove(const std::string& name) override {
    const std::string key = key_of(name);
    const auto request = client_.request<model::DeleteObjectRequest>(key);
    WEIR_LET(answer, client_.send("delete", key, [&] { return sdk().DeleteObject(request); }));
    if (answer.GetDeleteMarker()) keeps_versions_ = true;
    return keeps_versions_ ? delete_old_versions(client_, key) : Status();
  }

  Status sweep(const std::string& folder) override {
    WEIR_TRY(uploads_.sweep(prefix_of(folder)));
    return keeps_versions_ ? delete_old_versions(client_, prefix_of(folder)) : Status();
  }

  [[nodiscard]] std::string describe(const std::string& name) const override {
    return client_.url().of_key(key_of(name));
  }

  [[nodiscard]] bool is_remote() const override { return true; }
  void stop_waiting() override { client_.stop_waiting(); }

 private:
  [[nodiscard]] const Aws::S3::S3Client& sdk() const { return client_.sdk(); }
  [[nodiscard]] std::string key_of(const std::string& name) const {
    return client_.url().prefix + name;
  }
  [[nodiscard]] std::string prefix_of(const std::string& folder) const {
    return key_of(folder.empty() ? "" : folder + "/");
  }

  Status upload(const std::string& name, uint64_t bytes, const Uploads::Source& source) {
    WEIR_LET(version, uploads_.put(key_of(name), bytes, source));
    drop_replaced(key_of(name), version);
    return {};
  }

  void drop_replaced(const std::string& key, const std::string& new_version) {
    if (new_version.empty()) return;
    keeps_versions_ = true;
    // The put has succeeded, and a sweep takes what this leaves.
    std::ignore = delete_old_versions(client_, key);
  }

  Result<std::vector<Listed>> list_entries(const std::string& folder, bool descends) {
    const std::string prefix = prefix_of(folder);
    auto request = client_.request<model::ListObjectsV2Request>();
    request.SetPrefix(prefix);
    if (!descends) request.SetDelimiter("/");
    std::vector<Listed> entries;
    while (true) {
      WEIR_LET(page, client_.send("list", prefix, [&] { return sdk().ListObjectsV2(request); }));
      for (const model::Object& object : page.GetContents()) {
        // Consoles make an empty object stand for a folder.
        if (object.GetKey().ends_with('/')) continue;
        entries.push_back(
            {object.GetKey().substr(prefix.size()), static_cast<uint64_t>(object.GetSize())});
      }
      for (const model::CommonPrefix& deeper : page.GetCommonPrefixes()) {
        entries.push_back({deeper.GetPrefix().substr(prefix.size())});
        entries.back().name.pop_back();
      }
      if (!page.GetIsTruncated()) break;
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
    std::ranges::sort(entries, {}, &Listed::name);
    return entries;
  }

  Client client_;
  Uploads uploads_{client_};
  std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>(4 * Uploads::part_bytes);
  /// Learnt from the answers to puts and deletes, which needs no further permission.
  std::atomic<bool> keeps_versions_ = false;
};

}  // namespace

Result<std::shared_ptr<tier2::ObjectStore>> open(std::string_view url) {
  WEIR_LET(parsed, Url::parse(url));
  auto store = std::make_shared<BucketStore>(std::move(parsed));
  WEIR_TRY(store->check_readable());
  return store;
}

Service service_of(const tier2::ObjectStore& store) {
  return dynamic_cast<const BucketStore&>(store).service();
}

}  // namespace weir::s3
