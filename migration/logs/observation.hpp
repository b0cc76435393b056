// What an old server's log says about one recipient of one message.
#pragma once

#include <functional>
#include <memory>
#include <string>

namespace waypost::migration {

struct OldSession {
    std::string client;  // an IP address; empty for mail from sendmail or a pickup folder
    std::string client_name, greeting, login;
    std::uint16_t port = 25;      // of the listener
    std::string server;           // the address that the client reached, if the log has it
    bool is_from_filter = false;  // a content filter has handed the mail back
    std::string sender;
};

struct OldDelivery {
    std::string address;  // after aliases
    std::string host, ip;
    std::uint16_t port = 0;  // 0 if the log does not say
    bool is_mailbox = false, is_discarded = false;
};

struct Observation {
    const OldSession& session;
    std::string_view recipient;  // empty if the log has only the client
    std::string_view refusal;    // the reply, if it was refused
    const OldDelivery* delivery = nullptr;
    bool is_repeat = false;  // the recipient has been counted, and this only adds its way
};

using Observer = std::function<void(const Observation&)>;

// Each keeps only the messages and sessions that are open, and at most `max_open` of them.
class LogReader {
public:
    static constexpr std::size_t max_open = 100'000;

    virtual ~LogReader() = default;
    virtual bool read(std::string_view line) = 0;  // returns whether the line is of its format
    virtual void end_file() {}
};

std::unique_ptr<LogReader> postfix_log_reader(Observer observer);
std::unique_ptr<LogReader> windows_log_reader(Observer observer);  // Exchange's and IIS's, which name their fields

}  // namespace waypost::migration
