#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <unordered_map>

#include "io/store/checkpoint_file.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Checkpoints of unfinished work, in one folder. A result is stored under the hash of its inputs, so a later job with
// any number of ranks finds it. Checkpoints are buffered, and written periodically and when the job stops or fails.
// Each rank appends its results to one file, its part. An iteration's state has a separate file, which is replaced.
class Journal {
 public:
  // Collective.
  Journal(Job& job, io::Path folder);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Returns the result that an earlier job stored under `key`. Otherwise calls `compute` and keeps the result, unless
  // computing is quicker than storing. Thread-safe.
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

  // For iterations that all ranks make together. `restore` is collective, and keeps `state` if none is stored.
  template <class State>
  void restore(const io::Key& key, State& state) {
    if (const Bytes stored = broadcast_state(key); !stored.empty()) state = unpack<State>(stored);
  }
  template <class State>
  void save(const io::Key& key, const State& state) {
    if (job_.world.is_root()) keep_state(key, pack(state));
    stop_if_asked();
  }

  // For states that one rank handles alone. A held state replaces the stored state at the next flush.
  [[nodiscard]] std::optional<Bytes> find_state(const io::Key& key) const;
  void hold_state(const io::Key& key, Bytes state);

  [[nodiscard]] bool flush_is_due();
  // Writes what this rank has kept so far.
  void flush();
  // Collective. Makes everything that any rank has kept available to `find`.
  void synchronize();
  // Collective. Deletes the folder. Call it once the finished result is stored.
  void discard();

  // If set, a result is not written when the disk is nearly full, or when it is cheap to compute again.
  bool expendable = true;

 private:
  using Clock = std::chrono::steady_clock;
  struct Location {
    std::size_t part = 0;  // an index into `parts_`
    io::CheckpointPlace within;
  };

  void keep_if_costly(const io::Key& key, Bytes result, std::chrono::duration<double> time);
  void keep_state(const io::Key& key, Bytes state);
  void flush_if_due();
  Bytes broadcast_state(const io::Key& key);
  [[nodiscard]] io::Path state_path(const io::Key& key) const;

  Job& job_;
  io::Path folder_;
  std::vector<io::Path> parts_;
  std::unordered_multimap<std::uint64_t, Location> locations_;
  io::Path local_part_;

  std::mutex mutex_, writing_;
  io::Checkpoints unsaved_;
  std::map<io::Path, Bytes> unsaved_states_;
  std::size_t unsaved_bytes_ = 0;
  Clock::time_point last_flush_ = Clock::now();
};

}  // namespace imk
