#include "io/corpus/bags.hpp"

#include <algorithm>

#include "io/corpus/label_lists.hpp"
#include "io/corpus/spellings.hpp"
#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/text/examples.hpp"

namespace imk::io {
namespace {

std::string member_in_words(const Entry& member) {
  return member.line > 0 ? fmt::format("{} on line {}", member.path, member.line) : member.path;
}

std::string side_of(const Entry& entry) {
  if (entry.split != Split::kNone) return entry.split == Split::kTest ? "test" : "train";
  return entry.fold < 0 ? "" : std::to_string(entry.fold);
}

// The first member whose `text_of` is not empty, or else the first of all. Adds a conflict if a later member has
// another value.
template <class TextOf>
const Entry& first_with_value(const Entries& members, const char* what, const TextOf& text_of, Examples& conflicts) {
  const Entry* first = nullptr;
  for (const Entry& member : members) {
    const std::string value = std::invoke(text_of, member);
    if (first == nullptr && !value.empty()) first = &member;
    if (value.empty() || value == std::invoke(text_of, *first)) continue;
    conflicts.add(first->number,
                  fmt::format("'{}' has the {} '{}' ({}) and '{}' ({})", member.bag, what, std::invoke(text_of, *first),
                              member_in_words(*first), value, member_in_words(member)));
    break;
  }
  return first == nullptr ? members[0] : *first;
}

Entry bag_of(Entries members, bool several_labels, Examples& conflicts) {
  const Entry& side = first_with_value(members, "folds or sides", side_of, conflicts);
  Entry bag{.path = members[0].bag,
            .group = first_with_value(members, "groups", &Entry::group, conflicts).group,
            .stratum = members[0].stratum,
            .file = members[0].file,
            .offset = members[0].offset,
            .number = members[0].number,
            .fold = side.fold,
            .split = side.split,
            .storage = members[0].storage};
  if (!several_labels) bag.label = first_with_value(members, "labels", &Entry::label, conflicts).label;
  for (const Entry& member : members) {
    if (several_labels) bag.label = joined_lists(bag.label, member.label);
    if (member.stratum != bag.stratum) bag.stratum = "several";
    if (bag.problem.empty() && !member.problem.empty()) bag.problem = member.path + ": " + member.problem;
    if (member.is_streamed()) bag.storage = member.storage;
    bag.size += member.size;
    bag.rows += member.parts();
    bag.width = std::max(bag.width, member.width);
  }
  bag.members = std::move(members);
  if (std::ranges::count(bag.members, 0U, &Entry::content) == 0) bag.content = order_members(bag);
  return bag;
}

}  // namespace

void mark_incomplete_bags(mpi::Communicator& world, Entries& inputs, const Entries& missing) {
  const auto key_of = [](const Entry& member) { return Key().with(plain_name(member.bag)).value(); };
  std::vector<mpi::Keyed<std::string>> lacking;
  for (const Entry& row : missing) {
    if (!row.bag.empty()) lacking.push_back({key_of(row), row.path});
  }
  if (!world.allreduce_or(!lacking.empty())) return;
  std::vector<std::uint64_t> bags(inputs.size());
  std::ranges::transform(inputs, bags.begin(), key_of);
  const auto lacked = mpi::look_up(world, std::move(lacking), bags);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const auto& name = lacked[i]) inputs[i].problem = fmt::format("its bag lacks {}, which is missing", *name);
  }
}

std::uint64_t order_members(Entry& bag) {
  std::ranges::stable_sort(bag.members, {}, &Entry::content);
  if (bag.members.size() == 1) return bag.members[0].content;
  Key key;
  for (const Entry& member : bag.members) key = key.with(member.content);
  return key.value();
}

Entries in_bags(mpi::Communicator& world, Entries inputs, bool several_labels) {
  if (!any_entry_has(world, inputs, &Entry::bag)) return inputs;
  inputs = world.alltoall(std::move(inputs), [&](const Entry& input) {
    return input.bag.empty() ? world.rank() : Key().with(input.bag).value() % world.size();
  });
  Entries examples;
  std::map<std::string, Entries> members;
  for (Entry& input : inputs) {
    Entries& destination = input.bag.empty() ? examples : members[input.bag];
    destination.push_back(std::move(input));
  }
  Examples conflicts;
  for (auto& [name, of_bag] : members) examples.push_back(bag_of(std::move(of_bag), several_labels, conflicts));
  conflicts.allgather(world);
  if (conflicts.count() > 0) {
    throw InputError("a bag is one example, but {}; make its rows agree, or name another --bag-column",
                     conflicts.text(3));
  }
  examples = mpi::sample_sort(world, std::move(examples), &Entry::number);
  number_entries(world, examples);
  return rebalance(world, std::move(examples));
}

Entries out_of_bags(mpi::Communicator& world, Entries bags) {
  if (!world.allreduce_or(std::ranges::any_of(bags, &Entry::is_bag))) return bags;
  Entries inputs;
  for (Entry& bag : bags) {
    for (Entry& member : bag.members) {
      std::tie(member.label, member.group, member.fold, member.split) =
          std::tie(bag.label, bag.group, bag.fold, bag.split);
      inputs.push_back(std::move(member));
    }
    if (!bag.is_bag()) inputs.push_back(std::move(bag));
  }
  number_entries(world, inputs);
  return rebalance(world, std::move(inputs));
}

}  // namespace imk::io
