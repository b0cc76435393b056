#include "categorizer/journal.hpp"

#include <fmt/ranges.h>

#include <deque>
#include <map>

#include "lib/mail/encoded_words.hpp"
#include "lib/mail/notices.hpp"
#include "lib/model/ids.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::categorizer {
namespace {

// Says in which header a recipient was named.
class Fields {
public:
    Fields(const MessageHeaders& headers, std::string_view hostname) {
        for (const std::string_view name : {"To", "Cc"})
            for (const auto& value : headers.all(name))
                for (const auto& address : addresses_in_header(value, hostname))
                    named_.emplace(address.mailbox_key(), name);
    }

    std::string_view of(const Recipient& recipient) const {
        for (const Address* address : {&recipient.given, &recipient.address})
            if (const auto found = named_.find(address->mailbox_key()); found != named_.end()) return found->second;
        return "Bcc";
    }

private:
    std::unordered_map<std::string, std::string_view> named_;
};

// How an address was reached: through the group that the sender wrote, and through the last forward.
struct Way {
    std::string group, forwarder;
};

// By mailbox key. Breadth first, so that whoever was named directly is listed so.
std::unordered_map<std::string, Way> ways_from(const std::vector<std::string>& given, const Resolution& resolution) {
    std::unordered_map<std::string, const TrackingStep*> steps;
    for (const auto& step : resolution.steps)
        if (step.kind == EventKind::expand || step.kind == EventKind::redirect)
            if (const auto from = Address::parse(step.recipients.front())) steps.emplace(from->mailbox_key(), &step);
    std::unordered_map<std::string, Way> ways;
    for (const auto& key : given) ways.try_emplace(key);
    for (std::deque waiting(given.begin(), given.end()); !waiting.empty(); waiting.pop_front()) {
        Way way = ways.at(waiting.front());
        if (const auto found = steps.find(waiting.front()); found != steps.end()) {
            const auto& [kind, from] = std::tie(found->second->kind, found->second->recipients.front());
            way.forwarder = kind == EventKind::redirect ? from : "";
            if (kind == EventKind::expand && way.group.empty()) way.group = from;
        }
        const auto [first, last] = resolution.leads_to.equal_range(waiting.front());
        for (const auto& [from, to] : std::ranges::subrange(first, last))
            if (ways.try_emplace(to, way).second) waiting.push_back(to);
    }
    return ways;
}

// Someone who was reached from several headers, or by a group and a forward, has a line for each.
std::string recipient_lines(const JournalRecipients& recipients, const Fields& fields) {
    std::map<std::string_view, std::vector<std::string>, std::greater<>> given;
    for (const auto& each : recipients.given) given[fields.of(each)].push_back(each.address.mailbox_key());
    std::string text;
    std::unordered_set<std::string> listed;
    const auto add = [&](std::string_view field, const Recipient& each, const Way& way) {
        const auto line = fmt::format("{}: {}", field, each.address.text());
        if (!way.group.empty()) text += fmt::format("{}, Expanded: {}\n", line, way.group);
        if (!way.forwarder.empty()) text += fmt::format("{}, Forwarded: {}\n", line, way.forwarder);
        if (way.group.empty() && way.forwarder.empty()) text += line + '\n';
        listed.insert(each.address.mailbox_key());
    };
    for (const auto& [field, keys] : given) {
        const auto ways = ways_from(keys, recipients.resolution);
        for (const auto& each : recipients.final)
            if (const auto way = ways.find(each.address.mailbox_key()); way != ways.end())
                add(field, each, way->second);
    }
    for (const auto& each : recipients.final)  // those that a rule has added
        if (!listed.contains(each.address.mailbox_key()))
            add(fields.of(each), each, {.forwarder = each.given == each.address ? "" : each.given.text()});
    return text;
}

std::string envelope_text(const Message& message, const JournalRecipients& recipients, std::string_view hostname) {
    const MessageHeaders headers(message);
    const auto first = [&](std::string_view name) {
        return headers.all(name).empty() ? "" : headers.all(name).front();
    };
    const auto authors = addresses_in_header(first("From"), hostname);
    const Address& sender = message.sender.is_null() && !authors.empty() ? authors.front() : message.sender;
    auto text = fmt::format("Sender: {}\nSubject: {}\nMessage-Id: {}\n", sender.is_null() ? "<>" : sender.text(),
                            decode_header(first("Subject")), printable(first("Message-ID")));
    if (!authors.empty() && authors.front().mailbox_key() != sender.mailbox_key())
        text += "On-Behalf-Of: " + authors.front().text() + '\n';
    return text + recipient_lines(recipients, Fields(headers, hostname));
}

}  // namespace

std::optional<JournalReport> make_journal_report(const Message& message, const JournalRecipients& recipients,
                                                 const std::vector<Address>& archives, MessageLookup& lookup) {
    JournalReport report;
    std::vector<std::string> names;
    for (const auto& address : archives) {
        report.solution.recipients.push_back({.address = address, .notify = Notify::never()});
        names.push_back(address.ascii().value_or(address.text()));
    }
    const auto targets = resolve(lookup, report.solution.recipients, nullptr).recipients;
    const auto is_archive = [&](const Recipient& each) {
        return std::ranges::count(targets, each.address, &Recipient::address) > 0;
    };
    if (std::ranges::all_of(recipients.final, is_archive)) return std::nullopt;

    const auto& hostname = lookup.directory().hostname;
    const auto id = new_message_id(), message_id = fmt::format("<{}@{}>", id, hostname);
    const Time now = wall_clock();
    const auto wrapping = wrapping_with(
        fmt::format("From: Journal <postmaster@{}>\r\nTo: {}\r\nSubject: {}\r\nDate: {}\r\nMessage-ID: {}\r\n"
                    "X-MS-Journal-Report:\r\nAuto-Submitted: auto-generated\r\n",
                    hostname, fmt::join(names, ",\r\n "), encode_header(message.subject), rfc5322(now), message_id),
        envelope_text(message, recipients, hostname), message.eight_bit);
    Message content = message;
    report.body = NewBody::write(content, lookup, [&](const ContentSource& original, const ContentSink& out) {
        out(wrapping.before);
        original(out);
        out(wrapping.after);
    });
    if (!report.body) return std::nullopt;
    report.solution.message = {.id = id,
                               .received = now,
                               .source = Source::journal,
                               .trusted = true,
                               .eight_bit = message.eight_bit,
                               .utf8 = !std::ranges::all_of(names, is_ascii),
                               .subject = message.subject,
                               .message_id = message_id,
                               .body = content.body};
    report.solution.screened = true;  // an agent must not keep the record of a message from the archive
    return report;
}

}  // namespace waypost::categorizer
