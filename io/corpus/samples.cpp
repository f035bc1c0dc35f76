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

class SampleKeys {
 public:
  explicit SampleKeys(std::span<const std::string> names) {
    for (const std::string& name : names) {
      auto& stems = is_input_name(name) ? images_ : is_cls(name) ? classes_ : objects_;
      stems.insert(without_extension(name));
    }
  }

  // The key of a member's sample. Names that contain dots, as img.001.jpg and img.001.cls do, keep them in the key.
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

// A sample's members are normally consecutive. Otherwise, each run of members joins the first sample that has the same
// key and none of the run's names.
std::vector<Positions> members_by_sample(std::span<const std::string> names) {
  const SampleKeys keys(names);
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

// A sort key whose least member is the sample's input. It prefers an image to a set, a bare extension to "seg.png", a
// name that suggests no mask, and then a JPEG.
auto preference_of(const std::string& name) {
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
      auto& sidecar = is_cls(names[member]) ? sample.cls : sample.json;
      if (!sidecar || names[member].size() < names[*sidecar].size()) sidecar = member;  // 1.json rather than 1.seg.json
    }
    if (images.empty()) continue;
    std::sort(images.begin(), images.end(),
              [&](auto a, auto b) { return preference_of(names[a]) < preference_of(names[b]); });
    sample.image = images[0];
    for (const std::size_t other : std::span(images).subspan(1)) {
      // Without a sidecar to tie them together, 1.jpg and 1.png are two samples.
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
