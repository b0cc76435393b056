// The daily totals behind `waypost report`. Days are those of the server's time zone.
//
// Each count is stored three times: for its day, for its third of a month and for its month. Any period is then at most
// 35 rows for each name. Counts are written in batches, so a crash loses the last seconds. A failure never delays mail.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "lib/model/event.hpp"
#include "lib/sqlite/database.hpp"

namespace waypost::storage {

using Day = std::chrono::sys_days;

Day local_day(Time time);
Day first_of_month(Day day, int months_later = 0);
inline Day oldest_reported(Day today) {
    return first_of_month(today, -13);
}

struct Period {
    Day first, last;
};

BOOST_DEFINE_ENUM_CLASS(ReportBy, client, login, sender, domain, connector, day)

struct Totals {
    std::int64_t messages = 0, recipients = 0, size = 0, without_tls = 0;
    std::int64_t refusals = 0, failures = 0, deliveries = 0;
    std::int64_t delay_sum = 0, longest_delay = 0;     // in milliseconds
    std::int64_t last_sent = 0, last_without_tls = 0;  // in milliseconds since 1970

    Totals& operator+=(const Totals& other);
};

using TotalsByName = std::unordered_map<std::string, Totals>;

TotalsByName read_totals(const Path& file, ReportBy by, Period period);  // throws DatabaseError

class DailyTotals {
public:
    // What the configuration says about the events.
    struct Naming {
        std::function<std::string(const std::string& ip, const std::string& listener)>
            client;                                            // empty if it has no name
        std::function<bool(std::string_view queue)> delivers;  // and does not pass mail to another own server
        bool keeps_senders = true;
    };

    explicit DailyTotals(Path file) : file_(std::move(file)) {}

    void add(const Event& event);  // thread-safe; does no I/O

    // These block. flush() logs a failure, and the others throw DatabaseError.
    void flush(const Naming& naming, Time now);
    void purge(const std::string& address);
    bool is_mailed(Day month);
    void set_mailed(Day month);

private:
    // Events are first summed by all that they have in common, and only the sums are named and stored.
    struct Group {
        Day day;
        bool trusted = false, is_own_mail = false;
        std::string client, listener, user, sender, domain, queue;
        bool operator==(const Group&) const = default;
    };
    struct GroupHash {
        std::size_t operator()(const Group& group) const;
    };
    struct Sums {
        Totals all, of_domain, of_queue;
    };
    using Pending = std::unordered_map<Group, Sums, GroupHash>;

    Database& database();
    std::string name_with_room(ReportBy by, Day month, std::string name, bool trusted);
    void store(ReportBy by, Day day, const std::string& name, const Totals& totals);
    void store(const Pending& pending, const Naming& naming);

    const Path file_;
    std::mutex pending_mutex_;
    Pending pending_;
    std::chrono::sys_time<std::chrono::minutes> minute_;  // for which `day_` was worked out
    Day day_;

    std::mutex database_mutex_;
    std::optional<Database> database_;
    std::map<std::pair<ReportBy, Day>, std::int64_t> name_counts_;  // by month
    Day cleaned_;
    bool failing_ = false;
};

}  // namespace waypost::storage
