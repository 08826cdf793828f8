#pragma once

#include "proto/file_server.pb.h"

namespace rung {

// One end of a stream that carries files. Calls block, and return false once it has ended.
class ParcelStream {
 public:
  virtual ~ParcelStream() = default;
  virtual bool send(const v1::Parcel& parcel) = 0;
  virtual bool receive(v1::Parcel& parcel) = 0;
  // Ends it, and any call that is waiting. Only this is thread-safe.
  virtual void cancel() = 0;
};

}  // namespace rung
