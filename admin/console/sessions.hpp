// The sessions of people who have signed in with their directory account. They are kept in memory. Thread-safe.
//
// The account and its groups are checked again before each change, and every few seconds for reading. While the
// directory gives no answer a session is refused but kept; tokens work without the directory.
#pragma once

#include "admin/api.hpp"
#include "receive/logins.hpp"

namespace waypost::admin {

class ConsoleSessions {
public:
    struct Started {
        std::string secret;
        Api::Caller caller;
        Time expires;
    };

    // Both block, and throw ApiError. find() returns nullopt for a secret that is no session's.
    Started start(const config::ConsoleSettings& settings, const Ip& client, const smtp::Credentials& given, Time now);
    std::optional<Api::Caller> find(const config::ConsoleSettings& settings, std::string_view secret, bool changes,
                                    Time now);

    std::optional<std::string> end(std::string_view secret);  // returns its user

private:
    struct Session {
        receive::LoginIdentity identity;
        Role role = Role::viewer;
        Time started, checked;
    };

    receive::PasswordChecker passwords_;
    Synchronized<std::map<std::string, Session>> sessions_;  // by the hash of the secret
};

}  // namespace waypost::admin
