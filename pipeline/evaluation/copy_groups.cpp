#include "pipeline/evaluation/copy_groups.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

namespace imk {
namespace {

constexpr std::size_t kMostGivenGroups = 4;  // that the copies of one input may merge
constexpr std::size_t kHandful = 8;          // this many images may always lie in one fold
constexpr double kMostFoldShares = 1.5;      // the largest size of merged groups, in folds
constexpr std::size_t kFewestFolds = 3;      // the number of inner folds in tuning

struct UnitSize {
  std::size_t images = 0;
  std::map<int, std::size_t> of_classes;

  void add(const UnitSize& more) {
    images += more.images;
    for (const auto& [label, count] : more.of_classes) of_classes[label] += count;
  }
};

std::vector<CopyMembers> copy_groups_in(CopyMembers members) {
  std::vector<CopyMembers> groups;
  for (auto first = members.begin(), last = first; first != members.end(); first = last) {
    last = std::ranges::upper_bound(first, members.end(), first->group, {}, &CopyMember::group);
    groups.emplace_back(first, last);
  }
  return groups;
}

std::size_t given_groups_in(CopyMembers group, const GivenUnits& given) {
  std::set<std::uint64_t> units;
  for (const CopyMember& member : group) {
    if (given.is_given(member.image)) units.insert(given.units[member.image]);
  }
  return units.size();
}

// Merges units, one copy group after another, and refuses a merge that would make a unit too large.
class UnitMerger {
 public:
  UnitMerger(CopyMembers members, const GivenUnits& given) : given_(given) {
    for (const CopyMember& member : members) sizes_.try_emplace(given.units[member.image]);
    for (std::size_t image = 0; image < given.units.size(); ++image) {
      if (!given.counts(image)) continue;
      const auto add_to = [&](UnitSize& size) {
        ++size.images;
        for (const int label : given.labels.of(image)) ++size.of_classes[label];
      };
      add_to(corpus_);
      if (const auto unit = sizes_.find(given.units[image]); unit != sizes_.end()) add_to(unit->second);
    }
  }

  MergeVerdict join(CopyMembers group, std::size_t given_groups) {
    if (given_groups > kMostGivenGroups) return MergeVerdict::kMergesTooMuch;
    std::set<std::uint64_t> parts;
    for (const CopyMember& member : group) parts.insert(units_.root_of(given_.units[member.image]));
    if (parts.size() == 1) return MergeVerdict::kMerged;
    UnitSize whole;
    for (const std::uint64_t part : parts) whole.add(sizes_.at(part));
    const auto folds = static_cast<double>(std::max(kFewestFolds, given_.folds));
    const double most_images =
        std::max<double>(kHandful, kMostFoldShares * static_cast<double>(corpus_.images) / folds);
    if (given_groups > 1 && static_cast<double>(whole.images) > most_images) return MergeVerdict::kMergesTooMuch;
    if (absorbs_a_class(whole, parts))
      return given_groups > 1 ? MergeVerdict::kMergesTooMuch : MergeVerdict::kAbsorbsClass;
    for (const std::uint64_t part : parts) units_.join({*parts.begin(), part});
    sizes_[units_.root_of(*parts.begin())] = std::move(whole);
    return MergeVerdict::kMerged;
  }

 private:
  // Whether the merged unit would hold most of a class, of which no single part holds most already.
  [[nodiscard]] bool absorbs_a_class(const UnitSize& whole, const std::set<std::uint64_t>& parts) const {
    const auto has_most_of = [&](const UnitSize& unit, int label) {
      const auto own = unit.of_classes.find(label);
      return own != unit.of_classes.end() && own->second > kHandful && 2 * own->second > corpus_.of_classes.at(label);
    };
    return std::ranges::any_of(whole.of_classes, [&](const auto& counted) {
      const auto had_most = [&](std::uint64_t part) { return has_most_of(sizes_.at(part), counted.first); };
      return has_most_of(whole, counted.first) && std::ranges::none_of(parts, had_most);
    });
  }

  const GivenUnits& given_;
  UnitSize corpus_;
  std::unordered_map<std::uint64_t, UnitSize> sizes_;
  JoinedUnits units_;
};

// A bag that consists mostly of such copies is a copy itself, and keeps its verdict.
void mark_minor_copies(CopyMembers members, std::span<MergeVerdict> verdicts) {
  std::unordered_map<std::uint32_t, float> copied_shares;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (verdicts[i] == MergeVerdict::kMergesTooMuch) copied_shares[members[i].image] += members[i].share;
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (verdicts[i] == MergeVerdict::kMergesTooMuch && 2 * copied_shares[members[i].image] <= 1)
      verdicts[i] = MergeVerdict::kMinorInBag;
  }
}

}  // namespace

std::vector<MergeVerdict> merge_verdicts(CopyMembers members, const GivenUnits& given) {
  std::vector<MergeVerdict> verdicts(members.size());
  if (members.empty()) return verdicts;
  const std::vector<CopyMembers> groups = copy_groups_in(members);
  // The copy groups that reach the fewest given groups are the likeliest to be true copies, and come first.
  Indices reaches, order = first_indices(groups.size());
  for (const CopyMembers group : groups) reaches.push_back(given_groups_in(group, given));
  std::ranges::stable_sort(order, {}, [&](std::size_t group) { return reaches[group]; });
  UnitMerger merger(members, given);
  const auto set_verdicts = [&](CopyMembers group, MergeVerdict verdict) {
    std::fill_n(verdicts.begin() + (group.data() - members.data()), group.size(), verdict);
  };
  for (const std::size_t g : order) set_verdicts(groups[g], merger.join(groups[g], reaches[g]));
  // If the merges leave fewer units than folds, no group merges.
  if (units_up_to(given.folds, merged_hashes(given.units, members, verdicts, MergeVerdict::kMerged)) < given.folds) {
    for (const std::size_t g : order)
      set_verdicts(groups[g], reaches[g] > 1 ? MergeVerdict::kMergesTooMuch : MergeVerdict::kAbsorbsClass);
  }
  mark_minor_copies(members, verdicts);
  return verdicts;
}

std::vector<std::uint64_t> merged_hashes(std::span<const std::uint64_t> hashes, CopyMembers members,
                                         std::span<const MergeVerdict> verdicts, MergeVerdict last_merged) {
  std::vector<UnitLink> links;
  const CopyMember* previous = nullptr;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (verdicts[i] > last_merged) continue;
    if (previous != nullptr && previous->group == members[i].group)
      links.push_back({hashes[previous->image], hashes[members[i].image]});
    previous = &members[i];
  }
  return with_joined_units({hashes.begin(), hashes.end()}, links);
}

}  // namespace imk
