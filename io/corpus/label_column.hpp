#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// The labels of one sheet, of all samples' sidecars, or of a descriptor file, as they were written. What a cell such as
// "NA" or "a b" means can only be told from the whole column.
struct LabelColumn {
  std::string source;  // for messages
  std::vector<std::string*> cells;
  bool several = false;       // an image may have several labels
  bool for_training = true;   // ambiguous cells are then refused
  bool marks_text = false;    // the file has quotes around text, as R writes it
  bool repeats_rows = false;  // some image has several of the cells
};

// Blanks the cells that stand for no label. With several labels, turns the others into label lists. Throws InputError.
void read_label_column(const LabelColumn& column, const Notify& notify);

}  // namespace imk::io
