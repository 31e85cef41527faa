// BLAS's thread count, which other libraries share with us.
#pragma once

namespace topsvd {

/// Takes the thread controls from the loaded library that holds `code`, or from what it links.
/// Without this call, they come from the library that this code links.
void find_blas_thread_controls(const void* code);

/// What the process allows: its CPUs, OMP_NUM_THREADS as it stood when this code was loaded, and
/// any limit that the user has put on BLAS.
int default_threads();
/// Says that OMP_NUM_THREADS and BLAS's present count were not set by the user for this process.
void ignore_present_thread_limits();

/// For a process that is about to unload BLAS: waits for the calls under way on other threads, and
/// lets no more begin.
void retire_blas();

/// Every call that may reach BLAS is made under one of these, and they do not nest.
class BlasInUse {
 public:
  BlasInUse();
  BlasInUse(const BlasInUse&) = delete;
  BlasInUse& operator=(const BlasInUse&) = delete;
  ~BlasInUse();
};

/// Holds BLAS to one thread, so that its pool never competes with ours and results do not depend
/// on it. Where the count belongs to the whole process, the last overlapping guard restores it.
class SerialBlas : BlasInUse {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

 private:
  int own_saved_ = 0;
};

}  // namespace topsvd
