// Reads Exchange's message tracking and receive protocol logs, and IIS's logs in the W3C extended format.
#include <algorithm>
#include <map>

#include "lib/base/text.hpp"
#include "migration/logs/open_entries.hpp"

namespace waypost::migration {
namespace {

// The address in "MAIL FROM:<a> SIZE=1", with or without its brackets.
std::string_view address_in_command(std::string_view command) {
    const auto rest = trim(split_once(command, ':').second);
    return rest.starts_with('<') ? split_once(rest.substr(1), '>').first : split_once(rest, ' ').first;
}

class WindowsLog final : public LogReader {
public:
    explicit WindowsLog(Observer observer) : observer_(std::move(observer)) {}

    bool read(std::string_view line) override {
        if (istarts_with(line, "#Fields:")) return read_heading(trim(line.substr(8)));
        if (line.starts_with("date-time,") && format_ == Format::unknown) return read_heading(line);
        if (line.starts_with('#') || line.starts_with("date-time,") || format_ == Format::unknown) return false;
        split_row(line);
        if (row_.size() < columns_.size()) return false;
        if (format_ == Format::tracking) read_event();
        if (format_ == Format::protocol) read_exchange_line();
        if (format_ == Format::w3c) read_iis_line();
        return true;
    }

    void end_file() override { format_ = Format::unknown; }

private:
    enum class Format { unknown, tracking, protocol, w3c };

    struct Conversation {
        OldSession session;
        std::vector<std::string> unanswered;  // commands, since a client may pipeline them
        bool has_sender = false;
    };

    bool read_heading(std::string_view names) {
        separator_ = names.find(',') != std::string_view::npos ? ',' : ' ';
        columns_.clear();
        for (const auto name : split(names, separator_)) columns_.emplace(trim(name), columns_.size());
        const auto has = [&](const char* name) { return columns_.contains(name); };
        format_ = has("event-id")                   ? Format::tracking
                  : has("session-id")               ? Format::protocol
                  : has("c-ip") && has("cs-method") ? Format::w3c
                                                    : Format::unknown;
        return false;
    }

    // RFC 4180. Doubled quotes stay as they are, since no field that is used has any.
    void split_row(std::string_view line) {
        row_.clear();
        for (bool has_more = true; has_more && row_.size() < columns_.size();) {
            std::size_t end = 0;
            const bool is_quoted = separator_ == ',' && line.starts_with('"');
            while (is_quoted && end < line.size() && line[end] == '"')
                end = std::min(line.find('"', end + 1), line.size() - 1) + 1;
            end = line.find(separator_, end);
            has_more = end != std::string_view::npos;
            const auto field = line.substr(0, end);
            row_.push_back(is_quoted && field.size() > 1 ? field.substr(1, field.size() - 2) : field);
            line.remove_prefix(has_more ? end + 1 : line.size());
        }
    }

    std::string_view operator[](std::string_view name) const {
        const auto found = columns_.find(name);
        return found == columns_.end() || row_[found->second] == "-" ? "" : row_[found->second];
    }

    static std::string without_zone(std::string_view ip) { return field_text(split_once(ip, '%').first); }

    void read_event() {
        const auto& row = *this;
        const auto event = row["event-id"], id = row["message-id"];
        if (event == "RECEIVE" && (row["source"] == "SMTP" || row["source"] == "PICKUP")) {
            // The front end passes mail on, so client-ip is Exchange itself.
            const auto original = row["original-client-ip"],
                       sender = row["return-path"].empty() ? row["sender-address"] : row["return-path"];
            auto& session = messages_.begin(id) = {
                .client = row["source"] == "SMTP" ? without_zone(original.empty() ? row["client-ip"] : original) : "",
                .client_name =
                    original.empty() || original == row["client-ip"] ? field_text(row["client-hostname"]) : "",
                .sender = sender == "<>" ? "" : field_text(sender)};
            if (row["connector-id"].find("\\Client ") != std::string_view::npos) {
                session.port = 587;
                session.login = session.sender;
            }
            for (const auto recipient : split(row["recipient-address"], ';')) observer_({session, recipient});
        } else if (const auto* session = messages_.find(id);
                   session != nullptr && (event == "SENDEXTERNAL" || event == "SEND") && row["source"] == "SMTP" &&
                   row["connector-id"].find("Intra-Organization") == std::string_view::npos) {
            for (const auto recipient : split(row["recipient-address"], ';')) {
                const OldDelivery delivery{field_text(recipient), lower(field_text(row["server-hostname"])),
                                           without_zone(row["server-ip"])};
                observer_({*session, recipient, {}, &delivery, true});
            }
        }
    }

    void read_exchange_line() {
        const auto& row = *this;
        const auto id = row["session-id"], event = row["event"], data = row["data"];
        if (event.empty()) return sessions_.end(id);  // it is "-"
        auto& conversation = sessions_.get(id);
        if (conversation.session.client.empty()) {
            const auto remote = row["remote-endpoint"], local = row["local-endpoint"];
            auto client = without_zone(remote.substr(0, remote.rfind(':')));
            std::erase_if(client, [](char c) { return c == '[' || c == ']'; });
            conversation.session = {
                .client = client, .port = parse_number<std::uint16_t>(local.substr(local.rfind(':') + 1)).value_or(25)};
            conversation.session.server = field_text(local.substr(0, local.rfind(':')));
        }
        if (conversation.session.port == 2525 && row["connector-id"].find("\\Default ") != std::string_view::npos)
            return;  // the front end's copy
        if (conversation.session.port == 717 || row["connector-id"].find("\\Client Proxy ") != std::string_view::npos)
            return;
        constexpr std::size_t most_unanswered = 1000;
        auto& unanswered = conversation.unanswered;
        const auto verb = lower(data.substr(0, 4));
        if (event == "*" && row["context"] == "authenticated") {
            conversation.session.login = field_text(data);
        } else if (event == "<" && (verb == "ehlo" || verb == "helo")) {
            conversation.session.greeting = field_text(trim(data.substr(4)));
        } else if (event == "<" && (verb == "mail" || verb == "rcpt" || verb == "rset" || verb == "noop") &&
                   unanswered.size() < most_unanswered) {
            unanswered.push_back(field_text(data));
        } else if (event == ">" && !unanswered.empty() && data.size() > 3 && is_digit(data[0]) && data[3] != '-') {
            answer(conversation, unanswered.front(), data);
            unanswered.erase(unanswered.begin());
        }
    }

    // IIS writes a + for each space. It has no session id, so a client's sessions are taken as one.
    void read_iis_line() {
        const auto& row = *this;
        const auto verb = lower(row["cs-method"]);
        const auto name = row["cs-username"];
        if (name.starts_with("OutboundConnection")) return;
        const auto key = std::string(row["c-ip"]).append(row["s-sitename"]);
        auto& conversation = sessions_.get(key);
        auto& session = conversation.session;
        session.client = without_zone(row["c-ip"]);
        session.server = without_zone(row["s-ip"]);
        session.port = std::max<std::uint16_t>(parse_number<std::uint16_t>(row["s-port"]).value_or(0), 25);
        auto argument = field_text(row["cs-uri-query"]);
        const auto open = argument.find('<'), close = argument.find('>');
        for (std::size_t i = 0; i < argument.size(); ++i)
            if (argument[i] == '+' &&
                (open == std::string::npos ? i == 0 || argument[i - 1] == ':' : i < open || i > close))
                argument[i] = ' ';
        if (verb == "ehlo" || verb == "helo") session.greeting = field_text(trim(argument.empty() ? name : argument));
        if (verb == "auth" && row["sc-status"] == "235") session.login = "unknown";
        if (verb == "quit") return sessions_.end(key);
        if (verb == "rcpt" && argument.empty()) return observer_({session});
        if (verb == "mail" || verb == "rcpt") answer(conversation, verb + argument, row["sc-status"]);
    }

    void answer(Conversation& conversation, std::string_view command, std::string_view reply) {
        if (istarts_with(command, "mail")) {
            conversation.session.sender = address_in_command(command);
            conversation.has_sender = reply.starts_with('2');
            // The client never named a recipient, so the question is whether it could now relay.
            if (reply.starts_with('5')) observer_({conversation.session, "anyone@outside.invalid", reply});
        }
        if (istarts_with(command, "rcpt") && conversation.has_sender && !reply.empty())
            observer_({conversation.session, address_in_command(command), reply.starts_with('2') ? "" : reply});
    }

    Observer observer_;
    Format format_ = Format::unknown;
    char separator_ = ',';
    std::map<std::string, std::size_t, std::less<>> columns_;
    std::vector<std::string_view> row_;
    OpenEntries<OldSession> messages_;
    OpenEntries<Conversation> sessions_;
};

}  // namespace

std::unique_ptr<LogReader> windows_log_reader(Observer observer) {
    return std::make_unique<WindowsLog>(std::move(observer));
}

}  // namespace waypost::migration
