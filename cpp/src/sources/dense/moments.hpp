// The moments of a dense matrix's columns, from rectangles that workers add.
#pragma once

#include "sources/dense/tiles.hpp"

namespace topsvd {

class DenseMoments {
 public:
  /// Workers that share out X's rows each need sums of their own. Otherwise they share its columns.
  DenseMoments(Team& team, const RawMatrix& matrix, const Standardization& standardization,
               int workers, bool shares_rows);
  DenseMoments(const DenseMoments&) = delete;
  DenseMoments& operator=(const DenseMoments&) = delete;
  ~DenseMoments() = default;

  /// What each worker keeps, at most.
  static double bytes_each(Index cols, bool shares_rows);

  /// Adds some whole rows or whole columns, whichever are shared out.
  void add(int worker, Range share);
  Moments total();

 private:
  using Adder = std::function<void(Range lines, Range within, const Moments& sums)>;

  template <class T>
  struct OwnReader;

  template <class T>
  Adder adder() const;
  Index columns() const { return layout_.matrix().cols; }

  Team& team_;
  const Standardization& standardization_;
  DenseLayout layout_;
  bool shares_rows_;
  Vector weights_;
  /// The kernels subtract the shift themselves, in double, and pass over rows of weight zero.
  Standardization unshifted_;
  std::vector<Adder> adders_;
  std::vector<Moments> parts_;
};

}  // namespace topsvd
