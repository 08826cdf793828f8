#pragma once

#include <set>
#include <utility>
#include <vector>

#include "base/notice.h"

namespace rung {

// What the user is to be told after the next commit.
class NoticeQueue {
 public:
  void add(Notice notice) { notices_.push_back(std::move(notice)); }
  void add_once(const std::string& topic, Notice notice) {
    if (is_new(topic)) add(std::move(notice));
  }
  // True the first time that it is asked of a topic, for the first hundred topics.
  bool is_new(const std::string& topic) {
    return topics_.size() < kMostTopics && topics_.insert(topic).second;
  }

  std::vector<Notice> take() { return std::exchange(notices_, {}); }

 private:
  static constexpr std::size_t kMostTopics = 100;

  std::set<std::string> topics_;
  std::vector<Notice> notices_;
};

}  // namespace rung
