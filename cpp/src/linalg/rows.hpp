// Small operations on a block's rows, done on the calling thread.
#pragma once

#include "support/matrix.hpp"

namespace topsvd {

double dot(const double* a, const double* b, Index size);
double norm(ConstBlock block, Index row);
double sum_of_squares(ConstBlock block);
Matrix transpose_of(ConstBlock block);
Matrix scaled(ConstBlock block, double factor);
/// Each row over its largest magnitude, so that its squares are in range.
Matrix unit_peaks(ConstBlock block);
void scale_row(Block block, Index row, double factor);
/// Without any factors, it changes nothing.
void scale_columns(Block block, const Vector& factors);

}  // namespace topsvd
