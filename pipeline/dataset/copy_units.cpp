#include "pipeline/dataset/copy_units.hpp"

#include <unordered_map>

#include "pipeline/runtime/node_arrays.hpp"

namespace imk {
namespace {

using Ids = Shared<std::uint64_t>;  // for each image, the hash that identifies its group or unit

// The members of the copy groups that contain several images. Only images that pass `given.counts` take part.
std::vector<CopyMember> copy_members(std::span<const DatasetInput> inputs, std::span<const UnitLink> links,
                                     const GivenUnits& given) {
  JoinedUnits groups;
  Contents linked;
  for (const UnitLink link : links) {
    groups.join(link);
    linked.insert(linked.end(), {link.one, link.other});
  }
  linked = sorted_set(std::move(linked));
  std::map<std::uint64_t, std::map<std::uint32_t, float>> shares;  // by group and image
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [content, image, members] = inputs[i];
    const bool repeats =
        (i > 0 && inputs[i - 1].content == content) || (i + 1 < inputs.size() && inputs[i + 1].content == content);
    if (!given.counts(image) || !(repeats || std::ranges::binary_search(linked, content))) continue;
    shares[groups.root_of(content)][image] += 1.0F / static_cast<float>(members);
  }
  std::vector<CopyMember> members;
  for (const auto& [group, of_images] : shares) {
    if (of_images.size() == 1) continue;
    for (const auto& [image, share] : of_images) members.push_back({group, image, share});
  }
  return members;
}

// Copy groups, and which of them verdict their images together. The constructor and the methods are collective.
class TiedCopies {
 public:
  TiedCopies(const Job& job, std::span<const DatasetInput> inputs, std::span<const UnitLink> links,
             const GivenUnits& given)
      : members(compute_per_node(job.world, [&] { return copy_members(inputs, links, given); })),
        verdicts(compute_per_node(job.world, [&] { return merge_verdicts(members, given); })),
        world_(job.world) {}

  // Gives the images of a copy group one identifier, if their verdict is at most `last_merged`.
  [[nodiscard]] Ids tied(const Ids& names, MergeVerdict last_merged) const {
    return members.empty()
               ? names
               : compute_per_node(world_, [&] { return merged_hashes(names, members, verdicts, last_merged); });
  }

  // One image from each copy group whose verdict is between `first` and `last`, inclusive.
  [[nodiscard]] Indices examples(MergeVerdict first, MergeVerdict last) const {
    Indices images;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const bool starts_group = i == 0 || members[i].group != members[i - 1].group;
      if (starts_group && verdicts[i] >= first && verdicts[i] <= last) images.push_back(members[i].image);
    }
    return images;
  }

  Shared<CopyMember> members;
  Shared<MergeVerdict> verdicts;

 private:
  mpi::World& world_;
};

// Identifies each unit by the smallest content hash in it, so that no result depends on what a group is called. Copies
// that lie in several units are used only if a unit has no other image, since units must not share an identifier.
std::vector<std::uint64_t> ids_from_contents(std::span<const std::uint64_t> units, const Dataset& dataset,
                                             const TiedCopies& copies) {
  std::vector<bool> is_split_copy(units.size());
  for (std::size_t i = 0; i < copies.members.size(); ++i) {
    if (copies.verdicts[i] != MergeVerdict::kMerged) is_split_copy[copies.members[i].image] = true;
  }
  std::unordered_map<std::uint64_t, std::uint64_t> names;
  for (const bool split_copy : {false, true}) {
    for (std::size_t image = 0; image < units.size(); ++image) {
      if (is_split_copy[image] == split_copy) names.try_emplace(units[image], dataset.contents[image]);
    }
  }
  std::vector<std::uint64_t> unit_ids;
  unit_ids.reserve(units.size());
  for (const std::uint64_t unit : units) unit_ids.push_back(names.at(unit));
  return unit_ids;
}

std::vector<std::uint8_t> leaked_images(const Dataset& dataset, const GivenUnits& given, const TiedCopies& copies) {
  std::vector<std::uint8_t> leaked(dataset.size());
  // `for_each_member(visit)` calls `visit(group, image)` for each image of each group.
  const auto mark_groups_across_folds = [&](const auto& for_each_member) {
    constexpr int kSeveralFolds = -2;
    std::unordered_map<std::uint64_t, int> folds;
    for_each_member([&](std::uint64_t group, std::size_t image) {
      int& fold = folds.try_emplace(group, dataset.folds[image]).first->second;
      if (fold != dataset.folds[image]) fold = kSeveralFolds;
    });
    for_each_member([&](std::uint64_t group, std::size_t image) {
      if (folds.at(group) == kSeveralFolds) leaked[image] = 1;
    });
  };
  mark_groups_across_folds([&](const auto& visit) {
    for (std::size_t image = 0; dataset.protocol >= Protocol::kGivenFolds && image < dataset.size(); ++image) {
      if (given.is_given(image)) visit(given.units[image], image);
    }
  });
  mark_groups_across_folds([&](const auto& visit) {
    for (std::size_t i = 0; i < copies.members.size(); ++i) {
      if (copies.verdicts[i] != MergeVerdict::kMinorInBag) visit(copies.members[i].group, copies.members[i].image);
    }
  });
  return leaked;
}

// Computes Copies::nearest_training. A bag is as near as its nearest member.
Shared<float> nearest_training(const Job& job, std::span<const DatasetInput> inputs,
                               const std::vector<Neighborhood>& neighborhoods, const Dataset& dataset) {
  const auto fold_of = [&](std::size_t input) { return dataset.folds[inputs[input].image]; };
  std::vector<float> local_similarities;
  for (std::size_t input = job.world.block(inputs.size()).first; const Neighborhood& around : neighborhoods) {
    const int fold = fold_of(input++);
    const auto nearest =
        std::ranges::find_if(around.nearest, [&](const Neighbor& neighbor) { return fold_of(neighbor.image) != fold; });
    local_similarities.push_back(nearest == around.nearest.end() ? NAN : 1 - nearest->distance / kUnrelated);
  }
  const Shared<float> similarities = allgather_per_node(job.world, std::move(local_similarities));
  if (similarities.empty()) return {};
  return compute_per_node(job.world, [&] {
    std::vector<float> of_images(dataset.size(), NAN);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      of_images[inputs[i].image] = std::fmax(of_images[inputs[i].image], similarities[i]);
    return of_images;
  });
}

// Fills in Copies::groups and Copies::images.
void number_copy_groups(const Job& job, Dataset& dataset) {
  const Ids& names = dataset.copies.names;
  std::vector<std::uint64_t> shared;
  for (const std::size_t image : job.world.block(dataset.size())) {
    const bool repeats = image > 0 && dataset.contents[image] == dataset.contents[image - 1];
    if (repeats || names[image] != dataset.contents[image]) shared.push_back(names[image]);
  }
  const std::size_t further_images = job.world.allreduce_sum(shared.size());
  shared = mpi::sample_sort(job.world, sorted_set(std::move(shared)), std::identity());
  dataset.copies.groups = allgather_per_node(job.world, sorted_set(std::move(shared)));
  dataset.copies.images = further_images + dataset.copies.groups.size();
}

}  // namespace

void join_copies(const Job& job, const Shared<DatasetInput>& inputs, const NearCopies& near, const Options& options,
                 Dataset& dataset) {
  const Ids groups = dataset.units;
  const bool has_bags = !options.corpus.columns.bag.empty();
  const GivenUnits all{
      .units = groups,
      .labels = dataset.labels,
      .is_given = [&](std::size_t image) { return has_bags || groups[image] != dataset.contents[image]; },
      .counts = [](std::size_t /*image*/) { return true; },
      .folds = dataset.protocol < Protocol::kGivenFolds ? options.folds : 0};
  GivenUnits training = all;
  training.counts = [&](std::size_t image) { return !dataset.is_test_image(image); };
  const TiedCopies of_all(job, inputs, near.links, all);
  const TiedCopies of_training =
      dataset.protocol == Protocol::kSplit ? TiedCopies(job, inputs, near.training_links, training) : of_all;

  const auto units_from = [&](const TiedCopies& tied, MergeVerdict last_merged) {
    const Ids units = tied.tied(groups, last_merged);
    return dataset.has_groups ? compute_per_node(job.world, [&] { return ids_from_contents(units, dataset, tied); })
                              : units;
  };
  dataset.units = units_from(of_training, MergeVerdict::kMerged);
  if (dataset.has_groups || !of_training.members.empty()) draw_folds(job, options, dataset);
  dataset.copies = {.names = of_all.tied(dataset.contents, MergeVerdict::kMergesTooMuch),
                    .linked_units = units_from(of_all, MergeVerdict::kAbsorbsClass),
                    .class_sized = of_training.examples(MergeVerdict::kAbsorbsClass, MergeVerdict::kAbsorbsClass),
                    .group_merging = of_all.examples(MergeVerdict::kMergesTooMuch, MergeVerdict::kMinorInBag),
                    .leaked = compute_per_node(job.world, [&] { return leaked_images(dataset, all, of_all); }),
                    .were_looked_for = options.joins_near_copies,
                    .nearest_training = nearest_training(job, inputs, near.neighborhoods, dataset)};
  number_copy_groups(job, dataset);
}

}  // namespace imk
