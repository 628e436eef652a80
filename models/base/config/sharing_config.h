#pragma once

#include <string>
#include <vector>

#include "models/base/config/setting_table.h"

namespace warpline {

/// How tenants can share a GPU. The four lists have an entry for each MIG profile.
struct SharingConfig {
  /// DRAM and L2 come in eighths, and the SMs in one part fewer.
  static constexpr int kEighths = 8;

  std::vector<std::string> mig_profiles;
  std::vector<int> mig_sms;
  std::vector<int> mig_dram_eighths;
  std::vector<int> mig_l2_eighths;
  int mps_clients = 48;
  int mps_least_sms = 1;
};

void describe(SettingTable& table, SharingConfig& config);
void check(const SharingConfig& config, std::vector<SettingConflict>& conflicts);

}  // namespace warpline
