#include "pipeline/runtime/journal.hpp"

#include "io/error.hpp"
#include "io/machine.hpp"
#include "io/stored_file.hpp"

namespace imk {
namespace {

constexpr const char* kKind = "checkpoint";
constexpr double kDiskReserve = 1 << 30;  // left free for results, which cannot be recomputed instead of stored

std::string entry_name(std::uint64_t key) { return fmt::format("entries/{:016x}", key); }

std::optional<io::Bytes> read_entry(const io::Path& path, const std::string& name) try {
  return io::FileReader(path, kKind).read<std::byte>(name);
} catch (const io::DamagedFile&) {
  return std::nullopt;
}

}  // namespace

Journal::Journal(Job& job, io::Path folder) : job_(job), folder_(std::move(folder)) { synchronize(); }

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
    for (const auto& file : io::stored_files(folder_, "part-")) names.push_back(file);
  }
  job_.share(names);
  parts_.assign(names.begin(), names.end());
  std::vector<std::array<std::uint64_t, 2>> found;
  for (std::size_t part = job_.world.rank(); part < parts_.size(); part += job_.world.size()) {
    try {
      for (const auto key : io::FileReader(parts_[part], kKind).read<std::uint64_t>("keys")) {
        found.push_back({key, part});
      }
    } catch (const io::DamagedFile&) {  // its results are computed again
    }
  }
  part_of_.clear();
  for (const auto& [key, part] : job_.world.all_gather(found)) part_of_.emplace(key, part);
}

std::optional<io::Bytes> Journal::find(const io::Key& key) const {
  for (auto [place, end] = part_of_.equal_range(key.value()); place != end; ++place) {
    if (auto stored = read_entry(parts_[place->second], entry_name(key.value()))) return stored;
  }
  return std::nullopt;
}

void Journal::keep(const io::Key& key, io::Bytes result) {
  {
    const std::lock_guard lock(mutex_);
    unsaved_bytes_ += result.size();
    unsaved_[key.value()] = std::move(result);
  }
  flush_if_due();
  job_.hooks.task_done(job_.phase, key.hex());
}

io::Path Journal::state_path(const io::Key& key) const { return folder_ / fmt::format("state-{}.h5", key.hex()); }

std::optional<io::Bytes> Journal::find_state(const io::Key& key) const {
  return std::filesystem::exists(state_path(key)) ? read_entry(state_path(key), "state") : std::nullopt;
}

void Journal::hold_state(const io::Key& key, io::Bytes state) {
  io::Bytes& held = unsaved_states_[state_path(key)];
  unsaved_bytes_ += state.size() - held.size();
  held = std::move(state);
}

void Journal::keep_state(const io::Key& key, io::Bytes state) {
  unsaved_states_[state_path(key)] = std::move(state);
  flush_if_due();
  job_.hooks.task_done("state", key.hex());
}

io::Bytes Journal::shared_state(const io::Key& key) {
  io::Bytes state;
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
  const auto states = std::exchange(unsaved_states_, {});
  const auto bytes = static_cast<double>(std::exchange(unsaved_bytes_, 0));
  last_flush_ = Clock::now();
  lock.unlock();

  for (const auto& [path, state] : states) {
    io::FileWriter file(path, kKind);
    file.write("state", state);
    file.commit();
  }
  // Small parts are worth their room on any disk.
  if (results.empty() || (expendable && bytes > 1e6 && io::free_disk(folder_) < bytes + kDiskReserve)) return;
  io::FileWriter file(folder_ / fmt::format("part-{}.h5", io::unique_name()), kKind);
  std::vector<std::uint64_t> keys;
  for (const auto& [key, result] : results) {
    keys.push_back(key);
    file.write(entry_name(key), result);
  }
  file.write("keys", keys);
  file.commit();
}

void Journal::discard() {
  unsaved_.clear();
  unsaved_states_.clear();
  unsaved_bytes_ = 0;
  part_of_.clear();
  job_.world.barrier();
  if (job_.world.is_root()) std::filesystem::remove_all(folder_);
  job_.world.barrier();
}

}  // namespace imk
