#include "models/base/config/sharing_config.h"

#include <utility>

namespace warpline {

void describe(SettingTable& table, SharingConfig& config) {
  constexpr Range kEighths{1, SharingConfig::kEighths};
  table.add("mig.profiles", config.mig_profiles,
            "The kinds of MIG instance; none for a GPU without MIG. A name starts with its GPCs, "
            "as in 3g.20gb.");
  table.add("mig.sms", config.mig_sms, {1, 2048}, "The SMs of each.");
  table.add("mig.dram_eighths", config.mig_dram_eighths, kEighths,
            "Its eighths of the DRAM's channels and capacity.");
  table.add("mig.l2_eighths", config.mig_l2_eighths, kEighths, "Its eighths of the L2's slices.");
  table.add("mps.clients", config.mps_clients, {0, 60},
            "The most MPS clients, each with its own address space; 0 for a GPU without.");
  table.add("mps.least_sms", config.mps_least_sms, {1, 2048},
            "The SMs that a client may use however small its share.");
}

void check(const SharingConfig& config, std::vector<SettingConflict>& conflicts) {
  for (const auto& [key, list] : {std::pair{"mig.sms", &config.mig_sms},
                                  std::pair{"mig.dram_eighths", &config.mig_dram_eighths},
                                  std::pair{"mig.l2_eighths", &config.mig_l2_eighths}}) {
    if (config.mig_profiles.empty() || list->size() == config.mig_profiles.size()) continue;
    conflicts.push_back({key, "must have an entry for each of mig.profiles"});
  }
  for (const std::string& name : config.mig_profiles) {
    if (name.size() >= 2 && name[0] >= '1' && name[0] <= '7' && name[1] == 'g') continue;
    conflicts.push_back({"mig.profiles", "'" + name + "' must start with one of 1g to 7g"});
  }
}

}  // namespace warpline
