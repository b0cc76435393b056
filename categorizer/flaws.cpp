#include "categorizer/flaws.hpp"

#include <fmt/format.h>

#include "lib/base/text.hpp"
#include "lib/mailauth/reverse_name.hpp"

namespace waypost::categorizer {
namespace {

using net::DnsType;

Moment moment_of(Flaw flaw) {
    if (flaw <= Flaw::unconfirmed_reverse_name) return Moment::connect;
    return flaw < Flaw::unqualified_recipient ? Moment::mail : Moment::rcpt;
}

// RFC 5321 section 4.1.2, and the underscore that many hosts have in their names.
bool is_host_name(std::string_view name) {
    const auto is_label = [](std::string_view label) {
        return label.size() <= 63 && label.front() != '-' && label.back() != '-' &&
               std::ranges::all_of(label, [](char c) { return is_letter_or_digit(c) || c == '-' || c == '_'; });
    };
    const auto labels = split(name, '.');
    return std::ssize(labels) == std::ranges::count(name, '.') + 1 && std::ranges::all_of(labels, is_label);
}

bool is_qualified(std::string_view name) {
    return literal_address(name) ||
           (is_host_name(name) && name.find('.') != std::string_view::npos && !Ip::parse(name));
}

Truth failure(Facts& facts, std::string_view name, const net::DnsAnswer& answer) {
    facts.evidence = fmt::format("the lookup of {} failed: {}", name, answer.error);
    return Truth::failed;
}

// A domain can take mail if it has an MX or an address (RFC 5321 section 5.1), unless the MX is null (RFC 7505).
Truth is_unknown(Facts& facts, const std::string& domain) {
    const Directory& directory = facts.lookup.directory();
    if (domain.empty() || domain.starts_with('[') || domain == directory.hostname ||
        directory.accepted(domain) != nullptr)
        return Truth::no;
    for (const auto type : {DnsType::mx, DnsType::a, DnsType::aaaa}) {
        const auto& answer = facts.session->dns.ask(domain, type);
        if (answer.failed()) return failure(facts, domain, answer);
        if (answer.kind == net::DnsAnswer::Kind::no_such_domain) return Truth::yes;
        if (!answer.empty()) return truth_of(answer.mail_hosts.size() == 1 && answer.mail_hosts[0].host.empty());
    }
    return Truth::yes;
}

Truth lacks_reverse_name(Facts& facts, bool must_be_confirmed) {
    const Ip& client = facts.session->client;
    auto& dns = facts.session->dns;
    const auto& pointers = dns.ask(client.reverse_name(), DnsType::ptr);
    if (pointers.failed()) return failure(facts, client.text(), pointers);
    if (pointers.texts.empty() || !must_be_confirmed) return truth_of(pointers.texts.empty());
    if (!reverse_name(dns, client).empty()) return Truth::no;
    const auto& first = dns.ask(pointers.texts.front(), client.is_v4() ? DnsType::a : DnsType::aaaa);
    return first.failed() ? failure(facts, printable(pointers.texts.front()), first) : Truth::yes;
}

Truth has_flaw(Facts& facts, Flaw flaw) {
    using enum Flaw;
    const SessionFacts& session = *facts.session;
    const Directory& directory = facts.lookup.directory();
    const Address &sender = facts.message.sender, &recipient = session.recipient;
    const auto greeting = lower(greeted_name(session));
    const auto is_claimed = [&](const std::string& name) {
        return !facts.message.trusted && !name.empty() &&
               (name == directory.hostname || directory.accepted(name) != nullptr);
    };
    switch (flaw) {
    case no_reverse_name: return lacks_reverse_name(facts, false);
    case unconfirmed_reverse_name: return lacks_reverse_name(facts, true);
    case early_talker: return truth_of(session.talked_early);
    case no_tls: return truth_of(!session.has_tls);
    case no_greeting: return truth_of(greeting.empty());
    case invalid_greeting:
        return truth_of(!greeting.empty() && !is_host_name(greeting) && !literal_address(greeting) &&
                        !Ip::parse(greeting));
    case unqualified_greeting: return truth_of(!greeting.empty() && !is_qualified(greeting));
    case unknown_greeting: return is_host_name(greeting) ? is_unknown(facts, greeting) : Truth::no;
    case own_greeting: return truth_of(is_claimed(greeting));
    case unqualified_sender:
        return truth_of(!sender.is_null() && (session.sender_lacked_domain || !is_qualified(sender.domain())));
    case unknown_sender_domain: return is_unknown(facts, sender.domain());
    case own_sender_domain: return truth_of(!session.sender_lacked_domain && is_claimed(sender.domain()));
    case unknown_sender:
        return truth_of(!sender.is_null() && directory.rejects_unknown_in(sender.domain()) &&
                        !directory.is_postmaster(sender) && !facts.lookup.find(sender));
    case unqualified_recipient:  // <postmaster> needs no domain (RFC 5321 section 4.5.1)
        return truth_of(!directory.is_postmaster(recipient) &&
                        (session.recipient_lacked_domain || !is_qualified(recipient.domain())));
    case unknown_recipient_domain: return is_unknown(facts, recipient.domain());
    }
    return Truth::no;
}

// Empty if there is nothing to look up. A list of domains must not be asked about an address (RFC 5782 section 3).
std::string listed_name(Facts& facts, ListedThing thing) {
    SessionFacts& session = *facts.session;
    if (thing == ListedThing::client) return session.client.reversed();
    const auto name = thing == ListedThing::client_name ? reverse_name(session.dns, session.client)
                      : thing == ListedThing::greeting  ? std::string(greeted_name(session))
                                                        : facts.message.sender.domain();
    return is_qualified(name) && !name.starts_with('[') && name.size() < 180 ? name : "";
}

}  // namespace

std::string_view greeted_name(const SessionFacts& session) {
    return std::string_view(session.greeting)
        .substr(0, session.greeting.size() - (session.greeting.ends_with('.') ? 1 : 0));
}

Truth has_any_flaw(Facts& facts, const std::vector<Flaw>& flaws) {
    Truth truth = Truth::no;
    for (const auto flaw : flaws) {
        const Truth found = facts.moment < moment_of(flaw) ? Truth::open : has_flaw(facts, flaw);
        if (found == Truth::yes) {
            facts.evidence = name_of(flaw);
            return found;
        }
        if (found != Truth::no && truth != Truth::open) truth = found;
    }
    return truth;
}

Truth has_client_name(Facts& facts, const NameSet& names) {
    if (lacks_reverse_name(facts, true) == Truth::failed) return Truth::failed;
    return truth_of(names.contains(reverse_name(facts.session->dns, facts.session->client)));
}

Truth is_listed(Facts& facts, const std::vector<WeightedList>& lists, int score) {
    if (facts.moment < Moment::mail &&
        std::ranges::any_of(lists, [](auto& each) { return each.of >= ListedThing::greeting; }))
        return Truth::open;
    auto& dns = facts.session->dns;
    for (const auto& each : lists)
        if (const auto name = listed_name(facts, each.of); !name.empty()) expect_listing(dns, each.list, name);
    int sum = 0;
    std::vector<std::string> found;
    for (const auto& [thing, list, weight] : lists) {
        const auto name = listed_name(facts, thing);
        if (name.empty()) continue;
        const auto code = listing_in(dns, list, name);
        facts.session->list_errors[list.outage_name()] = code ? "" : code.error().text;
        if (!code || !*code) continue;
        sum += weight;
        found.push_back(fmt::format("{} lists the {} as {}", list.label(), name_of(thing), (*code)->text()));
    }
    if (!found.empty()) facts.evidence = fmt::to_string(fmt::join(found, ", "));
    return truth_of(sum >= score);
}

}  // namespace waypost::categorizer
