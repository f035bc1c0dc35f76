#include "pipeline/rows/near_copies.hpp"

#include "pipeline/runtime/once_a_node.hpp"

namespace imk {
namespace {

using Names = Shared<std::uint64_t>;  // of each image's group or unit

struct Link {
  std::uint32_t from = 0, to = 0;
};

std::vector<Link> own_links(const Job& job, const std::vector<Neighborhood>& own, std::size_t images) {
  std::vector<float> own_reaches(own.size());
  std::ranges::transform(own, own_reaches.begin(), &Neighborhood::reach);
  const Shared<float> reaches = joined(job.world, std::move(own_reaches));
  std::vector<Link> links;
  for (auto image = static_cast<std::uint32_t>(job.first_row(images)); const Neighborhood& around : own) {
    for (const Neighbor& neighbor : around.nearest) {
      if (neighbor.distance <= std::min(reaches[image], reaches[neighbor.image]))
        links.push_back({image, neighbor.image});
    }
    ++image;
  }
  return links;
}

// Images that any rank's links join get one name.
Names linked(const Job& job, const Names& names, const std::vector<Link>& own) {
  std::vector<UnitLink> own_pairs;
  for (const Link link : own) {
    if (names[link.from] != names[link.to]) own_pairs.push_back({names[link.from], names[link.to]});
  }
  if (!job.any(!own_pairs.empty())) return names;
  const Shared<UnitLink> pairs = joined(job.world, sorted_set(std::move(own_pairs)));
  return once_a_node(job.world, [&] { return with_joined_units({names.begin(), names.end()}, pairs); });
}

// In one fold, a group that is most of a class would leave the others nothing to learn that class from. These are
// the names of such groups. A handful of copies does not count, since its class is too small to judge anyway.
std::vector<std::uint64_t> engulfing_groups(const Job& job, const Dataset& dataset, const Names& groups) {
  constexpr std::size_t kHandful = 8;
  std::map<int, std::size_t> own_sizes;
  std::vector<io::Keyed<int>> members;
  for (std::size_t image = job.first_row(dataset.size()); image < job.end_row(dataset.size()); ++image) {
    for (const int label : dataset.is_test_image(image) ? Labels() : dataset.labels.of(image)) {
      ++own_sizes[label];
      if (groups[image] != dataset.contents[image]) members.push_back({groups[image], label});
    }
  }
  const std::map<int, std::size_t> class_sizes = io::added_up(job, own_sizes);
  std::map<io::Keyed<int>, std::size_t> others;  // beside the image that names the group
  for (const auto& member : job.deliver(std::move(members), [&](const auto& row) { return row.key % job.size(); })) {
    ++others[member];
  }
  std::vector<std::uint64_t> names;
  for (const auto& [group, count] : others) {
    if (count >= kHandful && 2 * (count + 1) > class_sizes.at(group.value)) names.push_back(group.key);
  }
  return sorted_set(job.pool(std::move(names)));
}

// The names of all groups, for where they would leave fewer units than folds.
std::vector<std::uint64_t> linked_groups(const Job& job, const Names& groups, const std::vector<Link>& links) {
  std::set<std::uint64_t> names;
  for (const Link link : links) names.insert(groups[link.from]);
  names = io::united(job, std::move(names));
  return {names.begin(), names.end()};
}

Shared<float> nearest_training(const Job& job, const std::vector<Neighborhood>& own, const Dataset& dataset) {
  std::vector<float> similarities;
  for (std::size_t image = job.first_row(dataset.size()); const Neighborhood& around : own) {
    const int fold = dataset.folds[image++];
    const auto trains = [&](const Neighbor& neighbor) { return dataset.folds[neighbor.image] != fold; };
    const auto nearest = std::ranges::find_if(around.nearest, trains);
    similarities.push_back(nearest == around.nearest.end() ? NAN : 1 - nearest->distance / kUnrelated);
  }
  return joined(job.world, std::move(similarities));
}

}  // namespace

void join_near_copies(const Job& job, const std::vector<Neighborhood>& own, const Options& options, Dataset& dataset) {
  std::vector<Link> links = own_links(job, own, dataset.size());
  Copies& copies = dataset.copies;
  copies.names = linked(job, dataset.contents, links);
  copies.kin = linked(job, dataset.units, links);

  const std::size_t of_tests = std::erase_if(links, [&](Link link) { return dataset.is_test_image(link.from); });
  const Names groups = job.any(of_tests > 0) ? linked(job, dataset.contents, links) : copies.names;
  const bool leaves_too_few =
      dataset.protocol < Protocol::kGivenFolds && units_up_to(options.folds, copies.kin) < options.folds;
  const auto engulfing = leaves_too_few ? linked_groups(job, groups, links) : engulfing_groups(job, dataset, groups);
  const std::size_t loose =
      std::erase_if(links, [&](Link link) { return std::ranges::binary_search(engulfing, groups[link.from]); });
  for (const std::uint64_t name : engulfing) copies.engulfing.push_back(place_in(dataset.contents, name));

  dataset.units = job.any(of_tests + loose > 0) ? linked(job, dataset.units, links) : copies.kin;
  if (job.any(!links.empty())) draw_folds(job, options, dataset);
  copies.nearest_training = nearest_training(job, own, dataset);
}

void number_copy_groups(const Job& job, Dataset& dataset) {
  const Names& names = dataset.copies.names;
  std::vector<std::uint64_t> shared;
  for (std::size_t image = job.first_row(dataset.size()); image < job.end_row(dataset.size()); ++image) {
    const bool repeats = image > 0 && dataset.contents[image] == dataset.contents[image - 1];
    if (repeats || names[image] != dataset.contents[image]) shared.push_back(names[image]);
  }
  const std::size_t further_images = job.sum(shared.size());
  shared = io::sorted(job, sorted_set(std::move(shared)), std::identity());
  dataset.copies.groups = joined(job.world, sorted_set(std::move(shared)));
  dataset.copies.images = further_images + dataset.copies.groups.size();
}

}  // namespace imk
