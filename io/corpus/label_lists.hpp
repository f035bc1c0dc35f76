#pragma once

#include <string>
#include <vector>

// Where an image may have several labels, its entry holds them as one text: in byte order, with a bar between them.
namespace imk::io {

// An image that has none of the labels, which is not the same as one that nobody has labelled.
inline const std::string kNoLabels = "|";

// That text for a cell such as "sunset | sea" or ["sea", "sunset"]. A blank cell stays blank.
std::string as_label_list(const std::string& cell);
std::vector<std::string> labels_in(const std::string& list);
// Those of both. Either may be blank.
std::string joined_lists(const std::string& a, const std::string& b);

// Those of `names` whose cell says yes; blank if all cells are. Throws std::invalid_argument for any other cell.
std::string labels_from_flags(const std::vector<std::string>& names, const std::vector<std::string>& cells);

}  // namespace imk::io
