#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "transfer/file_server.h"

namespace rung {

// A caller's stream to a file_server that runs on a thread of its own, with no network between
// them.
class MemoryStream : public ParcelStream {
 public:
  // Is shown every parcel, either way. It may change it, or return false to break the stream.
  using Meddler = std::function<bool(v1::Parcel&)>;

  MemoryStream(FileServer& file_server, Meddler meddler)
      : meddler_(std::move(meddler)),
        server_([this, &file_server] { file_server.serve(far_end_); }) {}
  ~MemoryStream() override { end(); }

  bool send(const v1::Parcel& parcel) override { return put(outward_, parcel); }
  bool receive(v1::Parcel& parcel) override { return take(inward_, parcel); }
  void cancel() override { end(); }

 private:
  struct FarEnd : ParcelStream {
    explicit FarEnd(MemoryStream& near) : near(near) {}
    bool send(const v1::Parcel& parcel) override { return near.put(near.inward_, parcel); }
    bool receive(v1::Parcel& parcel) override { return near.take(near.outward_, parcel); }
    void cancel() override { near.end(); }
    MemoryStream& near;
  };

  bool put(std::deque<v1::Parcel>& queue, v1::Parcel parcel) {
    const std::lock_guard lock(mutex_);
    has_ended_ = has_ended_ || !meddler_(parcel);
    if (!has_ended_) queue.push_back(std::move(parcel));
    changed_.notify_all();
    return !has_ended_;
  }

  // What was on its way when the stream broke still arrives.
  bool take(std::deque<v1::Parcel>& queue, v1::Parcel& parcel) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_ended_ || !queue.empty(); });
    if (queue.empty()) return false;
    parcel = std::move(queue.front());
    queue.pop_front();
    return true;
  }

  void end() {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  Meddler meddler_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<v1::Parcel> outward_, inward_;
  bool has_ended_ = false;
  FarEnd far_end_{*this};
  std::jthread server_;
};

}  // namespace rung
