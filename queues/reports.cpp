#include "queues/reports.hpp"

#include <set>

#include "lib/model/ids.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::queues {
namespace {

// A DSN is meant to be read, and a large one could itself be refused.
constexpr std::uint64_t max_returned_size = 128_KB;

bool wants(const Notify& notify, DsnAction action) {
    if (action == DsnAction::failed) return notify.failure;
    return action == DsnAction::delayed ? notify.delay : notify.success;
}

// A bounce is never bounced (RFC 5321 section 6.1). The operator gets a copy of each NDR, except one about a DSN.
std::vector<Recipient> report_recipients(const Settings& settings, const Message& message, DsnAction action) {
    std::vector<Recipient> all;
    if (message.source == Source::replication) {
        all.push_back(
            {.address = message.sender, .mailbox = message.sender.mailbox_key(), .bound_for = std::string(to_folder)});
    } else if (!message.sender.is_null() && message.sender_proof != SenderProof::forged) {
        all.push_back({message.sender});
    }
    if (settings.ndr_copy && action == DsnAction::failed && message.source != Source::dsn)
        all.push_back({*settings.ndr_copy});
    return all;
}

DsnRecipient entry_for(const Recipient& recipient, DsnAction action) {
    const auto host = HostPort::parse(split_once(recipient.last.host, ' ').first);
    return {recipient.address, recipient.original, action, recipient.last.status, host ? host->host : ""};
}

// The address that the sender gave, if it has since been replaced. Between servers, only ORCPT carries it.
std::optional<Address> replaced_address(const Message& message, const Recipient& recipient) {
    const auto original = message.transit.empty() ? std::nullopt : decode_xtext(recipient.original);
    const auto written = original ? Address::parse(split_once(*original, ';').second) : std::nullopt;
    const Address& given = written ? *written : recipient.given;
    if (given.is_null() || given.mailbox_key() == recipient.address.mailbox_key()) return std::nullopt;
    return given;
}

// Hides the forwarding address, along with the host name and reply that would reveal it.
void conceal(DsnRecipient& entry, Address given) {
    entry.address = std::move(given);
    entry.remote_host.clear();
    entry.status.text = "the message was passed on from this address, and this is what became of it";
}

}  // namespace

bool wants_report(std::span<const Recipient> recipients, DsnAction action) {
    return std::ranges::any_of(recipients, [action](const Recipient& each) { return wants(each.notify, action); });
}

std::optional<Solution> make_report(const Settings& settings, const Solution& about,
                                    std::span<const Recipient> recipients, DsnAction action, Time now) {
    const Message& original = about.message;
    Dsn dsn;
    std::set<std::string> concealed;
    for (const auto& recipient : recipients) {
        if (!wants(recipient.notify, action)) continue;
        auto given = original.trusted ? std::nullopt : replaced_address(original, recipient);
        if (given && !concealed.insert(given->mailbox_key()).second) continue;
        auto& entry = dsn.recipients.emplace_back(entry_for(recipient, action));
        if (entry.remote_host.empty()) entry.status.text = recipient.last.text();
        entry.has_fixed_route = about.queue != unreachable_queue && about.queue.find('/') == std::string::npos;
        if (given) conceal(entry, std::move(*given));
    }
    if (dsn.recipients.empty()) return std::nullopt;
    Solution report{.recipients = report_recipients(settings, original, action)};
    if (report.recipients.empty()) return std::nullopt;

    dsn.id = new_message_id();
    dsn.hostname = settings.hostname;
    dsn.to = report.recipients.front().address;
    dsn.now = now;
    dsn.original_id = original.id;
    dsn.subject = original.subject;
    dsn.message_id = original.message_id;
    dsn.envelope_id = original.envelope_id;
    dsn.arrived = original.received;
    dsn.expires = about.expires;
    dsn.wanted = original.dsn_return;
    dsn.text = original.start();
    // Only for trusted mail, or anyone could have arbitrary content bounced to a forged sender.
    dsn.whole = original.trusted && original.body.text && !original.body.in_file &&
                (original.body.size <= max_returned_size || dsn.wanted == DsnReturn::full);

    auto text = compose(dsn);
    report.message = {.id = dsn.id,
                      .received = now,
                      .source = Source::dsn,
                      .trusted = true,
                      .eight_bit = !is_ascii(text),
                      .utf8 = !dsn.to.ascii(),
                      .subject = subject_of(dsn),
                      .message_id = message_id_of(dsn),
                      .body = storage::small_body(std::move(text))};
    report.turn = report.queued = now;
    report.screened = true;  // an agent that rejects or defers mail must not block the DSN about it
    return report;
}

}  // namespace waypost::queues
