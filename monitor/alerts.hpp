// Decides which alerts are active, and when each is announced. It has no clock and no file.
//
// A condition must last for `delay` before its alert starts, and be absent for `delay` before it ends, so a flapping
// condition causes only two notices.
#pragma once

#include <boost/json/object.hpp>

#include "monitor/health_snapshot.hpp"
#include "monitor/settings.hpp"

namespace waypost::monitor {

std::map<AlertKey, std::string> conditions_in(const HealthSnapshot& health, const AlertSettings& settings);

struct Alert {
    AlertKey key;
    std::string text;
    Time since;

    boost::json::object to_json() const;
};

class AlertTracker {
public:
    struct Notice {
        Alert alert;
        bool has_ended = false;
    };
    std::vector<Notice> update(const std::map<AlertKey, std::string>& conditions, Duration delay, Time now);
    std::vector<Alert> announced() const;

    std::string text() const;                          // the announced alerts, as JSON
    static AlertTracker parse(std::string_view text);  // reads text(), and skips invalid entries

private:
    struct AlertState {
        Alert alert;
        bool is_announced = false;
        Time gone_since = never;
    };
    std::map<AlertKey, AlertState> entries_;
};

}  // namespace waypost::monitor
