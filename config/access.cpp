// Reads [auth], [rate_limits], [[client]] and [[user]]. An entry starts from the rates of [rate_limits].
#include "config/parts.hpp"
#include "lib/auth/users_file.hpp"

namespace waypost::config {
namespace {

using submission::SenderPolicy;

const std::string rate_keys = "message_rate recipient_rate flood_rate";
const std::string policy_keys = "name senders recipients message_size " + rate_keys;

void read_rates(Section& section, SenderPolicy& policy) {
    section.read("message_rate", policy.message_rate, rate());
    section.read("recipient_rate", policy.recipient_rate, rate());
    section.read("flood_rate", policy.flood_rate, rate());
}

ValueType<std::string> label(std::size_t most) {
    const auto parse = [most](std::string_view text) {
        return printable(text) == text && display_width(text) <= most && text.size() <= 4 * most
                   ? std::optional(composed(trim(text)))
                   : std::nullopt;
    };
    return from_text<std::string>(fmt::format("one line of up to {} characters", most), parse, std::identity{});
}

void read_user(Section& section, Config& config, const PasswordHashes& known) {
    auto& policies = config.submission.policies;
    SenderPolicy user = policies.trusted;
    user.name = canonical_login(section.require("name", text()));
    if (std::ranges::count(policies.users, user.name, &SenderPolicy::name) > 0)
        section.fail("name", "is that of another user");
    if (!known.empty() && !known.contains(user.name) && user.name != submission::SenderPolicies::any_user &&
        !user.name.starts_with("token:") && !SystemUser::named(user.name) &&
        config.entries->find({storage::EntryKind::login, user.name}) == nullptr)
        config.warnings.push_back(section.place_of("name") + " is not in the file of users, so it limits nobody");
    user.own_address = section.find("own_address", flag());
    read_policy(section, config, user);
    policies.users.push_back(std::move(user));
}

void read_auth(Section& section, Config& config, KeyLoading keys) {
    receive::AuthSettings& auth = config.receive.auth;
    auth.users_file = section.find("users_file", path(section.folder())).value_or("");
    section.load("users_file", [&] {
        if (keys == KeyLoading::all && !auth.users_file.empty() && read_users(auth.users_file).empty())
            config.warnings.push_back(section.place_of("users_file") + " has no user yet; `waypost user add` adds one");
    });
    read_directory_login(section, config, auth);
    if (auth.directory) section.refuse("dovecot", "cannot go with `directory`");
    if (section.has("dovecot")) auth.dovecot = {read_service_address(section, "dovecot"), config.delivery.dns};
    section.read("failure_rate", auth.failure_rate, rate());
}

}  // namespace

void read_policy(Section& section, Config& config, SenderPolicy& policy) {
    section.read_some("senders", policy.senders, addresses());
    section.read("recipients", policy.recipients, word<submission::RecipientScope>());
    if (policy.recipients == submission::RecipientScope::internal &&
        config.queues.categorizer.directory->domains().empty())
        section.fail("recipients", "is \"internal\", which means those of a [[domain]], but there is none");
    policy.message_size = section.find("message_size", message_size());
    if (policy.message_size > config.submission.limits.message_size)
        section.fail("message_size", "is larger than the one under [limits]");
    read_rates(section, policy);
}

void read_directory_login(Section& section, const Config& config, receive::AuthSettings& auth) {
    if (const auto wanted = section.find("directory", name())) {
        for (const auto& remote : config.queues.categorizer.directory->remotes)
            if (iequals(remote->scope().name, *wanted))
                auth.directory = std::dynamic_pointer_cast<categorizer::LdapDirectory>(remote);
        if (!auth.directory) section.fail("directory", "must be the name of a [[directory]] with LDAP");
        section.read("filter", auth.filter, text());
        if (auth.filter.find("%s") == std::string::npos || !is_valid_filter(auth.filter))
            section.fail("filter", "must be an LDAP filter in which %s stands for the login, such as \"(uid=%s)\"");
        auth.domain = canonical_login(section.find("domain", text()).value_or(""));
    } else {
        section.refuse("filter domain", "has no effect without `directory`");
    }
}

submission::NamedClient read_client(Section& section, Config& config) {
    submission::NamedClient client{config.submission.policies.trusted};
    client.name = section.require("name", label(100));
    if (client.name.empty()) section.fail("name", "is empty");
    client.description = section.find("description", label(500)).value_or("");
    client.owner = section.find("owner", label(200)).value_or("");
    section.read_list("addresses", client.ranges, address_range());
    if (client.ranges.empty()) section.fail("addresses", "must have at least " + address_range().expected);
    section.read_some("listeners", client.listeners, listener_name(config));
    for (const auto& range : client.ranges)
        std::ranges::copy(IpNetwork::covering(range), std::back_inserter(client.addresses));
    warn_if_open(config, section, "addresses", client.addresses);
    client.connections = section.find("connections", number(1)).value_or(SIZE_MAX);
    read_policy(section, config, client);
    return client;
}

std::optional<TakenAddresses::Clash> TakenAddresses::take(const submission::NamedClient& client) {
    std::map<Key, std::string> own;
    for (const auto& range : client.ranges) {
        const auto networks = IpNetwork::covering(range);
        Key key{
            networks.front().masked(), networks.back().masked(), {client.listeners.begin(), client.listeners.end()}};
        if (const auto found = owners_.find(key); found != owners_.end()) return Clash{range, found->second};
        own.emplace(std::move(key), client.name);
    }
    owners_.merge(own);
    return std::nullopt;
}

void read_access(Section& top, Config& config, KeyLoading keys) {
    auto& policies = config.submission.policies;
    top.table("auth", "users_file dovecot directory filter domain failure_rate", [&](Section& section) {
        if (top.has("auth")) read_auth(section, config, keys);
    });
    top.table("rate_limits", rate_keys + " strangers", [&](Section& section) {
        read_rates(section, policies.trusted);
        section.table("strangers", rate_keys, [&](Section& inner) { read_rates(inner, policies.stranger); });
    });

    const auto known = keys == KeyLoading::all && !config.receive.auth.has_service()
                           ? read_users(config.receive.auth.users_file)
                           : PasswordHashes{};
    TakenAddresses taken;
    top.each("client", policy_keys + " description owner addresses listeners connections", [&](Section& section) {
        auto client = read_client(section, config);
        if (policies.clients.named(client.name) != nullptr)
            section.fail("name", fmt::format("\"{}\" is already taken", client.name));
        if (const auto clash = taken.take(client))
            section.fail("addresses", fmt::format("has {}, which the client {} has too; only one of them can apply",
                                                  clash->range, clash->owner));
        policies.clients.add(std::move(client));
    });
    top.each("user", policy_keys + " own_address", [&](Section& section) { read_user(section, config, known); });
}

}  // namespace waypost::config
