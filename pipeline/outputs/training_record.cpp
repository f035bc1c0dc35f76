#include "pipeline/outputs/training_record.hpp"

#include "io/corpus/spellings.hpp"
#include "mpi/communicator/tables.hpp"
#include "pipeline/model/label_text.hpp"
#include "pipeline/runtime/node_arrays.hpp"

namespace imk {
namespace {

std::vector<std::uint64_t> groups_of(const io::Entry& input) {
  std::vector<std::uint64_t> hashes;
  for (const std::string* name : {&input.group, &input.bag}) {
    if (!name->empty()) hashes.push_back(io::Key().with(io::plain_name(*name)).value());
  }
  return hashes;
}

// Collective. The distinct values of all ranks, sorted, and held once a node.
Shared<std::uint64_t> sorted_union(const Job& job, std::vector<std::uint64_t> local) {
  return allgather_per_node(job.world, sorted_set(mpi::sample_sort(job.world, std::move(local), std::identity())));
}

}  // namespace

TrainingRecord::TrainingRecord(const Model& model) : model_(model) {
  if (model.training_images.empty()) marks_ = sorted_set(model.lineage.marks);
}

void TrainingRecord::look_up_in(const Job& job, const io::Entries& examples) {
  std::vector<std::uint64_t> members, groups;
  std::size_t found = 0;
  for (const io::Entry& example : examples) {
    if (example.split == io::Split::kTest || !std::ranges::binary_search(model_.training_images, example.content))
      continue;
    ++found;
    for (const io::Entry& input : example.inputs()) {
      if (example.is_bag()) members.push_back(input.content);
      std::ranges::copy(groups_of(input), std::back_inserter(groups));
    }
  }
  members_ = sorted_union(job, std::move(members));
  groups_ = sorted_union(job, std::move(groups));
  has_index_ = job.world.allreduce_sum(found) >= std::max<std::size_t>(1, model_.training_images.size());
}

Exposure TrainingRecord::exposure_of(const io::Entry& example, Labels labels) const {
  const auto has_trained = [&](const io::Entry& input) {
    return std::ranges::binary_search(model_.training_images, input.content) ||
           std::ranges::binary_search(members_, input.content) ||
           std::ranges::binary_search(marks_, labelled_image_hash(input.content, label_text(model_.classes, labels)));
  };
  if (has_trained(example) || std::ranges::any_of(example.members, has_trained)) return Exposure::kTrained;
  for (const io::Entry& input : example.inputs()) {
    for (const std::uint64_t group : groups_of(input)) {
      if (std::ranges::binary_search(groups_, group)) return Exposure::kSharesGroup;
    }
  }
  return Exposure::kNone;
}

io::Key TrainingRecord::key() const {
  return io::Key().with(std::span<const std::uint64_t>(members_), std::span<const std::uint64_t>(groups_));
}

}  // namespace imk
