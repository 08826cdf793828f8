#include "transfer/grants.h"

namespace rung {

void Grants::admit(std::uint64_t worker) {
  const std::lock_guard lock(mutex_);
  accounts_.try_emplace({worker});
}

void Grants::grant(Holder holder, Grant grant) {
  end_attempt(holder);
  const std::lock_guard lock(mutex_);
  accounts_[holder].use = std::make_shared<Use>(std::move(grant));
}

void Grants::end_attempt(Holder holder) {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(holder);
  if (account == accounts_.end() || !account->second.use) return;
  account->second.use->is_over = true;
  account->second.published.clear();
}

void Grants::withdraw(Holder holder) {
  end_attempt(holder);
  const std::lock_guard lock(mutex_);
  accounts_.erase(holder);
}

std::shared_ptr<Grants::Turn> Grants::turn_of(Holder holder) const {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(holder);
  return account == accounts_.end() ? nullptr : account->second.turn;
}

std::shared_ptr<const Grants::Use> Grants::use_of(Holder holder) const {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(holder);
  return account == accounts_.end() ? nullptr : account->second.use;
}

void Grants::on_published(Holder holder, CheckpointId id, std::vector<FileRecord> files) {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(holder);
  if (account != accounts_.end()) account->second.published[id] = std::move(files);
}

std::optional<std::vector<FileRecord>> Grants::published(Holder holder, CheckpointId id) const {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(holder);
  if (account == accounts_.end() || !account->second.published.contains(id)) return std::nullopt;
  return account->second.published.at(id);
}

bool Grants::vouch_for(Holder holder, CheckpointId id, const std::vector<FileRecord>& files) {
  const std::lock_guard lock(mutex_);
  const auto found = accounts_.find(holder);
  if (found == accounts_.end()) return false;
  Account& account = found->second;
  if (!account.use || account.use->grant.attempt != id.attempt || !account.use->grant.leads()) {
    return false;
  }
  if (files.empty()) return true;
  const auto receipt = account.published.extract(id);
  return receipt && receipt.mapped() == files;
}

}  // namespace rung
