#include "support/resources.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

#include "support/system.hpp"

namespace topsvd {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// A missing file, "max" and -1 all mean that there is no limit.
double read_limit(const std::string& path, int field = 0) {
  std::ifstream file(path);
  double value = 0;
  for (int i = 0; i <= field; ++i) file >> value;
  return file && value > 0 ? value : unlimited;
}

double quota(double time, double period) { return period < unlimited ? time / period : unlimited; }

const ContainerLimits& own_container() {
  static const ContainerLimits limits = container_limits();
  return limits;
}

}  // namespace

ContainerLimits container_limits(const std::string& membership, const std::string& mount) {
  ContainerLimits limits{unlimited, unlimited};
  std::ifstream groups(membership);
  for (std::string line; std::getline(groups, line);) {  // id:controllers:path
    const auto first = line.find(':') + 1;
    const auto second = line.find(':', first);
    const std::string controllers = line.substr(first, second - first);
    for (std::string path = line.substr(second + 1) + "/"; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      const std::string folder = std::string(mount).append("/").append(controllers).append(path);
      const auto read = [&](const char* name, int field = 0) {
        return read_limit(folder + name, field);
      };
      limits.cpus = std::min({limits.cpus, quota(read("/cpu.max"), read("/cpu.max", 1)),
                              quota(read("/cpu.cfs_quota_us"), read("/cpu.cfs_period_us"))});
      limits.bytes = std::min({limits.bytes, read("/memory.max"), read("/memory.limit_in_bytes")});
    }
  }
  return limits;
}

int allowed_cpus() {
  const double cpus = std::min<double>(os::usable_cpus(), std::ceil(own_container().cpus));
  return std::max(1, static_cast<int>(cpus));
}

double memory_limit() {
  static const double physical = os::physical_memory();
  return std::min(physical, own_container().bytes);
}

void sleep_forever() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace topsvd
