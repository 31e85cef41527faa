// Fills each gap with its expected value, given the observed entries of its row.
#pragma once

#include "model/model.hpp"
#include "support/team.hpp"

namespace topsvd {

/// A standardized row is taken to be z V plus noise, where V is the model's components and score i
/// has 1 / ridges[i] times the variance of the noise. Given the observed entries a_o, the expected
/// z solves (diag(ridges) + V_o V_o^T) z = V_o a_o, and the gaps take their entries of z V.
///
/// `table` has the shape of `rows`, and only its gaps are written. `changes` gets, for each row,
/// the squared distance that it moved in standardized units.
void fill_gaps(Team& team, const RawMatrix& rows, const Model& model,
               std::span<const double> ridges, Block table, double* changes);

}  // namespace topsvd
