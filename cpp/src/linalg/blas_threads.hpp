// BLAS's thread count, which belongs to the whole process.
#pragma once

namespace topsvd {

/// Takes the thread controls from the loaded library that holds `code`, or from what it links.
/// Without this call, they come from the library that this code links.
void find_blas_thread_controls(const void* code);

/// What the process allows: its CPUs, and any limit that the user has put on BLAS.
int default_threads();

/// Holds BLAS to one thread, so that its pool never competes with ours and results do not depend
/// on it. The last of any overlapping guards restores the count.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();
};

}  // namespace topsvd
