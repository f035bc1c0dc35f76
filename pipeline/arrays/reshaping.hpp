#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

Matrix transpose_of(const Matrix& matrix);
Matrix rows_of(const Matrix& matrix, const Indices& rows);
// If `more` has rows, they are as long as those of `matrix`.
void append_rows(Matrix& matrix, const Matrix& more);
// With no factors, it changes nothing.
void scale_columns(Matrix& matrix, const std::vector<float>& factors);
Indices indices_in(Range range);
// Of ascending lists: the elements of `all` that are not in `others`, and the positions in `all` of `some`.
Indices without(Images all, Images others);
Indices places_in(Images all, Images some);

}  // namespace imk
