#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <unordered_map>

#include "pipeline/runtime/job.hpp"

namespace imk {

// Checkpoints of unfinished work, in a folder of their own. Results are named by what they are, not by who computed
// them, so a later job of any size finds them. They are written in batches, and when the job stops or fails.
class Journal {
 public:
  // Collective.
  Journal(Job& job, io::Path folder);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // The result that an earlier job stored under `key`, or else `compute()`, which is then kept. For any thread.
  template <class Compute>
  auto remember(const io::Key& key, const Compute& compute) {
    using Result = decltype(compute());
    if (const auto stored = find(key)) return io::unpack<Result>(*stored);
    Result result = compute();
    keep(key, io::pack(result));
    return result;
  }
  [[nodiscard]] std::optional<io::Bytes> find(const io::Key& key) const;
  void keep(const io::Key& key, io::Bytes result);

  // For iterations that all ranks make in step. `restore` is collective, and leaves `state` alone if none is stored.
  template <class State>
  void restore(const io::Key& key, State& state) {
    if (const io::Bytes stored = shared_state(key); !stored.empty()) state = io::unpack<State>(stored);
  }
  template <class State>
  void save(const io::Key& key, const State& state) {
    if (job_.world.is_root()) keep_state(key, io::pack(state));
    stop_if_asked();
  }

  // For states that belong to one rank at a time. A held state replaces the stored one at the next flush.
  [[nodiscard]] std::optional<io::Bytes> find_state(const io::Key& key) const;
  void hold_state(const io::Key& key, io::Bytes state);

  [[nodiscard]] bool flush_is_due();
  // Writes what this rank has kept so far.
  void flush();
  // Collective. Makes everything that any rank has kept available to `find`.
  void synchronize();
  // Collective. Deletes the folder, once the work is stored in a finished form.
  void discard();

  // If set, results are dropped rather than written where the disk is nearly full.
  bool expendable = true;

 private:
  using Clock = std::chrono::steady_clock;

  void keep_state(const io::Key& key, io::Bytes state);
  void flush_if_due();
  io::Bytes shared_state(const io::Key& key);
  [[nodiscard]] io::Path state_path(const io::Key& key) const;

  Job& job_;
  io::Path folder_;
  std::vector<io::Path> parts_;
  std::unordered_multimap<std::uint64_t, std::size_t> part_of_;

  std::mutex mutex_;
  std::map<std::uint64_t, io::Bytes> unsaved_;
  std::map<io::Path, io::Bytes> unsaved_states_;
  std::size_t unsaved_bytes_ = 0;
  Clock::time_point last_flush_ = Clock::now();
};

}  // namespace imk
