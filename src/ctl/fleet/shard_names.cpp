#include "ctl/fleet/shard_names.h"

#include <cstdio>

namespace idgen::ctl {

std::string shard_schema(int shard) {
    std::array<char, 32> name{};
    (void)std::snprintf(name.data(), name.size(), "shard_%04d", shard);
    return name.data();
}

std::string shard_work_schema(int shard) { return shard_schema(shard) + "_moving"; }

std::string shard_list(const std::vector<int>& shards) {
    constexpr size_t most_ranges = 8;
    Strings ranges = split(shard_ranges(shards), ",");
    std::string rest;
    if (ranges.size() > most_ranges) {
        const auto first_omitted = std::ranges::find(shards, std::stoi(ranges[most_ranges]));
        rest = compose(" and %s more", shards.end() - first_omitted);
        ranges.resize(most_ranges);
    }
    return compose("%s %s%s", shards.size() == 1 ? "shard" : "shards", join(ranges, ", "), rest);
}

std::string shard_ranges(const std::vector<int>& shards) {
    Strings ranges;
    for (size_t first = 0, last = 0; first < shards.size(); first = ++last) {
        while (last + 1 < shards.size() && shards[last + 1] == shards[last] + 1) {
            last++;
        }
        ranges.push_back(compose(first == last ? "%s" : "%s-%s", shards[first], shards[last]));
    }
    return join(ranges, ",");
}

std::set<int> parse_shards(const std::string& list) {
    const auto number = [](const std::string& word) {
        const std::string digits = trim(word);
        return digits.empty() || digits.size() > 5 ||
                       digits.find_first_not_of("0123456789") != std::string::npos
                   ? -1
                   : std::stoi(digits);
    };
    std::set<int> shards;
    for (const std::string& range : split(list, ",")) {
        const Strings ends = split(range, "-");
        const int first = number(ends.front());
        const int last = number(ends.back());
        if (ends.size() > 2 || first < 0 || last < first) {
            throw Misuse(compose("\"%s\" is not a list of shards", list), "Write it as in 0-3,7.");
        }
        for (int shard = first; shard <= last; shard++) {
            shards.insert(shard);
        }
    }
    return shards;
}

}  // namespace idgen::ctl
