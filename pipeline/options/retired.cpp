#include "pipeline/options/retired.hpp"

#include <algorithm>
#include <array>

#include "io/error.hpp"

namespace imk {
namespace {

struct Retired {
  std::string_view option, value, successor;
  bool still_applies = false;  // stored descriptors and models were made from pixels that were read in this way
};

constexpr std::array kRetired{
    Retired{.option = "solver", .value = "working-set", .successor = "distributed"},
    Retired{.option = "weights", .value = "grid", .successor = "learned"},
    Retired{.option = "range", .value = "per-image", .successor = "auto", .still_applies = true},
};

const Retired* find_retired(const std::string& option, const std::string& value) {
  const auto* found =
      std::ranges::find_if(kRetired, [&](const Retired& own) { return own.option == option && own.value == value; });
  return found == kRetired.end() ? nullptr : found;
}

}  // namespace

std::string in_todays_terms(const std::string& option, const std::string& value) {
  const Retired* retired = find_retired(option, value);
  return retired == nullptr || retired->still_applies ? value : std::string(retired->successor);
}

bool is_retired(const std::string& option, const std::string& value) { return find_retired(option, value) != nullptr; }

void refuse_retired(const Settings& settings, const Settings& stored) {
  for (const auto& [option, value] : settings) {
    const Retired* retired = find_retired(option, value);
    if (retired == nullptr || (stored.contains(option) && stored.at(option) == value)) continue;
    throw io::InputError("--{0} {1} is gone; use --{0} {2}", option, value, retired->successor);
  }
}

}  // namespace imk
