#include "io/corpus/confounders.hpp"

#include <fmt/format.h>

#include "mpi/communicator/tables.hpp"

namespace imk::io {
namespace {

constexpr std::size_t kLeastImages = 20;
constexpr double kMostErrorsLeft = 0.2;  // as a fraction of the errors of always guessing the commonest label

using Counts = std::map<std::uint64_t, std::size_t>;  // by label

// Takes the label counts of each group that has one value of the column. Guesses each group's label as the commonest in
// the other groups, or as `fallback`, and returns how many images that gets right.
std::size_t guessed_right(const std::map<std::uint64_t, Counts>& units, std::uint64_t fallback) {
  Counts totals;
  for (const auto& unit : units) {
    for (const auto& [label, count] : unit.second) totals[label] += count;
  }
  std::vector<std::pair<std::uint64_t, std::size_t>> ranking(totals.begin(), totals.end());
  std::ranges::stable_sort(ranking, std::greater(), [](const auto& counted) { return counted.second; });
  std::size_t right = 0;
  for (const auto& unit : units) {
    const auto count_in_unit = [&](std::uint64_t label) {
      return unit.second.contains(label) ? unit.second.at(label) : 0;
    };
    std::uint64_t guess = fallback;
    std::size_t most = 0;
    for (const auto& [label, count] : ranking) {
      if (count <= most) break;
      if (count - count_in_unit(label) > most) std::tie(guess, most) = std::pair(label, count - count_in_unit(label));
    }
    right += count_in_unit(guess);
  }
  return right;
}

}  // namespace

std::string confounder_warning(mpi::Communicator& world, const std::string& column, std::vector<ConfounderRow> local) {
  const std::size_t images = world.allreduce_sum(local.size());
  if (images < kLeastImages) return "";
  Counts sizes;
  for (const ConfounderRow& clue : local) ++sizes[clue.label];
  sizes = mpi::sum_counts(world, sizes);
  const std::uint64_t commonest = std::ranges::max_element(sizes, {}, &Counts::value_type::second)->first;

  local = world.alltoall(std::move(local), [&](const ConfounderRow& clue) { return clue.value % world.size(); });
  std::ranges::sort(local);
  std::size_t right = 0;
  std::map<std::uint64_t, Counts> units;
  for (std::size_t i = 0; i < local.size(); ++i) {
    ++units[local[i].unit][local[i].label];
    if (i + 1 == local.size() || local[i + 1].value != local[i].value)
      right += guessed_right(std::exchange(units, {}), commonest);
  }
  const double accuracy = static_cast<double>(world.allreduce_sum(right)) / static_cast<double>(images);
  const double majority = static_cast<double>(sizes[commonest]) / static_cast<double>(images);
  if (1 - accuracy >= kMostErrorsLeft * (1 - majority)) return "";
  return fmt::format(
      "the column '{0}' nearly gives the label away: it alone tells {1:.1f}% of the labels, where the commonest label "
      "is {2:.1f}%. If it says where or how the images were made, the figures may only measure that. To judge on "
      "values that training never saw, use --group-column with it",
      column, 100 * accuracy, 100 * majority);
}

}  // namespace imk::io
