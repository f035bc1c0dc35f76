#pragma once

#include <optional>
#include <string>
#include <vector>

// With --multi-label, an entry holds its labels as one text, the label list: sorted by bytes and joined by '|'.
namespace imk::io {

// The list of an image that has none of the labels. An image that nobody has labelled has an empty text instead.
inline const std::string kNoLabels = "|";

// The items of a cell such as "sunset | sea", or of a list as JSON, Python, NumPy or R prints it; in the cell's order.
std::vector<std::string> items_of(const std::string& cell);
// Whether the cell is a list as JSON, Python, NumPy or R prints it.
bool is_printed_list(const std::string& cell);
std::string label_list(const std::vector<std::string>& labels);
// The label list of a cell's items. A blank cell stays blank.
std::string as_label_list(const std::string& cell);
std::vector<std::string> labels_in(const std::string& list);
// The union of two label lists. Either may be blank.
std::string joined_lists(const std::string& a, const std::string& b);

// 1, true and yes, or 0, false and no; nothing for any other cell.
std::optional<bool> flag_in(const std::string& cell);
// The label list of the `names` whose cell says yes; blank if all cells are blank, missing or -1. Throws
// std::invalid_argument for a cell that is no flag, and without `several_labels` unless exactly one says yes.
std::string labels_from_flags(const std::vector<std::string>& names, const std::vector<std::string>& cells,
                              bool several_labels);

}  // namespace imk::io
