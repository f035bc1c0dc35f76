#include "io/run_folder/output_guard.hpp"

#include "io/error.hpp"
#include "io/run_folder/run_directory.hpp"

namespace imk::io {
namespace {

namespace fs = std::filesystem;

// The absolute path, with symbolic links and dots resolved in the part that exists.
Path resolved(const Path& path) {
  std::error_code unreadable;
  const Path real = fs::weakly_canonical(fs::absolute(path), unreadable);
  return unreadable ? fs::absolute(path).lexically_normal() : real;
}

bool lies_within(const std::string& path, const std::string& place) {
  return path.starts_with(place) && (path.size() == place.size() || path[place.size()] == '/');
}

void refuse_files_of_other_runs(const Path& output, const Path& written) {
  const Path target = resolved(written);
  for (Path folder = target; folder.has_relative_path();) {
    folder = folder.parent_path();
    const RunDirectory run(folder);
    if (!run.exists() || folder / "" == resolved(output) / "") continue;
    for (const Path& run_file : run.managed_files()) {
      if (!lies_within(target, run_file)) continue;
      throw InputError("writing {} would replace or change {}, which belongs to a run; choose another name",
                       output.string(), run_file.string());
    }
  }
}

// An output that exists already. A hard link gives a file a second path, so files are also compared by
// FileState::stamp.
struct ExistingOutput {
  std::string path;
  std::uint64_t stamp = 0;  // 0 for a folder

  static auto fields(auto& self) { return std::tie(self.path, self.stamp); }
};

}  // namespace

void guard_outputs(mpi::Communicator& world, const Path& output, const std::vector<Path>& written,
                   const CommandInputs& inputs) {
  const auto existing = world.broadcast_result([&] {
    std::vector<ExistingOutput> found;
    for (const Path& path : written) {
      refuse_files_of_other_runs(output, path);
      if (std::error_code absent; fs::exists(path, absent)) found.push_back({resolved(path), file_state(path).stamp});
    }
    return found;
  });
  const auto refuse_if_overwritten = [&](const std::string& input, std::uint64_t stamp) {
    for (const ExistingOutput& target : existing) {
      if (!lies_within(input, target.path) && (stamp == 0 || stamp != target.stamp)) continue;
      throw InputError("writing {} would overwrite an input, {}; choose another name, or give a copy of that input",
                       output.string(), input);
    }
  };
  for (const std::string& name : inputs.named) {
    if (world.is_root() && !name.empty()) refuse_if_overwritten(resolved(name), file_state(name).stamp);
  }
  for (const Entry& entry : inputs.entries) refuse_if_overwritten(entry.file, entry.stamp);
  world.barrier();
}

}  // namespace imk::io
