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

// For each entry of `addresses` with its `listeners`, the name of the client that has it.
using TakenAddresses = std::map<std::pair<std::string, std::set<std::string>>, std::string>;

void read_client(Section& section, Config& config, TakenNames& names, TakenAddresses& taken) {
    submission::NamedClient client{config.submission.policies.trusted};
    client.name = unique_name(section, names);
    std::vector<std::string> ranges;
    section.read_list("addresses", ranges, address_range());
    if (ranges.empty()) section.fail("addresses", "must have at least " + address_range().expected);
    section.read_some("listeners", client.listeners, listener_name(config));
    for (const auto& range : ranges) {
        const auto networks = IpNetwork::covering(range);
        std::ranges::copy(networks, std::back_inserter(client.addresses));
        const auto& owner = taken
                                .try_emplace({networks.front().text() + networks.back().text(),
                                              {client.listeners.begin(), client.listeners.end()}},
                                             client.name)
                                .first->second;
        if (owner != client.name)
            section.fail("addresses",
                         fmt::format("has {}, which the client {} has too; only one of them can apply", range, owner));
    }
    warn_if_open(config, section, "addresses", client.addresses);
    client.connections = section.find("connections", number(1)).value_or(SIZE_MAX);
    read_policy(section, config, client);
    config.submission.policies.clients.push_back(std::move(client));
}

void read_auth(Section& section, Config& config, KeyLoading keys) {
    receive::AuthSettings& auth = config.receive.auth;
    auth.users_file = section.find("users_file", path(section.folder())).value_or("");
    section.load("users_file", [&] {
        if (keys == KeyLoading::all && !auth.users_file.empty() && read_users(auth.users_file).empty())
            config.warnings.push_back(section.place_of("users_file") + " has no user yet; `waypost user add` adds one");
    });
    if (const auto wanted = section.find("directory", name())) {
        for (const auto& remote : config.queues.categorizer.directory->remotes)
            if (iequals(remote->scope().name, *wanted))
                auth.directory = std::dynamic_pointer_cast<categorizer::LdapDirectory>(remote);
        if (!auth.directory) section.fail("directory", "must be the name of a [[directory]] with LDAP");
        section.refuse("dovecot", "cannot go with `directory`");
        section.read("filter", auth.filter, text());
        if (auth.filter.find("%s") == std::string::npos || !is_valid_filter(auth.filter))
            section.fail("filter", "must be an LDAP filter in which %s stands for the login, such as \"(uid=%s)\"");
        auth.domain = canonical_login(section.find("domain", text()).value_or(""));
    } else {
        section.refuse("filter domain", "has no effect without `directory`");
    }
    if (section.has("dovecot")) auth.dovecot = {read_service_address(section, "dovecot"), config.delivery.dns};
    if (auth.users_file.empty() && !auth.has_service())
        section.fail("users_file", "or directory or dovecot must be given");
    section.read("failure_rate", auth.failure_rate, rate());
}

}  // namespace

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
    TakenNames names;
    TakenAddresses addresses;
    top.each("client", policy_keys + " addresses listeners connections",
             [&](Section& section) { read_client(section, config, names, addresses); });
    top.each("user", policy_keys + " own_address", [&](Section& section) {
        SenderPolicy user = policies.trusted;
        user.name = canonical_login(section.require("name", text()));
        if (std::ranges::count(policies.users, user.name, &SenderPolicy::name) > 0)
            section.fail("name", "is that of another user");
        if (!known.empty() && !known.contains(user.name) && user.name != submission::SenderPolicies::any_user &&
            !user.name.starts_with("token:") && !SystemUser::named(user.name))
            config.warnings.push_back(section.place_of("name") + " is not in the file of users, so it limits nobody");
        user.own_address = section.find("own_address", flag());
        read_policy(section, config, user);
        policies.users.push_back(std::move(user));
    });
}

}  // namespace waypost::config
