#include "io/corpus/file_filter.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

bool matches_a_tail(const std::string& glob, const std::string& path) {
  const auto fits = [&](std::string_view tail) {
    return fnmatch(glob.c_str(), std::string(tail).c_str(), FNM_LEADING_DIR) == 0;
  };
  return std::ranges::any_of(tails_of(path), fits);
}

}  // namespace

bool matches(const std::string& glob, const Entry& entry) {
  return std::ranges::any_of(expand_braces(glob), [&](std::string one) {
    one = composed(Path(one).lexically_normal());
    if (one.ends_with('/')) one.pop_back();
    if (matches_a_tail(one, composed(entry.path))) return true;
    // As the shell completes it, a path may start with the corpus's own folder, or above that.
    const bool starts_with_a_folder = one.find('/') < one.find_first_of("*?[");
    return starts_with_a_folder && matches_a_tail(one, composed(Path(entry.file).lexically_normal()));
  });
}

bool FileFilter::asks_for(const Entry& entry) const {
  return std::ranges::any_of(include, [&](const std::string& glob) { return matches(glob, entry); });
}

bool FileFilter::excludes(const Entry& entry) const {
  return std::ranges::any_of(exclude, [&](const std::string& glob) { return matches(glob, entry); });
}

}  // namespace imk::io
