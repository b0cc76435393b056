#include "admin/refusal_advice.hpp"

#include <re2/re2.h>

#include "categorizer/remote_directory.hpp"

namespace waypost::admin {
namespace {

// Only the start of a refusal is matched, because the rest may contain an address that the client chose. The first
// match decides. {section} is the part of the configuration that the refusal names.
constexpr std::pair<std::string_view, std::string_view> advice_by_reply[]{
    {"550 5.7.1 Relay access denied",
     "If this client may send to any domain, add {client} to `relay_networks` of listener {listener}{reload}"},
    {"550 5.1.1 The SRS",
     "It is forged, older than `max_age`, or made with a secret that is no longer in `secret_file`."},
    {"550 5.7.2 ", "If this sender may write to the group, add it to the group's `senders`{reload}"},
    {"451 4.4.3", "`waypost status` shows whether the directory or the callout host still fails."},
    {"552 5.3.4 Headers", "To allow this size, raise `header_size` under [limits]{reload}"},
    {"552 5.3.4", "To allow this size, raise `message_size` under {section}{reload}"},
    {"452 4.5.3",
     "The client should send the rest in another transaction. If it does not, raise `recipients` under "
     "[limits]{reload}"},
    {"the TLS", "{tls}"},
    {"530 5.7.0 Must", "{tls}"},
    {"530 5.7.0 Auth", "Listener {listener} needs a login; give the client one, or name it in a [[client]]."},
    {"535 5.7.8", "Correct the name and password in the client, or set them with `waypost user add`."},
    {"454 4.7.0 Too many", "Correct the name and password in the client, or set them with `waypost user add`."},
    {"538 ", "Turn on TLS in the client, or give it a listener with `auth_without_tls = true`{reload}"},
    {"553 5.7.1 Not permitted", "If it may use that address, add it to `senders` under {section}{reload}"},
    {"550 5.7.1 Not permitted", "If it may write to outsiders, set `recipients = \"any\"` under {section}{reload}"},
    {"451 4.7.0 Rate", "If that much mail is wanted, raise `{rate}` under {section}{reload}"},
    {"554 5.7.0", "If it may send, add {client} to a [[client]]{reload}"},
    {"554 5.7.1 Listed by",
     "The client's owner must have it taken off that list, which is among `block_lists` of listener {listener}."},
    {"554 5.5.0 Commands", "Spam programs do that. If it is a device of yours, name it in a [[client]]{reload}"},
    {"550 5.7.23", "{forged}"},
    {"550 5.7.26", "{forged}"},
    {"451 4.7.24", "The sender tries again. If it happens for many domains, check the DNS servers."},
    {"451 4.7.26", "The sender tries again. If it happens for many domains, check the DNS servers."},
    {"452 4.3.1", "{busy}"},
    {"451 4.3.0", "{busy}"},
    {"421 4.3.2", "{busy}"},
    {"451 4.7.1 A filter is not", "`waypost status` shows whether the milter still fails."},
};

constexpr std::string_view and_reload = ", and run `waypost config reload`.";

// An SMTP refusal is recorded as "REPLY (listener NAME); BY", and any other as "REPLY; BY".
struct RecordedRefusal {
    explicit RecordedRefusal(const Row& event) : detail(text_of(event, "detail")), client(text_of(event, "client_ip")) {
        RE2::PartialMatch(detail, R"(.* \(listener ([^ )]+)\)(?:; (.*))?$)", &listener, &by);
        RE2::PartialMatch(detail, R"(; (\[\[?[a-z_.]+\]\]?(?: [^ ;]+)?))", &section);
        if (!RE2::PartialMatch(detail, R"((?:^|: )([45]\d\d [45]\.\d.*))", &reply) || !client.empty()) reply = detail;
    }

    std::string detail, client, reply, listener, by, section = "[limits]";
};

std::string advice_for(const ApiCall& call, QueueOverview& overview, const Row& event, const RecordedRefusal& refusal) {
    const auto& [detail, client, reply, listener, by, section] = refusal;
    const auto trace = fmt::format("`waypost trace --filter \"client_ip -eq '{}'\"` shows its next attempt.", client);
    for (const auto& milter : call.config().submission.milters)
        if (detail.ends_with("; " + milter.label()))
            return fmt::format("The log and the settings of {} tell why it decided so.", milter.label());
    for (const auto& rule : call.settings().categorizer.rules) {
        if (by.starts_with(rule.policy_outage()))
            return reply.starts_with("451 4.3.5")
                       ? "`waypost status` shows whether the service still fails."
                       : fmt::format("The log and the settings of the {} tell why it decided so.",
                                     rule.policy_outage());
        if (by == rule.label() || by.starts_with(rule.label() + ':'))
            return reply.starts_with("451 4.4.3")
                       ? "The sender tries again. If it happens for many domains, check the DNS servers."
                       : fmt::format(
                             "If this mail is wanted, change {}, or put a rule with `accept = true` before it{}",
                             rule.label(), and_reload);
    }
    const auto* const known =
        std::ranges::find_if(advice_by_reply, [&](auto& each) { return refusal.reply.starts_with(each.first); });
    if (known != std::end(advice_by_reply))
        return fmt::format(
            fmt::runtime(known->second), fmt::arg("client", client), fmt::arg("listener", listener),
            fmt::arg("section", reply.starts_with("553") && !section.starts_with("[[") ? "its [[user]]" : section),
            fmt::arg("rate", reply.find(" recipient") != std::string::npos ? "recipient_rate" : "message_rate"),
            fmt::arg("reload", and_reload),
            fmt::arg("tls",
                     "The client must use TLS 1.2 or later unless `tls_min` is lower, trust this server's "
                     "certificate, and be set to the listener's kind of TLS. " +
                         trace),
            fmt::arg("forged",
                     "The mail is forged, was forwarded, or its domain's records are wrong; `waypost spf` tries "
                     "SPF. The listener's `enforce` says what is refused."),
            fmt::arg("busy", "`waypost status` shows whether the server is still refusing mail, and why."));
    if (const auto& recipients = event.at("recipients").as_array();
        reply.starts_with("550 5.1.1") && !recipients.empty())
        return advice_on_unknown(call, recipients[0].as_string());
    if (!reply.starts_with("554 5.7.1")) return client.empty() ? "" : trace;
    for (const auto& block : overview.blocks())
        if (block.covers(client, ""))
            return fmt::format("It {}. `waypost unblock {}` lets it in again.", held_by(call, block.order, "blocked"),
                               block.target);
    return "The block has since been lifted.";
}

}  // namespace

std::string advice_on_unknown(const ApiCall& call, std::string_view recipient) {
    const auto& directory = *call.settings().categorizer.directory;
    const auto name = Address::parse(recipient).value_or(Address{}).domain();
    const auto* domain = directory.accepted(name);
    if (domain != nullptr && domain->callout)
        return "The callout host does not know the address. Once it does, it is asked again after `negative_cache`.";
    if (domain != nullptr && domain->recipients)
        return fmt::format("If the address is right, add it to the file of `recipients` of [[domain]] {}{}",
                           domain->name.text(), and_reload);
    if (const auto remote = directory.remotes_for(name); !remote.empty())
        return fmt::format("If the address is right, give it to an entry in directory {}.",
                           remote.front()->scope().name);
    if (domain == nullptr || domain->type != categorizer::DomainType::authoritative)
        return "If the address is right, add it on the server that has its domain's mailboxes.";
    return fmt::format(
        "If the address is right, add it as a [[mailbox]] or an alias. If the domain's mailboxes are on "
        "another server, set `type = \"internal-relay\"` for [[domain]] {}. Then run `waypost config reload`.",
        domain->name.text());
}

Explanation explain_refusal(const ApiCall& call, QueueOverview& overview, const Row& event) {
    const RecordedRefusal refusal(event);
    const auto& detail = refusal.detail;
    const auto when = ago(call, time_of(event, "time"));
    const auto advice = advice_for(call, overview, event, refusal);
    const auto followed_by = [&](std::string_view rest) {
        return fmt::format("{}{}{}", advice, advice.empty() ? "" : " ", rest);
    };
    if (!refusal.client.empty())
        return {fmt::format("Client {} was refused {}: {} The mail was never accepted.", refusal.client, when,
                            sentence(detail)),
                advice};
    if (detail.starts_with("a file was deferred"))
        return {sentence(fmt::format("It did not enter the queue at once, because {} {}", when, detail)),
                followed_by("The file is tried at least once a minute; remove it to cancel it.")};
    if (detail.starts_with("a file"))
        return {sentence(fmt::format("It never entered the queue, because {} {}", when, detail)),
                followed_by("Correct the file if need be, and give it its old ending again.")};
    return {fmt::format("A program was refused {}: {} The mail was never accepted.", when, sentence(detail)),
            followed_by("The program must send it again.")};
}

}  // namespace waypost::admin
