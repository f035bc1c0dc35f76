#pragma once

#include <optional>
#include <string>
#include <vector>

// Where an image may have several labels, its entry holds them as one text: in byte order, with a bar between them.
namespace imk::io {

// An image that has none of the labels, which is not the same as one that nobody has labelled.
inline const std::string kNoLabels = "|";

// The items of a cell such as "sunset | sea", or of a list as JSON, Python, NumPy or R prints it; in the cell's order.
std::vector<std::string> items_of(const std::string& cell);
// Whether it is printed as such a list.
bool is_printed_list(const std::string& cell);
// That text for these labels.
std::string label_list(const std::vector<std::string>& labels);
// And for a cell. A blank one stays blank.
std::string as_label_list(const std::string& cell);
std::vector<std::string> labels_in(const std::string& list);
// Those of both. Either may be blank.
std::string joined_lists(const std::string& a, const std::string& b);

// 1, true and yes, or 0, false and no; nothing for any other cell.
std::optional<bool> flag_in(const std::string& cell);
// Those of `names` whose cell says yes; blank if all cells are. Throws std::invalid_argument for any other cell.
std::string labels_from_flags(const std::vector<std::string>& names, const std::vector<std::string>& cells,
                              bool several_labels);

}  // namespace imk::io
