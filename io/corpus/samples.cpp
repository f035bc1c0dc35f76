#include "io/corpus/samples.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "io/corpus/names.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Positions = std::vector<std::size_t>;

std::string_view up_to_first_dot(std::string_view name) { return name.substr(0, name.find('.', name.rfind('/') + 1)); }

bool is_cls(const std::string& name) { return lowercase(name).ends_with(".cls"); }

class Keys {
 public:
  explicit Keys(std::span<const std::string> names) {
    for (const std::string& name : names) {
      auto& stems = is_input_name(name) ? images_ : is_cls(name) ? classes_ : objects_;
      stems.insert(without_extension(name));
    }
  }

  // Names with dots of their own, as in img.001.jpg and img.001.cls, keep those.
  [[nodiscard]] std::string_view of(std::string_view name) const {
    const std::string_view stem = without_extension(name), key = up_to_first_dot(name);
    if (classes_.contains(stem) && images_.contains(stem)) return stem;
    if (classes_.contains(key) || objects_.contains(key)) return key;
    if (objects_.contains(stem)) return images_.contains(stem) ? stem : key;
    const bool is_view = images_.contains(key) && stem.find_first_of(kDigits, key.size()) == std::string_view::npos;
    return is_view ? key : stem;
  }

 private:
  std::unordered_set<std::string_view> images_, classes_, objects_;  // names without their extensions
};

bool share_a_name(std::span<const std::string> names, const Positions& a, const Positions& b) {
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end(),
                            [&](auto x, auto y) { return names[x] == names[y]; }) != a.end();
}

// A sample's members normally follow each other. Where they lie apart, each run joins the first sample that lacks it.
std::vector<Positions> members_by_sample(std::span<const std::string> names) {
  const Keys keys(names);
  std::vector<Positions> samples;
  std::unordered_map<std::string_view, Positions> samples_by_key;
  for (std::size_t next = 0; next < names.size();) {
    const std::string_view key = keys.of(names[next]);
    Positions run;
    for (; next < names.size() && keys.of(names[next]) == key && !share_a_name(names, run, {next}); ++next)
      run.push_back(next);
    Positions& earlier = samples_by_key[key];
    const auto open = std::find_if(earlier.begin(), earlier.end(),
                                   [&](std::size_t s) { return !share_a_name(names, samples[s], run); });
    if (open != earlier.end()) {
      samples[*open].insert(samples[*open].end(), run.begin(), run.end());
    } else {
      earlier.push_back(samples.size());
      samples.push_back(std::move(run));
    }
  }
  return samples;
}

// The least is the sample's picture: an image before a set, and the one with a bare extension, or else one that is not
// called a mask.
auto rank_of(const std::string& name) {
  const std::string view = lowercase(view_of(name));
  const auto mentions = [&](const char* word) { return view.find(word) != std::string::npos; };
  const bool derived =
      mentions("mask") || mentions("seg") || mentions("depth") || mentions("label") || mentions("thumb");
  return std::tuple(!is_image_name(name), is_pickle_name(name), mentions("."), derived, !is_jpeg_name(name), view);
}

}  // namespace

std::string view_of(const std::string& name) { return name.substr(up_to_first_dot(name).size() + 1); }

std::vector<Sample> samples_of(std::span<const std::string> names) {
  std::vector<Sample> samples;
  for (const Positions& members : members_by_sample(names)) {
    Sample sample;
    Positions images;
    for (const std::size_t member : members) {
      if (is_input_name(names[member])) {
        images.push_back(member);
        continue;
      }
      auto& own = is_cls(names[member]) ? sample.cls : sample.json;
      if (!own || names[member].size() < names[*own].size()) own = member;  // 1.json rather than 1.seg.json
    }
    if (images.empty()) continue;
    std::sort(images.begin(), images.end(), [&](auto a, auto b) { return rank_of(names[a]) < rank_of(names[b]); });
    sample.image = images[0];
    for (const std::size_t other : std::span(images).subspan(1)) {
      // With nothing to tie them together, 1.jpg and 1.png are two images.
      const bool apart =
          !sample.cls && !sample.json && without_extension(names[other]) == without_extension(names[sample.image]);
      if (apart) {
        samples.push_back({.image = other});
      } else {
        sample.other_images.push_back(other);
      }
    }
    samples.push_back(std::move(sample));
  }
  return samples;
}

}  // namespace imk::io
