#include "pipeline/commands/submission.hpp"

#include <fmt/format.h>

#include "io/text/text.hpp"
#include "pipeline/options/kept_options.hpp"

namespace imk {
namespace {

// Beside this program, as it is installed or as it lies in a checkout.
std::string script() {
  std::error_code unknown;
  const io::Path prefix = std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  for (const char* place : {"share/imk/jobs/submit.sh", "jobs/submit.sh"}) {
    if (std::filesystem::exists(prefix / place, unknown)) return prefix / place;
  }
  return "submit.sh";
}

// With room for a poor estimate. A longer run is requeued, since few queues allow more than a day.
std::string time_limit(double seconds) {
  constexpr double kSafety = 2, kStartAndWarning = 600;
  constexpr std::size_t kStepMinutes = 15, kMinutesOfHour = 60, kMostMinutes = 24 * kMinutesOfHour;
  const std::size_t minutes =
      std::min(kMostMinutes, round_up(whole(std::ceil((kSafety * seconds + kStartAndWarning) / 60)), kStepMinutes));
  return fmt::format("{:02}:{:02}:00", minutes / kMinutesOfHour, minutes % kMinutesOfHour);
}

}  // namespace

std::string submit_line(const Config& config, const std::string& run, const Workload& work, double bytes,
                        double seconds) {
  std::vector<std::string> words{script()};
  words.insert(words.end(), config.corpus.begin(), config.corpus.end());
  const auto count = [](double number) { return std::to_string(whole(number)); };
  words.insert(words.end(),
               {run, "--nodes", count(work.nodes), "--ranks-per-node", count(work.ranks_per_node), "--threads",
                count(work.threads), "--mem", io::memory_option(bytes), "--time", time_limit(seconds)});
  Settings options = config.given;
  options.erase("threads");
  if (!options.empty()) words.emplace_back("--");
  for (std::string& word : as_words(options)) words.push_back(std::move(word));
  return io::shell_command(words);
}

}  // namespace imk
