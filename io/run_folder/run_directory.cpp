#include "io/run_folder/run_directory.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/store/format.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kMarkerStart = "imk run folder, format version ";

std::string marker_text(const std::string& digest) {
  return fmt::format("{}{}\noutputs {}\n", kMarkerStart, format_version_of("run"), digest);
}

}  // namespace

void RunDirectory::require_run() const {
  if (!fs::exists(marker())) {
    throw InputError("{} is not an imk run folder; start one with 'imk run CORPUS -o RUN' or 'imk extract'",
                     root_.string());
  }
  check_format_version(marker(), format_version());
}

int RunDirectory::format_version() const {
  if (!exists()) return format_version_of("run");
  const std::string line = split(read_text(marker()), '\n')[0];
  return static_cast<int>(parse_number(line.substr(line.rfind(' ') + 1)).value_or(format_version_of("run")));
}

bool RunDirectory::is_from_earlier_release() const { return format_version() < format_version_of("run"); }

std::unique_ptr<FolderLock> RunDirectory::claim() const {
  if (!fs::exists(marker())) {
    const auto is_leftover = [](const fs::directory_entry& item) { return is_temporary(item.path()); };
    if (fs::exists(root_) && (!fs::is_directory(root_) ||
                              !std::all_of(fs::directory_iterator(root_), fs::directory_iterator(), is_leftover))) {
      throw InputError("{} exists and is not an imk run folder, so it is left alone; give -o a new or empty folder",
                       root_.string());
    }
    write_text(marker(), marker_text("none"));
  }
  require_run();
  auto lock = std::make_unique<FolderLock>(root_);
  // A job on another node whose heartbeat stopped may only be paused, so its recent temporary files are kept.
  remove_temporaries(root_, lock->was_abandoned_elsewhere() ? std::chrono::hours(1) : std::chrono::hours(0));
  return lock;
}

std::string RunDirectory::present_digest() const {
  const std::string text = trimmed(read_text(marker()));
  return text.substr(text.rfind(' ') + 1);
}

Json RunDirectory::earlier_digests() const {
  const Json stored = read_json_if_sound(earlier_outputs());
  return stored.is_null() ? Json::object() : stored.value("outputs", Json::object());
}

void RunDirectory::begin_outputs(const std::string& digest) const {
  const std::string before = present_digest();
  if (before == digest) return;
  Json digests = earlier_digests();
  for (const Path& output : outputs()) {
    if (fs::exists(output)) digests.emplace(output.filename(), before);
  }
  if (!digests.empty()) write_json(earlier_outputs(), {{"outputs", digests}});
  write_text(marker(), marker_text(digest));
}

void RunDirectory::note_written(const std::vector<Path>& written) const {
  Json digests = earlier_digests();
  for (const Path& output : written) digests.erase(output.filename().string());
  if (digests.empty()) {
    fs::remove(earlier_outputs());
  } else {
    write_json(earlier_outputs(), {{"outputs", digests}});
  }
}

bool RunDirectory::is_current(const Path& output) const {
  const std::string digest = present_digest();
  return fs::exists(output) && earlier_digests().value(output.filename().string(), digest) == digest;
}

bool RunDirectory::is_outdated(const Path& output) const { return fs::exists(output) && !is_current(output); }

std::vector<Path> RunDirectory::settings_files() const { return {config(), plan(), progress(), marker()}; }

std::vector<Path> RunDirectory::managed_files() const {
  std::vector<Path> files{index(),  features(), fits(),    checkpoints(), scale(),           basis(), cpus(),
                          images(), timings(),  details(), figures(),     earlier_outputs(), picks()};
  std::ranges::copy(outputs(), std::back_inserter(files));
  std::ranges::copy(settings_files(), std::back_inserter(files));
  return files;
}

}  // namespace imk::io
