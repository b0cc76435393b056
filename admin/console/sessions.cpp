#include "admin/console/sessions.hpp"

namespace waypost::admin {
namespace {

constexpr Duration recheck_interval = 5s;
constexpr std::ptrdiff_t max_sessions_of_one_user = 50;

const std::string directory_trouble = "the directory cannot be asked, so only a token works just now: ";

std::optional<Role> role_by_group(const config::ConsoleSettings& settings, const receive::LoginIdentity& identity) {
    for (const auto& [role, groups] : {std::pair{Role::operator_, &settings.operators},
                                       {Role::helpdesk, &settings.helpdesk},
                                       {Role::viewer, &settings.viewers}})
        for (const auto& group : *groups)
            if (value_or_throw(receive::is_in_group(settings.logins, identity, group), 503, directory_trouble))
                return role;
    return std::nullopt;
}

// The prefix keeps an account apart from a local user of the same name, in the audit log and for [[user]].
std::string session_user(const receive::LoginIdentity& identity) {
    return "directory:" + identity.login;
}

}  // namespace

ConsoleSessions::Started ConsoleSessions::start(const config::ConsoleSettings& settings, const Ip& client,
                                                const smtp::Credentials& given, Time now) {
    if (!settings.logins.directory) throw ApiError(404, "signing in with an account needs `directory` under [console]");
    if (passwords_.pause_before(settings.logins, client, given.user) > 0ms)
        throw ApiError(429, "too many failed logins from this address; try again later");
    const auto identity = passwords_.check(settings.logins, client, given);
    if (!identity) {
        const auto& status = identity.error().status;
        throw ApiError(status.permanent() ? 401 : status.text.starts_with("Too many") ? 429 : 503, status.text);
    }
    const auto role = role_by_group(settings, *identity);
    if (!role) throw ApiError(403, "that account is in none of the groups that may use the console");

    Started started{new_secret(), {session_user(*identity), role}, now + settings.session};
    sessions_.with([&](auto& sessions) {
        const auto is_own = [&](const auto& each) { return each.second.identity.dn == identity->dn; };
        const bool has_too_many = std::ranges::count_if(sessions, is_own) >= max_sessions_of_one_user;
        std::erase_if(sessions, [&](const auto& each) {
            return now >= each.second.started + settings.session || (has_too_many && is_own(each));
        });
        sessions[hash_of_secret(started.secret)] = {*identity, *role, now, now};
    });
    return started;
}

std::optional<Api::Caller> ConsoleSessions::find(const config::ConsoleSettings& settings, std::string_view secret,
                                                 bool changes, Time now) {
    const auto hash = hash_of_secret(secret);
    auto session = sessions_.with(
        [&](auto& sessions) { return sessions.contains(hash) ? std::optional(sessions.at(hash)) : std::nullopt; });
    if (!session) return std::nullopt;
    const auto ended = [&](const char* why) {
        end(secret);
        return ApiError(401, why);
    };
    if (now >= session->started + settings.session) throw ended("the session has expired; sign in again");
    if (changes || abs(now - session->checked) >= recheck_interval) {
        if (!value_or_throw(receive::is_still_in_directory(settings.logins, session->identity), 503, directory_trouble))
            throw ended("the account has been disabled or removed");
        const auto role = role_by_group(settings, session->identity);
        if (!role) throw ended("the account is no longer in a group that may use the console");
        session->role = *role;
        session->checked = now;
        sessions_.with([&](auto& sessions) {
            if (sessions.contains(hash)) sessions[hash] = *session;
        });
    }
    return Api::Caller{session_user(session->identity), session->role};
}

std::optional<std::string> ConsoleSessions::end(std::string_view secret) {
    return sessions_.with([&](auto& sessions) {
        const auto ended = sessions.extract(hash_of_secret(secret));
        return ended ? std::optional(session_user(ended.mapped().identity)) : std::nullopt;
    });
}

}  // namespace waypost::admin
