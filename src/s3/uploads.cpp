#include "s3/uploads.hpp"

#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/ListMultipartUploadsRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <future>

namespace weir::s3 {
namespace {

/// For all uploads together. Each holds one part in memory.
constexpr unsigned upload_threads = 4;
constexpr uint64_t max_parts = 10'000;
constexpr size_t max_uncleared_keys = 10'000;

}  // namespace

Uploads::Uploads(Client& client)
    : client_(client), threads_(system_runtime().make_executor("weir-upload", upload_threads)) {}

Result<std::string> Uploads::put(const std::string& key, uint64_t bytes, const Source& source) {
  if (bytes > part_bytes) {
    Result<std::string> version = put_in_parts(key, bytes, source);
    // Even after a success, since an earlier attempt or an earlier process may have left parts.
    std::ignore = clear_up_after(key);
    return version;
  }
  Pin holder;
  WEIR_LET(contents, source(0, bytes, holder));
  const Payload payload(contents);
  auto request = client_.request<model::PutObjectRequest>(key);
  WEIR_LET(answer, client_.send("write", key, [&] {
    payload.attach_to(request);
    return client_.sdk().PutObject(request);
  }));
  return answer.GetVersionId();
}

Result<std::string> Uploads::put_in_parts(const std::string& key, uint64_t bytes,
                                          const Source& source) {
  const Pin under_way = under_way_.begin(key);
  auto creation = client_.request<model::CreateMultipartUploadRequest>(key);
  creation.SetChecksumAlgorithm(model::ChecksumAlgorithm::CRC32C);
  WEIR_LET(created, client_.send("write", key,
                                 [&] { return client_.sdk().CreateMultipartUpload(creation); }));
  const Upload upload{key, created.GetUploadId()};

  const auto complete = [&](std::vector<model::CompletedPart> parts) {
    auto request = client_.request<model::CompleteMultipartUploadRequest>(key);
    request.SetUploadId(upload.id);
    request.SetMultipartUpload(model::CompletedMultipartUpload().WithParts(std::move(parts)));
    return client_.send("write", key,
                        [&] { return client_.sdk().CompleteMultipartUpload(request); });
  };
  WEIR_LET(completed, send_parts(upload, bytes, source).and_then(complete));
  return completed.GetVersionId();
}

Result<std::vector<model::CompletedPart>> Uploads::send_parts(const Upload& upload, uint64_t bytes,
                                                              const Source& source) {
  const uint64_t step_bytes = round_up(bytes / max_parts + 1, part_bytes);
  std::vector<model::CompletedPart> parts(round_up(bytes, step_bytes) / step_bytes);
  std::atomic<bool> has_failed = false;
  const auto send = [&](size_t index) -> Status {
    if (has_failed) return {};
    Pin holder;
    const uint64_t position = index * step_bytes;
    auto part =
        source(position, std::min(step_bytes, bytes - position), holder)
            .and_then([&](ByteView contents) { return send_part(upload, index, contents); });
    if (!part) has_failed = true;
    return part.transform([&](const model::CompletedPart& sent) { parts[index] = sent; });
  };
  std::vector<std::future<Status>> outcomes;
  for (size_t index = 0; index < parts.size(); ++index) {
    std::packaged_task<Status()> task([&send, index] { return send(index); });
    outcomes.push_back(task.get_future());
    threads_->post(std::move(task));
  }
  for (const auto& outcome : outcomes) outcome.wait();
  for (auto& outcome : outcomes) WEIR_TRY(outcome.get());
  return parts;
}

Result<model::CompletedPart> Uploads::send_part(const Upload& upload, size_t index,
                                                ByteView bytes) {
  const Payload payload(bytes);
  auto request = client_.request<model::UploadPartRequest>(upload.key);
  request.SetUploadId(upload.id);
  request.SetPartNumber(static_cast<int>(index + 1));
  WEIR_LET(answer, client_.send("write", upload.key, [&] {
    payload.attach_to(request);
    return client_.sdk().UploadPart(request);
  }));
  model::CompletedPart part;
  part.SetPartNumber(request.GetPartNumber());
  part.SetETag(answer.GetETag());
  part.SetChecksumCRC32C(payload.checksum());
  return part;
}

Status Uploads::sweep(const std::string& prefix) {
  const std::set<std::string> keys = [this] {
    const std::scoped_lock lock(mutex_);
    return uncleared_keys_;
  }();
  for (const std::string& key : keys) WEIR_TRY(clear_up_after(key));
  // MinIO takes a prefix for a whole key, and with none lists only what began since its own start.
  return abort_idle("", prefix);
}

Status Uploads::clear_up_after(const std::string& key) {
  Status cleared = abort_idle(key, key);
  const std::scoped_lock lock(mutex_);
  if (cleared) {
    uncleared_keys_.erase(key);
  } else if (uncleared_keys_.size() < max_uncleared_keys) {
    uncleared_keys_.insert(key);
  }
  return cleared;
}

Status Uploads::abort_idle(const std::string& asked, const std::string& prefix) {
  auto listing = client_.request<model::ListMultipartUploadsRequest>();
  if (!asked.empty()) listing.SetPrefix(asked);
  while (true) {
    WEIR_LET(page, client_.send("list the unfinished uploads of", prefix,
                                [&] { return client_.sdk().ListMultipartUploads(listing); }));
    for (const model::MultipartUpload& upload : page.GetUploads()) {
      const std::string& key = upload.GetKey();
      if (!key.starts_with(prefix)) continue;
      auto request = client_.request<model::AbortMultipartUploadRequest>(key);
      request.SetUploadId(upload.GetUploadId());
      const Status aborted = under_way_.unless_putting(key, [&] {
        return client_
            .send("abort an upload of", key,
                  [&] { return client_.sdk().AbortMultipartUpload(request); })
            .transform([](const auto&) {});
      });
      if (!aborted && aborted.error().code != ErrorCode::not_found) return aborted;
    }
    if (!page.GetIsTruncated()) return {};
    listing.SetKeyMarker(page.GetNextKeyMarker());
    listing.SetUploadIdMarker(page.GetNextUploadIdMarker());
  }
}

}  // namespace weir::s3
