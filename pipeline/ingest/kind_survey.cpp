#include "pipeline/ingest/kind_survey.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/text/text.hpp"

namespace imk {
namespace {

constexpr double kStepsPerDoubling = 4;

struct SurveyedInput {
  const io::Entry* entry = nullptr;
  std::size_t number = 0;  // of its example in the corpus
  bool trains = true;
  std::string kind;
  float size = 0;
};

using SurveyedInputs = std::vector<SurveyedInput>;

SurveyedInputs local_inputs(const Job& job, const io::Entries& entries, const Dataset& dataset,
                            const ShardInventory& shards) {
  using KindAndSize = std::pair<std::string, float>;
  std::vector<mpi::Keyed<KindAndSize>> table;
  for (const ShardSummary& shard : shards.local_shards()) {
    const io::InputTable& stored = shard.inputs;
    for (std::size_t row = 0; row < stored.contents.size(); ++row) {
      table.push_back({stored.contents[row], {stored.kinds[row], stored.sizes[row]}});
    }
  }
  SurveyedInputs inputs;
  Contents contents;
  for (const io::Entry& entry : entries) {
    for (const io::Entry& input : dataset.takes(entry) ? entry.inputs() : std::span<const io::Entry>()) {
      inputs.push_back({.entry = &input, .number = entry.number, .trains = entry.split != io::Split::kTest});
      contents.push_back(input.content);
    }
  }
  const auto found = mpi::look_up(job.world, std::move(table), contents);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (found[i]) std::tie(inputs[i].kind, inputs[i].size) = *found[i];
  }
  return inputs;
}

InputKinds kinds_in_training(const Job& job, SurveyedInputs inputs, bool are_sets) {
  constexpr std::size_t kParts = 20;  // kinds and extreme sizes that are rarer than 1 in 20 count as outliers
  std::erase_if(inputs, [](const SurveyedInput& input) { return !input.trains; });
  const std::size_t total = job.world.allreduce_sum(inputs.size());
  std::map<std::string, std::size_t> counts;
  std::vector<float> sizes;
  for (const SurveyedInput& input : inputs) {
    ++counts[input.kind];
    sizes.push_back(input.size);
  }
  const std::vector<float> quantiles = mpi::quantiles(job.world, std::move(sizes), kParts);
  InputKinds usual{.least_size = quantiles.front(), .largest_size = quantiles.back()};
  for (const auto& [kind, count] : mpi::sum_counts(job.world, counts)) {
    if (count * kParts >= total) usual.kinds.push_back(kind);
  }
  if (std::ranges::count(usual.kinds, "") > 0) usual.kinds.clear();
  const auto differs = [&](const SurveyedInput& input) {
    return !usual.difference(input.kind, input.size, are_sets).empty();
  };
  usual.stray_share =
      static_cast<float>(job.world.allreduce_sum(std::ranges::count_if(inputs, differs))) / static_cast<float>(total);
  return usual;
}

template <class Name>
auto commonest_in(const std::map<Name, std::size_t>& counts) {
  return std::ranges::max_element(counts, {}, [](const auto& counted) { return counted.second; });
}

io::Examples examples_where(const Job& job, const SurveyedInputs& inputs, const auto& is_odd) {
  io::Examples odd;
  for (const SurveyedInput& input : inputs) {
    if (is_odd(input)) odd.add(input.number, input.entry->path);
  }
  odd.allgather(job.world);
  return odd;
}

std::string kind_warning(const Job& job, const SurveyedInputs& inputs, bool are_sets) {
  std::map<std::string, std::size_t> counts;
  for (const SurveyedInput& input : inputs) ++counts[input.kind];
  counts = mpi::sum_counts(job.world, counts);
  counts.erase("");
  if (counts.size() < 2) return "";
  const std::string usual = commonest_in(counts)->first;
  const auto is_odd = [&](const SurveyedInput& input) { return !input.kind.empty() && input.kind != usual; };
  const io::Examples odd = examples_where(job, inputs, is_odd);
  std::vector<std::string> others;
  for (const auto& [kind, count] : counts) {
    if (kind != usual) others.push_back(kind);
  }
  return fmt::format(
      fmt::runtime(
          are_sets
              ? "most sets name the encoder {}, and {} name {}, so they cannot be compared; extract all with one: {}"
              : "most images are {}, and {} are {}, which the model may go by: {}"),
      usual, odd.count(), io::some_of(others), odd.text(3));
}

// The usual sizes extend from the commonest size to the first wide gap on either side, on a logarithmic scale.
std::string size_warning(const Job& job, const SurveyedInputs& inputs, bool are_sets) {
  const auto step_of = [](double size) { return std::floor(kStepsPerDoubling * std::log2(size)); };
  std::map<double, std::size_t> counts;
  for (const SurveyedInput& input : inputs) {
    if (input.size > 0) ++counts[step_of(input.size)];
  }
  counts = mpi::sum_counts(job.world, counts);
  if (counts.empty()) return "";
  const double gap = step_of(telling_size_ratio(are_sets));
  auto least = commonest_in(counts), largest = least;
  while (least != counts.begin() && least->first - std::prev(least)->first < gap) --least;
  while (std::next(largest) != counts.end() && std::next(largest)->first - largest->first < gap) ++largest;
  const io::Examples odd = examples_where(job, inputs, [&](const SurveyedInput& input) {
    return input.size > 0 && (step_of(input.size) < least->first || step_of(input.size) > largest->first);
  });
  if (odd.count() == 0) return "";
  return fmt::format("{} ({}): {}",
                     are_sets ? "sets have far larger or smaller values than the others, as if in other units, and can "
                                "drown them; convert them, or leave them out with --exclude"
                              : "images are far smaller or larger than the others, which the model may go by",
                     odd.count(), odd.text(3));
}

}  // namespace

KindSurvey survey_kinds(const Job& job, const io::Entries& entries, const Dataset& dataset,
                        const ShardInventory& shards) {
  const SurveyedInputs inputs = local_inputs(job, entries, dataset, shards);
  const bool are_sets = shards.describer().imported_dimension() > 0;
  KindSurvey survey{.of_training_inputs = kinds_in_training(job, inputs, are_sets),
                    .warnings = {kind_warning(job, inputs, are_sets), size_warning(job, inputs, are_sets)}};
  std::erase(survey.warnings, "");
  return survey;
}

}  // namespace imk
