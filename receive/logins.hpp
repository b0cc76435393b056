// Checks a client's password against the users file, the managed logins, and then the directory or Dovecot.
// Thread-safe.
//
// Too many failures lock one login out from one address. The address itself is never locked out, since it may be a
// webmail host: its logins are throttled to one a second, except those that have succeeded from there before.
#pragma once

#include "lib/auth/users_file.hpp"
#include "lib/net/asio.hpp"
#include "lib/smtp/login_exchange.hpp"
#include "receive/directory_login.hpp"
#include "submission/rate_limiter.hpp"

namespace waypost::receive {

class PasswordChecker {
public:
    // Returns zero if the login may be checked now.
    Duration pause_before(const AuthSettings& settings, const Ip& client, std::string_view name);

    // These block.
    Result<bool> is_still_valid(const AuthSettings& settings, const LoginIdentity& identity);
    Result<LoginIdentity, PolicyReply> check(const AuthSettings& settings, const Ip& client,
                                             const smtp::Credentials& given);
    bool is_in_file(const AuthSettings& settings, std::string_view name);  // throws if the file is unusable

private:
    using LookupResult = Result<std::optional<LoginIdentity>>;  // nullopt for a wrong name or password

    LookupResult look_up(const AuthSettings& settings, const Ip& client, const std::string& login,
                         const std::string& password);
    std::shared_ptr<const PasswordHashes> users_in(const AuthSettings& settings);  // rereads the file if it has changed

    submission::RateLimiter failures_;
    ExpiringCache<bool> successes_{50'000};
    std::mutex mutex_;
    std::string stamp_;
    std::shared_ptr<const PasswordHashes> managed_, users_;
};

// Runs PasswordChecker's blocking calls in thread pools. The caller owns the arguments and awaits the result.
class LoginChecker {
public:
    LoginChecker(ThreadPool& lookups, ThreadPool& files) : lookups_(lookups), files_(files) {}

    Async<Result<LoginIdentity, PolicyReply>> check(const AuthSettings& settings, const Ip& client,
                                                    const smtp::Credentials& credentials);

    // Returns a refusal if the account has been removed or changed since AUTH. Pass the latest settings.
    Async<Refusal> recheck(std::shared_ptr<const Settings> settings, const LoginIdentity& identity);

private:
    PasswordChecker logins_;
    ThreadPool &lookups_, &files_;
    ThreadPool hashers_{"password", 4};  // each hash takes 19 MB
};

}  // namespace waypost::receive
