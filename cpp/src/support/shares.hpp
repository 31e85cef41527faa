// Equal blocks of sums, for workers that write them at the same time.
#pragma once

#include "support/matrix.hpp"

namespace topsvd {

/// The blocks are one allocation, which the pool keeps, since small ones would be paged in each
/// time. They lie a page apart, so that no core's prefetcher takes another's cache lines.
template <class T>
class Shares {
 public:
  Shares(Index shares, Index rows, Index cols)
      : rows_(rows),
        cols_(cols),
        stride_(Array<T>::padded(cols)),
        all_(shares, rows * stride_ + page_bytes / bytes_of<T>) {}

  View<T> operator[](Index share) const { return {all_.row(share), rows_, cols_, stride_}; }

 private:
  Index rows_;
  Index cols_;
  Index stride_;
  Array<T> all_;
};

}  // namespace topsvd
