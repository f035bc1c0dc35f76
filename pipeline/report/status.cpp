#include "pipeline/report/status.hpp"

#include <fmt/format.h>

#include <ctime>

#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {

std::string run_status_text(const io::RunDirectory& run) {
  run.require_run();
  const io::Json progress = io::read_json_if_sound(run.progress());
  const io::Json results = read_results_if_sound(run.results()).fields;
  const std::string activity = progress.is_null() ? "starting" : progress.value("activity", "");
  std::string state = run.is_current(run.results()) ? "finished" : "waiting for its next stage";
  if (activity != "finished") state = "stopped before the end; the same command resumes it";
  if (io::FolderLock::is_held(run.root())) state = "running";
  std::string text = fmt::format("{}: {}\n", run.root().string(), state);
  if (activity != "finished" && !progress.is_null()) {
    text += fmt::format("  last seen  {}, {:.0f}%, on {}, {} ago\n", activity, 100 * progress.value("done", 0.0),
                        io::counted(progress.value("ranks", 0), "rank"),
                        io::duration(std::difftime(std::time(nullptr), progress.value("updated", std::time_t{0}))));
  }
  const auto count = [&](const char* prefix) { return io::stored_files(run.fits(), prefix).size(); };
  const auto age = [&](const io::Path& path) {
    return run.is_outdated(path) ? ", from earlier options or images" : "";
  };
  const auto stored = [&](const io::Path& path) {
    return std::filesystem::exists(path) ? std::string("written") + age(path) : "none";
  };
  return text + fmt::format(
                    "  extract    {} shards\n  cluster    {} center sets\n  gram       {} tuned fits\n"
                    "  evaluate   {} tested folds{}\n  model      {}\n  report     {}\n",
                    io::stored_files(run.features(), "").size(), count("centers"), count("tuning"), count("decisions"),
                    results.is_null()
                        ? ""
                        : fmt::format(", accuracy {:.4f}{}", results.value("accuracy", 0.0), age(run.results())),
                    stored(run.model()), stored(run.report()));
}

}  // namespace imk
