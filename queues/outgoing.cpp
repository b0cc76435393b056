#include "queues/outgoing.hpp"

#include "lib/model/message_headers.hpp"

namespace waypost::queues {
namespace {

// Merges recipients that were rewritten to the same address. Returns each original recipient's index in the new list.
std::vector<std::size_t> merge_equal(std::vector<Recipient>& recipients) {
    std::map<std::string, std::size_t> seen;
    std::vector<std::size_t> indexes;
    for (auto& recipient : std::exchange(recipients, {})) {
        const auto [index, is_new] = seen.try_emplace(recipient.address.identity(), recipients.size());
        indexes.push_back(index->second);
        if (is_new) recipients.push_back(std::move(recipient));
    }
    return indexes;
}

// A DSN with a non-null sender could cause another DSN, and so a loop, without NOTIFY=NEVER (RFC 3461 section 6.2).
TrackingStep send_report_as(const Address& sender, Solution& report) {
    report.message.sender = sender;
    for (auto& recipient : report.recipients) recipient.notify = Notify::never();
    MessageHeaders headers(report.message);
    const auto* from = headers.find("From");
    headers.set("From", as_one_mailbox(from != nullptr ? from->unfolded() : "", sender));
    headers.store_in(report.message);
    return {EventKind::rewrite, address_texts(report.recipients),
            "the null sender became the connector's dsn_sender, " + sender.text()};
}

void keep_one_signature(Message& message) {
    MessageHeaders headers(message);
    bool has_one = false;
    const auto is_another = [&](const auto& field) {
        return iequals(field.name, "DKIM-Signature") && std::exchange(has_one, true);
    };
    if (std::erase_if(headers.fields, is_another) > 0) headers.store_in(message);
}

// Mail from a foreign domain that is forwarded to a foreign domain would fail SPF there.
bool needs_srs(const categorizer::Directory& directory, const Solution& solution) {
    const Address& sender = solution.message.sender;
    const auto is_foreign = [&](const Address& address) { return directory.accepted(address.domain()) == nullptr; };
    return directory.srs && !sender.is_null() && is_foreign(sender) && sender.domain() != directory.hostname &&
           sender.domain() != directory.srs->domain && !any_matches(directory.srs->keep, sender) &&
           std::ranges::any_of(solution.recipients, is_foreign, &Recipient::address);
}

void apply_srs(const categorizer::Directory& directory, Solution& solution, Time now, OutgoingMessage& outgoing) {
    const auto forwarded = directory.srs->forward(solution.message.sender, now);
    if (!forwarded) return;
    if (!forwarded->key.empty())
        outgoing.prepare = [senders = directory.srs_senders, key = forwarded->key, now,
                            sender = solution.message.sender.text(),
                            life = directory.srs->max_age + 48h] { senders->add(key, sender, now, life); };
    solution.message.sender = forwarded->address;
    outgoing.steps.push_back(
        {EventKind::rewrite, address_texts(solution.recipients), "SRS made the sender " + forwarded->address.text()});
}

}  // namespace

bool is_for_folder_stores(const Solution& solution) {
    return solution.message.is_system_mail() &&
           std::ranges::all_of(solution.recipients, [](const auto& each) { return each.bound_for == to_folder; });
}

// Most mail needs no change, and is not copied.
OutgoingMessage prepare_outgoing(const Settings& settings, const Solution& solution, const Transport& transport,
                                 Time now) {
    const auto& categorizer = settings.categorizer;
    OutgoingMessage outgoing;
    const auto current = [&]() -> const Solution& { return outgoing.changed ? *outgoing.changed : solution; };
    const auto to_change = [&]() -> Solution& {
        return outgoing.changed ? *outgoing.changed : outgoing.changed.emplace(solution);
    };
    if (transport.is_peer()) {  // the last server in the organisation does the rewriting
        categorizer.prepare_for_peer(to_change(), now);
    } else if (!categorizer.rewrites.all.empty() && !is_for_folder_stores(solution)) {
        outgoing.steps = categorizer.rewrites.at_delivery(to_change(), transport.name, settings.hostname);
        outgoing.indexes = merge_equal(to_change().recipients);
    }
    if (!transport.is_peer() && !transport.is_store() && needs_srs(*categorizer.directory, current()))
        apply_srs(*categorizer.directory, to_change(), now, outgoing);
    if (transport.dsn_sender && current().message.sender.is_null())
        outgoing.steps.push_back(send_report_as(*transport.dsn_sender, to_change()));

    if (transport.replaces_id_and_date) keep_one_signature(to_change().message);

    // Last, so that rules, rewrites and the sandbox have seen the mailbox's own address.
    if (std::ranges::any_of(solution.recipients, [](const Recipient& each) { return !each.tag.empty(); }))
        for (auto& recipient : to_change().recipients) recipient.address = recipient.tagged_address();

    // A store adds its own Return-Path (RFC 5321 section 4.4), and providers penalise one that differs from the sender.
    const Message& message = current().message;
    if ((transport.is_store() || message.sender != solution.message.sender) && has_return_path(message) &&
        (transport.is_store() || !signed_header_names(MessageHeaders(message)).contains("return-path")))
        remove_return_path(to_change().message);
    return outgoing;
}

}  // namespace waypost::queues
