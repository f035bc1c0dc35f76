#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <unordered_map>

#include "io/store/checkpoint_file.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Checkpoints of unfinished work, in a folder of their own. Results are named by what they are, not by who computed
// them, so a later job of any size finds them. They are written in batches, and when the job stops or fails. Each
// rank of a job adds its results to one file, and each state has a file that is replaced.
class Journal {
 public:
  // Collective.
  Journal(Job& job, io::Path folder);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // The result that an earlier job stored under `key`, or else `compute()`, which is then kept, unless it is quicker to
  // compute than to store. For any thread.
  template <class Compute>
  auto remember(const io::Key& key, const Compute& compute) {
    using Result = decltype(compute());
    if (const auto stored = find(key)) return unpack<Result>(*stored);
    const Clock::time_point start = Clock::now();
    Result result = compute();
    keep_if_costly(key, pack(result), Clock::now() - start);
    return result;
  }
  [[nodiscard]] std::optional<Bytes> find(const io::Key& key) const;
  void keep(const io::Key& key, Bytes result);

  // For iterations that all ranks make in step. `restore` is collective, and leaves `state` alone if none is stored.
  template <class State>
  void restore(const io::Key& key, State& state) {
    if (const Bytes stored = shared_state(key); !stored.empty()) state = unpack<State>(stored);
  }
  template <class State>
  void save(const io::Key& key, const State& state) {
    if (job_.world.is_root()) keep_state(key, pack(state));
    stop_if_asked();
  }

  // For states that belong to one rank at a time. A held state replaces the stored one at the next flush.
  [[nodiscard]] std::optional<Bytes> find_state(const io::Key& key) const;
  void hold_state(const io::Key& key, Bytes state);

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
  struct Place {
    std::size_t part = 0;
    io::CheckpointPlace within;
  };

  void keep_if_costly(const io::Key& key, Bytes result, std::chrono::duration<double> time);
  void keep_state(const io::Key& key, Bytes state);
  void flush_if_due();
  Bytes shared_state(const io::Key& key);
  [[nodiscard]] io::Path state_path(const io::Key& key) const;

  Job& job_;
  io::Path folder_;
  std::vector<io::Path> parts_;
  std::unordered_multimap<std::uint64_t, Place> places_;
  io::Path own_part_;

  std::mutex mutex_, writing_;
  io::Checkpoints unsaved_;
  std::map<io::Path, Bytes> unsaved_states_;
  std::size_t unsaved_bytes_ = 0;
  Clock::time_point last_flush_ = Clock::now();
};

}  // namespace imk
