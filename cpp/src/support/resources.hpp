// What the operating system lets this process use.
#pragma once

#include <string>

namespace topsvd {

struct ContainerLimits {
  double cpus;   ///< Infinite without a quota.
  double bytes;  ///< Infinite without a limit.
};

/// The tightest cgroup (v1 or v2) limits on the groups named in `membership` or their parents.
ContainerLimits container_limits(const std::string& membership = "/proc/self/cgroup",
                                 const std::string& mount = "/sys/fs/cgroup");

/// The lesser of CPU affinity and the container's quota.
int allowed_cpus();

/// The lesser of physical memory and the container's limit, in bytes.
double memory_limit();

/// For a thread that must not go on while the process ends.
[[noreturn]] void sleep_forever();

}  // namespace topsvd
