#include "io/corpus/split_level.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "io/corpus/names.hpp"

namespace imk::io {
namespace {

bool is_complete(const std::set<Split>& sides) {
  return sides.contains(Split::kTrain) && (sides.contains(Split::kTest) || sides.contains(Split::kValidation));
}

// Where only some names have a split word, those must be alike apart from it, as seg_train and seg_test beside seg_pred
// are, and as bullet_train and test_tube among other classes are not.
bool makes_split(const std::set<std::string>& names, bool others_allowed) {
  std::set<Split> all;
  std::map<std::string, std::set<Split>> by_pattern;
  for (const std::string& name : names) {
    const SplitInName found = split_in_name(name);
    all.insert(found.side);
    by_pattern[without_separators(without_digits(found.rest))].insert(found.side);
  }
  if (!all.contains(Split::kNone)) return is_complete(all);
  return others_allowed &&
         std::any_of(by_pattern.begin(), by_pattern.end(), [](const auto& item) { return is_complete(item.second); });
}

}  // namespace

std::optional<std::size_t> find_split_level(const std::vector<Place>& places) {
  // Below the class folders, a split must take in every image.
  bool below_classes = false;
  for (std::size_t level = 0;; ++level) {
    std::set<std::string> names, folders;
    for (const Place& place : places) {
      const bool deep_enough = level < place.steps.size();
      names.insert(deep_enough ? place.steps[level].name : "");
      if (deep_enough && place.steps[level].kind == Step::Kind::kFolder) folders.insert(place.steps[level].name);
    }
    if (names.empty() || names == std::set<std::string>{""}) return std::nullopt;
    if (makes_split(names, !below_classes)) return level;
    below_classes = below_classes || folders.size() > 1;
  }
}

}  // namespace imk::io
