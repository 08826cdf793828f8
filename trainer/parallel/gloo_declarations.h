#pragma once

// LibTorch holds Gloo but ships none of its headers, five of which ProcessGroupGloo.hpp includes.
// These declarations let that header compile; every use of the types is inside LibTorch. They stand
// under those five names in stand_ins/, where the compiler looks if it finds no real ones.

#include <chrono>
#include <string>
#include <vector>

namespace gloo {

class Context {
 public:
  // Named by an inline function of the header that rung never calls.
  void setTimeout(std::chrono::milliseconds timeout);
};

namespace transport {
class Device;
class UnboundBuffer {};
}  // namespace transport

namespace rendezvous {
class Store {
 public:
  virtual ~Store() = default;
  virtual void set(const std::string& key, const std::vector<char>& value) = 0;
  virtual std::vector<char> get(const std::string& key) = 0;
  virtual void wait(const std::vector<std::string>& keys) = 0;
  virtual void wait(const std::vector<std::string>& keys,
                    const std::chrono::milliseconds& timeout) = 0;
};
}  // namespace rendezvous

}  // namespace gloo
