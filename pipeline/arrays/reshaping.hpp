// Rearranging the rows and columns of a matrix, and lists of indices.
#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

Matrix transpose_of(const Matrix& matrix);
Matrix rows_of(const Matrix& matrix, const Indices& rows);
// The two matrices must be equally wide, unless one is empty.
void append_rows(Matrix& matrix, const Matrix& more);
void subtract_from(Matrix& matrix, const Matrix& other);
// Multiplies each column by its factor. An empty `factors` changes nothing.
void scale_columns(Matrix& matrix, const std::vector<float>& factors);
Indices indices_in(Range range);
// For ascending lists: the elements of `all` that are not in `others`, and the index in `all` of each of `some`.
Indices without(Images all, Images others);
Indices places_in(Images all, Images some);

}  // namespace imk
