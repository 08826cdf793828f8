#pragma once

#include "script/runner/epoch_reporter.h"
#include "script/runner/order_pairing.h"
#include "script/runner/saved_files.h"

namespace rung {

// Gives epochs the saves that lie beside them, where nothing is known of what the files hold. Each
// file that the program saves has an OrderPairing of its own.
class PairingByOrder {
 public:
  // The references must outlive it.
  PairingByOrder(const ScriptSpec& spec, EpochReporter& epochs, SavedFiles& files);

  // The reporter has a new epoch, and `saves` came since the one before.
  void on_epoch(const SavedFiles::Saves& saves);
  // Keeps the latest epoch's save, if that has come whole.
  void on_look();
  // The program has ended well. `went_on` if it is known to have trained after its last epoch.
  void on_exit(bool went_on);
  void lose_order();

  // Whether the latest epoch's report should wait for a save that the program's habits promise.
  bool expects_a_save() const;

 private:
  struct Series {
    OrderPairing pairing;
    std::set<Path> files;  // Of its latest save.
    std::uint64_t checksum = 0;
    int saves = 0;
    bool has_come_first = false;  // Its only save came before the first line.
    int given_to = 0;             // The latest epoch that has been given one.
  };

  Series& series_named(const std::string& name, int epochs_before);
  void doubt_setup();
  void disown();
  void heed(Series& series, const OrderPairing::Answer& answer, const SavedFiles::Save* save);
  void give(int epoch, Series& series, const std::set<Path>& files);
  void give_what_is_left(int epoch);
  void warn_once(const char* text);

  const ScriptSpec& spec_;
  EpochReporter& epochs_;
  SavedFiles& files_;
  std::map<std::string, Series> series_;
  bool has_order_ = true;
  bool has_warned_ = false;
};

}  // namespace rung
