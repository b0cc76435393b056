#include "receive/logins.hpp"

#include <boost/asio/this_coro.hpp>
#include <fmt/format.h>

namespace waypost::receive {
namespace {

using Count = submission::RateLimiter::Count;

constexpr Rate throttled_rate{1, 1s};
constexpr Duration success_life = std::chrono::days(30);
const Status too_many_failures{454, "4.7.0", "Too many failed logins from this address; try again later"};

// Several times the rate of one login, so that one printer with an old password does not throttle a shared address.
Rate rate_for_address(const AuthSettings& settings) {
    constexpr std::uint64_t logins = 5;
    return {settings.failure_rate.count * logins, settings.failure_rate.period};
}

std::string attempt_key(const Ip& client, std::string_view name) {
    return fmt::format("{} {}", submission::rate_key_of(client), without_domain(canonical_login(name)));
}

LoginIdentity identity_of(const std::string& login, const std::string& password_hash) {
    LoginIdentity identity{.login = login, .names = {login}, .password_hash = password_hash};
    if (auto address = Address::parse(login)) identity.addresses.push_back(std::move(*address));
    return identity;
}

}  // namespace

Duration PasswordChecker::pause_before(const AuthSettings& settings, const Ip& client, std::string_view name) {
    const auto address = submission::rate_key_of(client);
    const Time now = wall_clock();
    if (failures_.wait(address, rate_for_address(settings), now, Count::not_at_all) == 0ms ||
        successes_.find(attempt_key(client, name), now))
        return 0ms;
    return failures_.wait("pace " + address, throttled_rate, now, Count::if_room);
}

Result<LoginIdentity, PolicyReply> PasswordChecker::check(const AuthSettings& settings, const Ip& client,
                                                          const smtp::Credentials& given) {
    const auto login = canonical_login(given.user), key = attempt_key(client, login);
    const auto about = "login " + login;
    if (const auto left = failures_.wait(key, settings.failure_rate, wall_clock(), Count::not_at_all); left > 0ms)
        return PolicyReply{{454, "4.7.0", "Too many failed logins; try again in " + rough_duration(left)}, about};
    auto found = look_up(settings, client, login, given.password);
    if (!found)  // RFC 4954 section 6
        return PolicyReply{{454, "4.7.0", "Logins cannot be checked just now; try again later"},
                           fmt::format("{}: {}", about, found.error().text)};
    if (*found) {
        successes_.put(key, true, wall_clock(), success_life);
        return std::move(**found);
    }
    failures_.wait(key, settings.failure_rate, wall_clock(), Count::always);
    if (failures_.wait(submission::rate_key_of(client), rate_for_address(settings), wall_clock(), Count::always) > 0ms)
        return PolicyReply{too_many_failures, about};
    return PolicyReply{{535, "5.7.8", "Wrong name or password"}, about};
}

Result<bool> PasswordChecker::is_still_valid(const AuthSettings& settings, const LoginIdentity& identity) {
    if (identity.is_from_directory()) return is_still_in_directory(settings, identity);
    if (identity.password_hash.empty())
        return settings.dovecot.has_value();  // which tells nothing without the password
    try {
        const auto users = users_in(settings);
        const auto own = users->find(identity.login);
        return own != users->end() && own->second == identity.password_hash;
    } catch (const std::runtime_error& failure) {
        return Error{failure.what()};
    }
}

bool PasswordChecker::is_in_file(const AuthSettings& settings, std::string_view name) {
    return users_in(settings)->contains(canonical_login(name));
}

PasswordChecker::LookupResult PasswordChecker::look_up(const AuthSettings& settings, const Ip& client,
                                                       const std::string& login, const std::string& password) {
    std::shared_ptr<const PasswordHashes> users;
    try {
        users = users_in(settings);
    } catch (const std::runtime_error& failure) {
        return Error{failure.what()};
    }
    const auto own = users->find(login);
    if (own == users->end() && settings.directory && !login.empty())
        return log_in_by_directory(settings, login, password);
    if (own == users->end() && settings.dovecot && !login.empty()) {
        const auto user = log_in_at_dovecot(*settings.dovecot, client, login, password);
        if (!user) return user.error();
        return *user ? std::optional(identity_of(**user, "")) : std::nullopt;
    }
    // Hash for an unknown name too, so that timing does not reveal which names exist.
    const bool matches =
        !users->empty() && matches_hash(password, (own != users->end() ? own : users->begin())->second);
    return matches && own != users->end() ? std::optional(identity_of(login, own->second)) : std::nullopt;
}

std::shared_ptr<const PasswordHashes> PasswordChecker::users_in(const AuthSettings& settings) {
    const std::lock_guard lock(mutex_);
    if (auto stamp = file_fingerprint(settings.users_file);
        !users_ || stamp != stamp_ || managed_ != settings.managed_logins) {
        auto users = read_users(settings.users_file);
        managed_ = settings.managed_logins;
        if (managed_) users.insert(managed_->begin(), managed_->end());
        users_ = std::make_shared<const PasswordHashes>(std::move(users));
        stamp_ = std::move(stamp);
    }
    return users_;
}

Async<Result<LoginIdentity, PolicyReply>> LoginChecker::check(const AuthSettings& settings, const Ip& client,
                                                              const smtp::Credentials& credentials) {
    constexpr int max_pauses = 10;
    asio::steady_timer timer(co_await asio::this_coro::executor);
    for (int pauses = 0;; ++pauses) {
        const auto pause = logins_.pause_before(settings, client, credentials.user);
        if (pause == 0ms) break;
        if (pauses == max_pauses)
            co_return PolicyReply{too_many_failures, "login " + canonical_login(credentials.user)};
        timer.expires_after(pause);
        co_await timer.async_wait(net::as_values);
    }

    // Separate pools, so that a hanging service does not delay the logins in the users file.
    bool by_service = false;
    if (settings.has_service())
        std::ignore =
            co_await net::run_in(hashers_, [&] { by_service = !logins_.is_in_file(settings, credentials.user); });
    Result<LoginIdentity, PolicyReply> checked = PolicyReply{{454, "4.7.0", "Logins cannot be checked just now"}};
    ThreadPool& pool = by_service ? lookups_ : hashers_;
    std::ignore = co_await net::run_in(pool, [&] { checked = logins_.check(settings, client, credentials); });
    co_return checked;
}

Async<Refusal> LoginChecker::recheck(std::shared_ptr<const Settings> settings, const LoginIdentity& identity) {
    Result<bool> valid = Error{"the server is stopping"};
    ThreadPool& pool = identity.is_from_directory() ? lookups_ : files_;
    std::ignore = co_await net::run_in(pool, [&] { valid = logins_.is_still_valid(settings->auth, identity); });
    if (valid && *valid) co_return std::nullopt;
    const auto about = "login " + identity.login;
    if (valid) co_return PolicyReply{{421, "4.7.1", "This login has been removed or changed; log in again"}, about};
    co_return PolicyReply{{451, "4.7.0", "The login cannot be checked just now; try again later"},
                          about + ": " + valid.error().text};
}

}  // namespace waypost::receive
