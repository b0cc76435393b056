// Reads the conditions of a [[rule]] or a [[rewrite]].
#include "config/parts.hpp"
#include "lib/mail/access_key.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::config {
namespace {

using categorizer::Conditions;
using categorizer::WeightedList;

constexpr std::string_view negatable_keys =
    "sender recipient all_recipients sender_in recipient_in client client_name login listener greeting flaw listed "
    "header subject "
    "body "
    "larger_than attachment spf dkim dmarc";

ValueType<Conditions::Header> header_test() {
    const auto parse = [](std::string_view text) -> std::optional<Conditions::Header> {
        if (Pattern::is_expression(trim(text))) {
            auto whole_line = pattern(Pattern::Extent::part).parse(std::string(trim(text)));
            return whole_line ? std::optional(Conditions::Header{"", std::move(whole_line)}) : std::nullopt;
        }
        const auto [name, value] = split_once(text, ':');
        Conditions::Header header{std::string(trim(name))};
        if (!trim(value).empty()) header.value = pattern(Pattern::Extent::part).parse(std::string(trim(value)));
        if (!is_header_name(header.name) || (!header.value && !trim(value).empty())) return std::nullopt;
        return header;
    };
    const auto show = [](const Conditions::Header& h) {
        return h.value ? h.name + (h.name.empty() ? "" : ": ") + h.value->text() : h.name;
    };
    return from_text<Conditions::Header>("a header such as \"List-Id\", \"X-Spam: yes\" or '/^X-Score: [5-9]/'", parse,
                                         show);
}

ValueType<WeightedList> weighted_list() {
    const auto parse = [](std::string_view text) -> std::optional<WeightedList> {
        const auto [subject, rest] = text.find(':') == std::string_view::npos
                                         ? std::pair{std::string_view("client"), text}
                                         : split_once(text, ':');
        const auto [zone, factor] = split_once(rest, '*');
        const auto of = named<categorizer::ListedThing>(trim(subject));
        const auto list = BlockList::parse(zone);
        const auto weight = zone.size() == rest.size() ? 1 : parse_number<int>(trim(factor));
        return of && list && weight && std::abs(*weight) <= 1000 ? std::optional(WeightedList{*of, *list, *weight})
                                                                 : std::nullopt;
    };
    return from_text<WeightedList>(
        "a list such as \"bl.example.net\", \"bl.example.net=127.0.0.2-127.0.0.11*3\" with codes and a weight, or "
        "\"sender:dbl.example.net\"",
        parse, [](const WeightedList& each) {
            return fmt::format("{}:{}*{}", name_of(each.of), each.list.text(), each.weight);
        });
}

void read_names(Section& section, const std::string& key, NameSet& names) {
    const auto parse = [](std::string_view written) {
        const std::string text(trim(written));
        const bool is_valid = Pattern::is_expression(text)
                                  ? Pattern::parse(text, Pattern::Extent::whole).has_value()
                                  : !text.empty() && text.find_first_of(" \t") == std::string::npos;
        return is_valid ? std::optional(text) : std::nullopt;
    };
    auto kind =
        from_text<std::string>("a name, \"*.example.org\" or a valid '/RE2 expression/'", parse, std::identity{});
    kind.of_access_key = [&](std::string_view name) {
        const bool is_address = key.ends_with("client_name") && access_network(name);
        return is_address ? std::vector<std::string>() : access_patterns(name, !key.ends_with("login"));
    };
    section.read_set(key, kind, [&](const std::string& each, bool is_member) { names.add(each, is_member); });
    if (section.has(key) && names.empty()) names.add("*", false);
}

AddressSet read_addresses(Section& section, const std::string& key) {
    auto kind = addresses();
    kind.of_access_key = [](std::string_view written) {
        auto patterns = access_patterns(written, true);
        const auto [user, domain] = split_once(written, '@');
        if (!user.empty() && !domain.empty() && user.find_first_of("+*\"") == std::string_view::npos)
            patterns.push_back(fmt::format("{}+*@{}", user, domain));
        return patterns;
    };
    AddressSet set;
    section.read_set(key, kind, [&](const AddressPattern& each, bool is_member) { set.add(each, is_member); });
    if (section.has(key) && set.empty()) set.add(*AddressPattern::parse("*"), false);
    return set;
}

void read_clients(Section& section, const std::string& key, const Config& config, Conditions& conditions) {
    auto& networks = conditions.clients;
    const auto& clients = config.submission.policies.clients;
    // A removed one counts, since its removal on another server must not make this file invalid.
    const auto is_managed = [&](std::string_view name) {
        return config.entries->all().contains({storage::EntryKind::client, submission::client_key(name)});
    };
    auto kind = address_range();
    kind.expected = "the name of a [[client]], or " + kind.expected;
    kind.parse = [&, as_range = kind.parse](const Scalar& value) {
        const auto* text = std::get_if<std::string>(&value);
        return text != nullptr && (clients.named(*text) != nullptr || is_managed(*text)) ? std::optional(*text)
                                                                                         : as_range(value);
    };
    kind.of_access_key = [](std::string_view written) {
        const auto network = access_network(written);
        return network ? std::vector{network->text()} : std::vector<std::string>();
    };
    section.read_set(key, kind, [&](const std::string& each, bool is_member) {
        const auto* client = clients.named(each);
        if (client == nullptr && is_managed(each)) conditions.managed_clients.push_back(each);
        for (const auto& network : client != nullptr ? client->addresses : IpNetwork::covering(each))
            networks.add(network, is_member);
    });
    if (section.has(key) && networks.empty()) networks.add({}, false);
}

// An empty list would be read as no condition, and make the rule match everything. So it is refused, and an empty file
// gets an exception as its only entry.
Conditions read_conditions(Section& section, const std::string& prefix, const std::string& address_prefix,
                           Config& config) {
    Conditions conditions{.authserv_id = config.submission.authserv_id};
    conditions.senders = read_addresses(section, address_prefix + "sender");
    conditions.recipients = read_addresses(section, address_prefix + "recipient");
    conditions.all_recipients = read_addresses(section, prefix + "all_recipients");
    section.read_some(prefix + "sender_in", conditions.sender_groups, address());
    section.read_some(prefix + "recipient_in", conditions.recipient_groups, address());
    warn_of_unknown(config, section.place_of(prefix + "sender_in"), conditions.sender_groups);
    warn_of_unknown(config, section.place_of(prefix + "recipient_in"), conditions.recipient_groups);
    read_clients(section, prefix + "client", config, conditions);
    read_names(section, prefix + "client_name", conditions.client_names);
    read_names(section, prefix + "login", conditions.logins);
    read_names(section, prefix + "greeting", conditions.greetings);
    section.read_some(prefix + "flaw", conditions.flaws, word<categorizer::Flaw>());
    section.read_some(prefix + "listed", conditions.lists, weighted_list());
    if (conditions.lists.size() > 20) section.fail(prefix + "listed", "may have at most 20 lists");
    if (!conditions.lists.empty()) section.read("score", conditions.score, number(1, 20'000));
    int reachable = 0;
    for (const auto& each : conditions.lists) reachable += std::max(each.weight, 0);
    if (!conditions.lists.empty() && reachable < conditions.score)
        section.fail(prefix + "listed", fmt::format("has weights of {} in all, which never reach the score of {}",
                                                    reachable, conditions.score));
    section.read_some(prefix + "body", conditions.bodies, pattern(Pattern::Extent::part));
    section.read_some(prefix + "listener", conditions.listeners, listener_name(config, {"sendmail", "pickup", "api"}));
    section.read_some(prefix + "header", conditions.headers, header_test());
    section.read_some(prefix + "subject", conditions.subjects, pattern(Pattern::Extent::part));
    section.read_some(prefix + "attachment", conditions.attachments, pattern(Pattern::Extent::whole));
    for (auto& name : conditions.attachments)
        if (name.text().starts_with('.')) name = *Pattern::parse('*' + name.text(), Pattern::Extent::whole);
    conditions.larger_than = section.find(prefix + "larger_than", size(0));
    for (const auto check : names_of(SenderCheck{})) {
        const auto key = prefix + std::string(check);
        if (!section.has(key)) continue;
        section.read_some(key, conditions.results[*named<SenderCheck>(check)], word<SenderResult>());
        if (!std::exchange(config.submission.sanitizes_auth_results, true) && config.submission.milters.empty() &&
            config.organization.topology.is_alone())
            config.warnings.push_back(section.place_of(key) + " finds no result, since no listener has verify_senders");
    }
    return conditions;
}

}  // namespace

std::string condition_keys() {
    return fmt::format("trusted score {} not_{}", negatable_keys, fmt::join(split(negatable_keys, ' '), " not_"));
}

bool matches_all_mail(const Section& section) {
    const auto keys = condition_keys();
    return std::ranges::all_of(split(keys, ' '), [&](std::string_view key) {
        const auto entries = section.texts_of(key);
        const auto everything = words("*", "*@*", "/.*/", "0.0.0.0/0");
        return !section.has(key) ||
               (std::ranges::count(words("sender", "recipient", "subject", "body", "client"), key) > 0 &&
                std::ranges::find_first_of(entries, everything) != entries.end());
    });
}

bool read_conditions(Section& section, Config& config, categorizer::Rule& rule, const std::string& address_prefix) {
    rule.when = read_conditions(section, "", address_prefix, config);
    rule.unless = read_conditions(section, "not_", "not_", config);
    rule.trusted = section.find("trusted", flag());
    if (section.has("score") && !section.has("listed") && !section.has("not_listed"))
        section.fail("score", "has no effect without `listed`");
    const auto keys = condition_keys();
    return std::ranges::any_of(split(keys, ' '), [&](std::string_view key) {
        return section.has((key == "sender" || key == "recipient" ? address_prefix : "") + std::string(key));
    });
}

}  // namespace waypost::config
