#include "config/entries.hpp"

#include <re2/re2.h>

#include "config/parts.hpp"
#include "lib/base/sorting.hpp"

namespace waypost::config {
namespace {

using storage::EntryKey;
using storage::EntryKind;
using storage::ManagedEntry;

constexpr std::string_view file_wins = "; the configuration file wins, so change it there";

std::string toml_lines(const json::object& value) {
    std::string lines;
    for (const auto& [key, each] : value)
        if (key != "hash") lines += fmt::format("{} = {}\n", std::string_view(key), toml_value(each));
    return lines;
}

bool has_limits(const json::object& login) {
    return login.size() > 2;  // besides the name and the hash
}

bool overlap(const IpNetwork& a, const IpNetwork& b) {
    return a.contains(b.base) || b.contains(a.base);
}

void name_devices(Config& config) {
    auto& categorizer = config.queues.categorizer;
    if (std::ranges::all_of(categorizer.rules, [](const auto& rule) { return rule.actions.notices.empty(); })) return;
    categorizer.devices = [clients = std::make_shared<const submission::NamedClients>(
                               config.submission.policies.clients)](const Message& message) {
        const auto ip = Ip::parse(message.client_ip);
        const auto* client = ip ? clients->at(*ip, message.listener) : nullptr;
        return client != nullptr ? client->name : "";
    };
}

class Overlay {
public:
    explicit Overlay(Config& config) : config_(config), file_(*config.without_entries) {
        for (const auto& client : file_.submission.policies.clients.all()) taken_.take(client);
    }

    void add_all() {
        auto warnings = std::exchange(config_.warnings, {});
        add_each(EntryKind::client, &Overlay::add_client);
        add_aliases();
        add_logins();
        for (auto& rule : config_.queues.categorizer.rules) add_addresses(rule);
        for (auto& rewrite : config_.queues.categorizer.rewrites.all)
            if (rewrite.condition) add_addresses(*rewrite.condition);
        for (const auto& [key, problem] : config_.entry_problems)
            warnings.push_back(fmt::format("the managed {} {} is not in force: {}", name_of(key.first),
                                           entry_name(key, config_.entries->all().at(key)), problem));
        config_.warnings = std::move(warnings);
    }

private:
    static std::string without_place(std::string text) {
        static const RE2 place(R"(^entry:\d+: )");
        RE2::Replace(&text, place, "");
        return text;
    }

    // The earlier of two entries that clash stays in force.
    void add_each(EntryKind kind, void (Overlay::*add)(Section&, const json::object&)) {
        auto all = config_.entries->of(kind);
        sort_stably(all, [](const auto* each) { return each->second.change.time; });
        for (const auto* each : all) {
            const auto& [key, entry] = *each;
            try {
                const auto text = toml_lines(entry.value);
                if (text.find("[\"file:") != std::string::npos || text.find(",\"file:") != std::string::npos)
                    throw ConfigError("only the configuration file can take a list from a file");
                Section::read_document(
                    text, "entry",
                    "name description owner addresses senders recipients message_size address forward_to",
                    [&](Section& section) {
                        (this->*add)(section, entry.value);
                        std::ranges::move(section.findings().warnings, std::back_inserter(config_.warnings));
                    });
            } catch (const ConfigError& failure) {
                config_.entry_problems[key] = without_place(failure.what());
            }
            for (auto& warning : std::exchange(config_.warnings, {}))
                config_.entry_warnings.emplace(key, without_place(std::move(warning)));
        }
    }

    void add_client(Section& section, const json::object& /*value*/) {
        auto client = read_client(section, config_);
        client.is_managed = true;
        const auto& in_file = file_.submission.policies.clients;
        if (in_file.named(client.name) != nullptr)
            throw ConfigError(fmt::format("a [[client]] has that name{}", file_wins));
        for (const auto& network : client.addresses)
            if (!network.is_private() && network.bits < (network.base.is_v4() ? 96 + 16 : 32))
                throw ConfigError(network.text() +
                                  " would let a large part of the Internet send mail through this server");
        if (const auto clash = taken_.take(client))
            throw ConfigError(fmt::format("{} belongs to the client {}{}", clash->range, clash->owner,
                                          in_file.named(clash->owner) != nullptr ? file_wins : ""));
        if (const auto* other = file_client_sharing(config_, client.addresses))
            config_.warnings.push_back(fmt::format(
                "it shares addresses with the [[client]] {}; for those, the one with fewer addresses applies",
                other->name));
        config_.submission.policies.clients.add(std::move(client));
    }

    void add_alias(Section& section, const json::object& value) {
        const auto address = Address::parse(JsonFields(value).text("address"));
        if (address && directory_->type_of(address->domain()) == categorizer::DomainType::external_relay)
            throw ConfigError(fmt::format(
                "all mail for {} goes on as it is; its [[domain]] needs type = \"internal-relay\" to have aliases",
                address->domain()));
        if (address && directory_->find_exactly(*address) != nullptr)
            throw ConfigError(fmt::format("a mailbox, group or alias has that address{}", file_wins));
        if (!section.has("forward_to")) section.fail("forward_to", "is missing");
        add_mailbox(section, config_, *directory_);
    }

    void add_aliases() {
        const auto aliases = config_.entries->of(EntryKind::alias);
        if (aliases.empty()) return;
        directory_ = std::make_shared<categorizer::Directory>(*file_.queues.categorizer.directory);
        config_.queues.categorizer.directory = config_.submission.directory = directory_;
        add_each(EntryKind::alias, &Overlay::add_alias);
        for (const auto* alias : aliases) {
            if (config_.entry_problems.contains(alias->first)) continue;
            const auto address = Address::parse(entry_name(alias->first, alias->second));
            if (const auto* added = address ? directory_->find_exactly(*address) : nullptr)
                warn_of_unknown(config_, "it", added->targets);
            for (auto& warning : std::exchange(config_.warnings, {}))
                config_.entry_warnings.emplace(alias->first, std::move(warning));
        }
        const auto digest = config_.entries->digest({EntryKind::alias});  // so that queued mail is looked at again
        config_.queues.fingerprint += digest;
        config_.organization.fingerprint_without_connectors += digest;
    }

    void add_login(Section& section, const json::object& value) {
        const auto& in_file = file_.submission.policies;
        const auto login = JsonFields(value).text("name");
        if (users_file_.contains(login))
            throw ConfigError("users_file has that name, and wins; `waypost user add` changes it there");
        if (has_limits(value)) {
            if (std::ranges::count(in_file.users, login, &submission::SenderPolicy::name) > 0)
                throw ConfigError(fmt::format("a [[user]] sets its limits{}", file_wins));
            const auto* of_all = in_file.of_user({});
            auto policy = of_all != nullptr ? *of_all : in_file.trusted;
            const auto size_of_all = policy.message_size;
            policy.name = login;
            read_policy(section, config_, policy);
            if (!policy.message_size) policy.message_size = size_of_all;
            config_.submission.policies.users.push_back(std::move(policy));
        }
        if (std::ranges::none_of(config_.receive.listeners, &receive::ListenerConfig::takes_logins))
            config_.warnings.emplace_back("no listener takes logins yet; that needs a certificate under [tls]");
        logins_.emplace(login, JsonFields(value).text("hash"));
    }

    void add_logins() {
        if (config_.entries->of(EntryKind::login).empty()) return;
        for (auto& listener : config_.receive.listeners)
            if (listener.awaits_logins) listener.auth = smtp::ListenerAuth::optional;
        try {
            users_file_ = read_users(file_.receive.auth.users_file);
        } catch (const std::runtime_error&) {
            users_file_.clear();  // it still wins at each login, where its fault is reported
        }
        add_each(EntryKind::login, &Overlay::add_login);
        config_.receive.auth.managed_logins = std::make_shared<const PasswordHashes>(std::move(logins_));
    }

    void add_addresses(categorizer::Rule& rule) {
        for (auto* conditions : {&rule.when, &rule.unless}) {
            for (const auto& name : conditions->managed_clients) {
                const auto* client = config_.submission.policies.clients.named(name);
                if (client == nullptr)
                    config_.entry_problems.try_emplace(
                        {EntryKind::client, submission::client_key(name)},
                        rule.label() + " names it; take it out of the configuration file first");
                for (const auto& network : client != nullptr ? client->addresses : std::vector<IpNetwork>())
                    conditions->clients.add(network);
            }
        }
    }

    Config& config_;
    const Config& file_;
    TakenAddresses taken_;
    std::shared_ptr<categorizer::Directory> directory_;
    PasswordHashes users_file_, logins_;
};

}  // namespace

const submission::NamedClient* file_client_sharing(const Config& config, const std::vector<IpNetwork>& networks) {
    const auto& clients = (config.without_entries ? *config.without_entries : config).submission.policies.clients;
    for (const auto& network : networks) {
        if (const auto* around = clients.at(network.base)) return around;
        if (network.bits == 128) continue;
        for (const auto& client : clients.all())
            if (std::ranges::any_of(client.addresses, std::bind_front(overlap, network))) return &client;
    }
    return nullptr;
}

std::string digest_of_settings(const storage::ManagedEntries& entries) {
    return entries.digest({EntryKind::client, EntryKind::login, EntryKind::alias});
}

Config with_entries(Config config, std::shared_ptr<const storage::ManagedEntries> entries) {
    const bool has_settings = digest_of_settings(*entries) != digest_of_settings({});
    auto file = config.without_entries;
    if (file) config = *file;
    if (has_settings) config.without_entries = file ? file : std::make_shared<const Config>(config);
    config.entries = std::move(entries);
    if (has_settings) Overlay(config).add_all();
    name_devices(config);
    return config;
}

std::string entry_name(const EntryKey& key, const ManagedEntry& entry) {
    const JsonFields fields(entry.value.empty() ? entry.previous : entry.value);
    const auto written = fields.text(key.first == EntryKind::alias ? "address" : "name");
    return printable(written.empty() ? key.second : written);
}

std::string toml_of(const storage::ManagedEntries& entries) {
    std::string text, logins;
    for (const auto* each : entries.of(EntryKind::client))
        text += "[[client]]\n" + toml_lines(each->second.value) + '\n';
    for (const auto* each : entries.of(EntryKind::alias))
        text += "[[mailbox]]\n" + toml_lines(each->second.value) + '\n';
    for (const auto* each : entries.of(EntryKind::login)) {
        const auto& value = each->second.value;
        if (has_limits(value)) text += "[[user]]\n" + toml_lines(value) + '\n';
        logins += fmt::format("# {}:{}\n", each->first.second, JsonFields(value).text("hash"));
    }
    for (std::size_t count = 0; const auto* each : entries.of(EntryKind::block))
        text +=
            fmt::format("# {}\n[[rule]]\nname = \"block-{}\"\n{} = {}\nreject = \"Blocked by the administrator\"\n\n",
                        printable(fmt::format("Blocked by {}. {}", JsonFields(each->second.value).text("by"),
                                              JsonFields(each->second.value).text("reason"))),
                        ++count, IpNetwork::parse(each->first.second) ? "client" : "login",
                        toml_value(json::string(each->first.second)));
    return logins.empty() ? text : text + "# These lines, without the #, are for users_file:\n" + logins;
}

std::string toml_value(const json::value& value) {
    std::string written;
    for (const char c : serialize(value)) written.append(c == '$' ? 2 : 1, c);
    return written;
}

}  // namespace waypost::config
