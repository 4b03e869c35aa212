#include "streams/restore_points.hpp"

#include "rewriter/rewriter.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {

Result<PinnedPoint> pin_restore_point(Streams& streams) {
  Streams::State& state = streams.state();
  Pin objects =
      state.runtime.await<Pin>([&](auto done) { state.rewriter->hold_objects(std::move(done)); });
  WEIR_LET(pinned, state.runtime.await<Result<shard::Archiver::Pinned>>(
                       [&](auto done) { state.storage->archiver().pin(std::move(done)); }));
  return PinnedPoint{
      pinned.point,
      {{shard::manifest_name(pinned.point), shard::frame_manifest(pinned.point)},
       {tier2_identity_name, state.storage->identity().framed()}},
      std::make_shared<std::pair<Pin, Pin>>(std::move(objects), std::move(pinned.pin))};
}

}  // namespace weir::streams
