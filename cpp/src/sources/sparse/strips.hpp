// The places at which ranges of indices cut a sparse matrix's sorted lines. Finding them takes a
// tenth of a product, so they are kept for the next one.
#pragma once

#include "sources/sparse/compressed.hpp"

namespace topsvd {

class Strips {
 public:
  /// Cuts the lines into `count` equal strips, unless they are cut so already.
  void cut(Team& team, const CompressedMatrix& matrix, int count);

  Range indices(int strip) const { return share(line_length_, strip, count_); }
  Range entries(int strip, Index line) const {
    return {cuts_(strip, line), cuts_(strip + 1, line)};
  }

 private:
  void cut_after(const CompressedMatrix& matrix, int strip, Range lines) const;

  int count_ = 0;
  Index line_length_ = 0;
  Array<Index> cuts_;
};

}  // namespace topsvd
