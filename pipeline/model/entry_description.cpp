#include "pipeline/model/entry_description.hpp"

#include "io/corpus/bags.hpp"
#include "io/error.hpp"

namespace imk {
namespace {

void describe_input(const Describer& describer, io::EntryReader& reader, io::Entry& input, Description& out) try {
  io::attribute_memory_errors(input, [&] {
    if (describer.imported_dimension() > 0) {
      input.content = describer.describe(*reader.open_set(input), out);
      return;
    }
    const auto bytes = reader.read(input);
    input.content = io::hash_bytes(bytes);
    describer.describe(bytes, out);
  });
  out.inputs.contents = {input.content};
} catch (const io::BadImage& bad) {
  if (input.storage != io::Storage::kDescriptorRows) throw;
  throw io::InputError("{}: set {}: {}", input.file, input.path, bad.what());
}

template <class Value>
void append_to(std::vector<Value>& all, const std::vector<Value>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

// Averages the members' pooled vectors. A set's mean is weighted by its number of descriptors.
void join_pooled(const io::Entry& bag, std::span<const Description*> members, std::size_t type, DescriptorSet& out) {
  std::vector<double> sums(members[0]->sets[type].values.size());
  double total = 0;
  for (std::size_t m = 0; m < members.size(); ++m) {
    const auto weight = static_cast<double>(bag.members[m].parts());
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += weight * members[m]->sets[type].values[k];
    total += weight;
  }
  std::ranges::transform(sums, out.add_for_whole_image(sums.size()).begin(),
                         [&](double sum) { return static_cast<float>(sum / total); });
}

void join_local(std::span<const Description*> members, std::size_t type, DescriptorSet& out) {
  out.no_points = true;
  for (const Description* member : members) {
    const DescriptorSet& own = member->sets[type];
    append_to(out.values, own.values);
    append_to(out.steps, own.steps);
    append_to(out.positions, own.positions);
    out.no_points = out.no_points && own.no_points;
  }
}

}  // namespace

void describe_entry(const Describer& describer, io::EntryReader& reader, io::Entry& entry, Description& out) {
  if (!entry.is_bag()) return describe_input(describer, reader, entry, out);
  std::map<std::uint64_t, Description> by_content;
  for (const std::size_t m : io::reading_order(entry.members)) {
    io::Entry& member = entry.members[m];
    try {
      describe_input(describer, reader, member, out);
    } catch (const io::BadImage& bad) {
      throw io::BadImage("{}: {}", member.path, bad.what());
    }
    by_content[member.content] = std::move(out);
  }
  entry.content = io::order_members(entry);

  out = {.sets = std::vector<DescriptorSet>(describer.stored_type_count())};
  std::vector<const Description*> members;
  for (const io::Entry& member : entry.members) {
    const Description& own = *members.emplace_back(&by_content.at(member.content));
    if (!own.problem.empty()) out.problem = member.path + ": " + own.problem;
    out.far_from_range = out.far_from_range || own.far_from_range;
    out.more_pages = out.more_pages || own.more_pages;
    out.inputs.append(own.inputs);
  }
  for (std::size_t type = 0; out.problem.empty() && type < out.sets.size(); ++type) {
    if (describer.types()[type].whole_image) {
      join_pooled(entry, members, type, out.sets[type]);
    } else {
      join_local(members, type, out.sets[type]);
    }
  }
}

}  // namespace imk
