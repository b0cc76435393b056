// The messages or sessions that a log has begun and not yet ended. Beyond the limit, the older half is forgotten.
#pragma once

#include <unordered_map>
#include <utility>

#include "migration/logs/observation.hpp"

namespace waypost::migration {

template <class Value>
class OpenEntries {
public:
    Value* find(std::string_view key) {
        const auto id = std::hash<std::string_view>()(key);
        for (auto* each : {&recent_, &older_})
            if (const auto found = each->find(id); found != each->end()) return &found->second;
        return nullptr;
    }

    Value& begin(std::string_view key) {
        end(key);
        if (recent_.size() >= LogReader::max_open / 2) older_ = std::exchange(recent_, {});
        return recent_[std::hash<std::string_view>()(key)];
    }

    Value& get(std::string_view key) {
        auto* found = find(key);
        return found != nullptr ? *found : begin(key);
    }

    void end(std::string_view key) {
        for (auto* each : {&recent_, &older_}) each->erase(std::hash<std::string_view>()(key));
    }

private:
    std::unordered_map<std::size_t, Value> recent_, older_;
};

// A value from a log, cut so that a long line cannot use up the memory.
inline std::string field_text(std::string_view text) {
    return std::string(text.substr(0, 256));
}

}  // namespace waypost::migration
