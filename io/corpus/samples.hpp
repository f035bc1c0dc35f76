#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

// WebDataset's rules: the members of an archive whose names agree up to the first dot are one sample.
namespace imk::io {

// The members of one sample, as positions in the list of names.
struct Sample {
  std::size_t image = 0;
  std::vector<std::size_t> other_images;  // masks and further views
  std::optional<std::size_t> cls, json;
};

// `names` lists an archive's images, .cls and .json files, in the archive's order. A key may recur for another sample.
// Images such as cat.1.jpg and cat.2.jpg, which have no .cls or .json, are separate samples.
std::vector<Sample> samples_of(std::span<const std::string> names);

// What follows the first dot of the file name: "seg.png" for "001.seg.png".
std::string view_of(const std::string& name);

}  // namespace imk::io
