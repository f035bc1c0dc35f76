#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// The labels of one sheet, of all samples' own files, or of a descriptor file, as they were written. Some habits show
// only in the whole of such a column.
struct LabelColumn {
  std::string source;  // for messages
  std::vector<std::string*> cells;
  bool several = false;       // an image may have several labels
  bool for_training = true;   // what is in doubt is then refused
  bool marks_text = false;    // its writer put quotes around text, as R does
  bool repeats_rows = false;  // some image has several of the cells
};

// Blanks the cells that stand for no label. With several labels, turns the others into label lists. Throws InputError.
void read_label_column(const LabelColumn& column, const Notify& notify);

}  // namespace imk::io
