// Reads Postfix's log from syslog, or from `journalctl` in its short, json and export forms.
#include <algorithm>

#include "lib/base/json.hpp"
#include "lib/base/text.hpp"
#include "migration/logs/open_entries.hpp"

namespace waypost::migration {
namespace {

std::string_view between(std::string_view text, std::string_view start, std::string_view end) {
    const auto at = text.find(start);
    if (at == std::string_view::npos) return {};
    text.remove_prefix(at + start.size());
    return text.substr(0, text.find(end));
}

// "name[192.0.2.1]:25"
OldDelivery host_in(std::string_view text) {
    const auto [name, rest] = split_once(text, '[');
    const auto [ip, port] = split_once(rest, ']');
    return {"", lower(field_text(name)), field_text(ip),
            parse_number<std::uint16_t>(split_once(split_once(port, ':').second, ':').first).value_or(0)};
}

class PostfixLog final : public LogReader {
public:
    explicit PostfixLog(Observer observer) : observer_(std::move(observer)) {}

    bool read(std::string_view line) override {
        if (line.starts_with('{')) {
            const auto value = JsonFields::parse(line);
            return read_entry(JsonFields(value).text("SYSLOG_IDENTIFIER"), JsonFields(value).text("MESSAGE"));
        }
        if (line.starts_with("SYSLOG_IDENTIFIER=") || line.starts_with("MESSAGE=")) {
            (line.starts_with('S') ? tag_ : message_) = split_once(line, '=').second;
            return !tag_.empty() && !message_.empty() &&
                   read_entry(std::exchange(tag_, {}), std::exchange(message_, {}));
        }
        if (line.empty()) tag_ = message_ = "";
        // No time has a space after its colons, so the first such colon ends the tag.
        const auto colon = line.find(": ");
        if (colon == std::string_view::npos) return false;
        const auto tag = line.substr(0, colon);
        return read_entry(split_once(tag.substr(tag.rfind(' ') + 1), '[').first, line.substr(colon + 2));
    }

private:
    struct Message {
        OldSession session;
        bool has_sender = false;
        std::vector<std::size_t> seen;  // the hashes of its recipients, sorted

        bool is_new(std::string_view key, std::size_t salt) {
            constexpr std::size_t most = 20'000;
            const auto hash = std::hash<std::string_view>()(key) + salt;
            const auto at = std::ranges::lower_bound(seen, hash);
            if (at != seen.end() && *at == hash) return false;
            if (seen.size() < most) seen.insert(at, hash);
            return true;
        }
    };

    bool read_entry(std::string_view tag, std::string_view text) {
        if (tag.find('/') == std::string_view::npos ||
            !(tag.find("postfix") != std::string_view::npos || tag.ends_with("/smtpd") || tag.ends_with("/qmgr") ||
              tag.ends_with("/smtp")))
            return false;
        const auto program = tag.substr(tag.rfind('/') + 1);
        const auto [id, after] = split_once(text, ':');
        const auto rest = after.substr(after.empty() ? 0 : 1);
        if (rest.starts_with("client=")) {
            auto& session = messages_.begin(id).session = session_of(tag, split_once(rest.substr(7), ',').first);
            session.login = field_text(between(rest, ", sasl_username=", ", "));
        } else if (rest.starts_with("uid=") && program == "pickup") {
            messages_.begin(id);
        } else if (rest.starts_with("reject: ") || rest.starts_with("milter-reject: ")) {
            read_refusal(tag, rest);
        } else if (rest == "removed") {
            messages_.end(id);
        } else if (auto* message = messages_.find(id); message != nullptr && rest.starts_with("from=<")) {
            message->session.sender = field_text(between(rest, "from=<", ">, "));
            message->has_sender = true;
        } else if (message != nullptr && message->has_sender && rest.starts_with("to=<")) {
            read_delivery(*message, program, rest);
        }
        return true;
    }

    static OldSession session_of(std::string_view tag, std::string_view client) {
        auto host = host_in(client);
        const auto has = [&](std::string_view name) { return tag.find(name) != std::string_view::npos; };
        return {.client = std::move(host.ip),
                .client_name = host.host == "unknown" ? "" : std::move(host.host),
                .port = static_cast<std::uint16_t>(has("/submissions") || has("/smtps") ? 465
                                                   : has("/submission")                 ? 587
                                                                                        : 25)};
    }

    // "reject: RCPT from name[192.0.2.1]: 554 5.7.1 Text; from=<a> to=<b> proto=ESMTP helo=<c>"
    void read_refusal(std::string_view tag, std::string_view text) {
        const auto client = between(text, " from ", ": ");
        const auto envelope = text.rfind("; from=<");
        if (client.empty() || envelope == std::string_view::npos || client.end() + 2 > text.begin() + envelope) return;
        const auto fields = text.substr(envelope);
        auto session = session_of(tag, client);
        session.sender = field_text(between(fields, "from=<", ">"));
        session.greeting = field_text(between(fields, " helo=<", ">"));
        session.login = field_text(between(fields, " sasl_username=", " "));
        const auto recipient = between(fields, " to=<", ">");
        if (!recipient.empty() && !session.client.empty())
            observer_({session, recipient, {client.end() + 2, fields.begin()}});
    }

    // "to=<b>, orig_to=<c>, relay=name[192.0.2.1]:25, delay=1, dsn=2.0.0, status=sent (250 Ok)"
    void read_delivery(Message& message, std::string_view program, std::string_view text) {
        const auto fields = text.substr(0, text.find(", status="));
        const auto status = text.substr(fields.size());
        const auto address = between(fields, "to=<", ">, "), original = between(fields, ">, orig_to=<", ">, ");
        const auto recipient = original.empty() ? address : original;
        auto delivery = host_in(between(fields, ", relay=", ","));
        delivery.address = field_text(address);
        delivery.is_mailbox = program == "local" || program == "virtual" || program == "lmtp" || program == "pipe";
        delivery.is_discarded = program == "discard";
        // A local alias is logged once as forwarded, and again under a new id with its target.
        const bool has_way = (delivery.is_mailbox || delivery.is_discarded || !delivery.ip.empty()) &&
                             status.find("(forwarded as ") == std::string_view::npos && message.is_new(address, 1);
        const bool is_repeat = !message.is_new(recipient, 0);
        if (has_way || !is_repeat)
            observer_({message.session, recipient, {}, has_way ? &delivery : nullptr, is_repeat});
        if (auto* next = delivery.ip == "127.0.0.1" || delivery.ip == "::1"
                             ? messages_.find(between(status, "queued as ", ")"))
                             : nullptr)
            next->session.is_from_filter = next != &message;
    }

    Observer observer_;
    OpenEntries<Message> messages_;
    std::string tag_, message_;  // of an entry in the journal's export form
};

}  // namespace

std::unique_ptr<LogReader> postfix_log_reader(Observer observer) {
    return std::make_unique<PostfixLog>(std::move(observer));
}

}  // namespace waypost::migration
