#include "pipeline/runtime/journal.hpp"

#include <utility>

#include "io/system/machine.hpp"

namespace imk {
namespace {

constexpr const char* kEnding = ".bin";
constexpr double kDiskReserve = 1 << 30;  // bytes left free for the outputs, which must be stored

}  // namespace

Journal::Journal(Job& job, io::Path folder)
    : job_(job), folder_(std::move(folder)), local_part_(folder_ / ("part-" + io::unique_name() + kEnding)) {
  synchronize();
}

Journal::~Journal() {
  if (std::uncaught_exceptions() == 0) return;
  try {
    flush();
  } catch (const std::exception&) {  // the failure that is under way is the one to report
  }
}

void Journal::synchronize() {
  flush();
  job_.world.barrier();
  std::vector<std::string> names;
  if (job_.world.is_root()) {
    for (const auto& file : io::stored_files(folder_, "part-", kEnding)) names.push_back(file);
  }
  job_.world.broadcast(names);
  parts_.assign(names.begin(), names.end());
  std::vector<Location> found;
  for (std::size_t part = job_.world.rank(); part < parts_.size(); part += job_.world.size()) {
    for (const io::CheckpointPlace& within : io::list_checkpoints(parts_[part])) found.push_back({part, within});
  }
  locations_.clear();
  for (const Location& location : job_.world.allgather(found)) locations_.emplace(location.within.key, location);
}

std::optional<Bytes> Journal::find(const io::Key& key) const {
  for (auto [location, end] = locations_.equal_range(key.value()); location != end; ++location) {
    if (auto stored = io::read_checkpoint(parts_[location->second.part], location->second.within)) return stored;
  }
  return std::nullopt;
}

void Journal::keep_if_costly(const io::Key& key, Bytes result, std::chrono::duration<double> time) {
  // The speed of one rank on a shared disk.
  constexpr double kAlwaysKeptBytes = 512 << 10, kStoredBytesPerSecond = 50e6;
  const auto bytes = static_cast<double>(result.size());
  if (!expendable || bytes <= std::max(kAlwaysKeptBytes, kStoredBytesPerSecond * time.count())) {
    return keep(key, std::move(result));
  }
  job_.hooks.task_done(job_.phase, key.hex());
}

void Journal::keep(const io::Key& key, Bytes result) {
  {
    const std::lock_guard lock(mutex_);
    unsaved_bytes_ += result.size();
    unsaved_[key.value()] = std::move(result);
  }
  flush_if_due();
  job_.hooks.task_done(job_.phase, key.hex());
}

io::Path Journal::state_path(const io::Key& key) const { return folder_ / ("state-" + key.hex() + kEnding); }

std::optional<Bytes> Journal::find_state(const io::Key& key) const {
  const auto stored = io::list_checkpoints(state_path(key));
  return stored.empty() ? std::nullopt : io::read_checkpoint(state_path(key), stored[0]);
}

void Journal::hold_state(const io::Key& key, Bytes state) {
  Bytes& held = unsaved_states_[state_path(key)];
  unsaved_bytes_ += state.size() - held.size();
  held = std::move(state);
}

void Journal::keep_state(const io::Key& key, Bytes state) {
  unsaved_states_[state_path(key)] = std::move(state);
  flush_if_due();
  job_.hooks.task_done("state", key.hex());
}

Bytes Journal::broadcast_state(const io::Key& key) {
  Bytes state;
  if (job_.world.is_root()) state = find_state(key).value_or(state);
  job_.world.broadcast(state);
  return state;
}

bool Journal::flush_is_due() {
  const std::lock_guard lock(mutex_);
  const std::chrono::duration<double> waited = Clock::now() - last_flush_;
  return waited.count() >= job_.checkpoint_seconds || unsaved_bytes_ >= job_.journal_bytes();
}

void Journal::flush_if_due() {
  if (flush_is_due()) flush();
}

void Journal::flush() {
  std::unique_lock lock(mutex_);
  const auto results = std::exchange(unsaved_, {});
  auto states = std::exchange(unsaved_states_, {});
  const auto bytes = static_cast<double>(std::exchange(unsaved_bytes_, 0));
  last_flush_ = Clock::now();
  lock.unlock();

  for (auto& [path, state] : states) io::replace_checkpoints(path, {{0, std::move(state)}});
  // Writes of up to 1 MB skip the check for free space.
  if (results.empty() || (expendable && bytes > 1e6 && io::free_disk(folder_) < bytes + kDiskReserve)) return;
  const std::lock_guard one_writer(writing_);
  io::append_checkpoints(local_part_, results);
}

void Journal::discard() {
  unsaved_.clear();
  unsaved_states_.clear();
  unsaved_bytes_ = 0;
  locations_.clear();
  job_.world.barrier();
  if (job_.world.is_root()) std::filesystem::remove_all(folder_);
  job_.world.barrier();
}

}  // namespace imk
