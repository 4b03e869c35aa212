#include "streams/streams_state.hpp"

namespace weir::streams {

Pin Streams::vacuum(const Caller& /*caller*/, StreamHandle /*stream*/, Callback<Status> done) {
  done(fail(ErrorCode::unsupported, "nothing can be vacuumed"));
  return nullptr;
}

}  // namespace weir::streams
