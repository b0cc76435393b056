// Tests a rule's conditions against what is known of a message so far.
#pragma once

#include "categorizer/resolve.hpp"
#include "categorizer/rule.hpp"
#include "lib/model/message_headers.hpp"
#include "lib/net/dns_lookups.hpp"

namespace waypost::categorizer {

enum class Moment { connect, mail, rcpt, data };

// `open` depends on a later moment, and `failed` on a lookup that has failed. In this order, "and" is the minimum.
enum class Truth { no, open, failed, yes };

constexpr Truth truth_of(bool holds) {
    return holds ? Truth::yes : Truth::no;
}

// What only the SMTP session knows.
struct SessionFacts {
    Ip client;
    std::string greeting;
    bool may_log_in = false, has_tls = false, talked_early = false;
    bool sender_lacked_domain = false, recipient_lacked_domain = false;  // so it was given this server's name
    Address recipient;

    net::DnsLookups dns;
    std::map<std::string, std::string> list_errors;  // by outage name; empty for a list that has answered
};

class Facts {
public:
    // The arguments must outlive it. From Moment::data on, the body's text must be loaded.
    Facts(Moment at, const Message& mail, MessageLookup& lookups, SessionFacts* connected = nullptr)
        : moment(at), message(mail), lookup(lookups), session(connected) {}

    Truth of_message(const Rule& rule);  // all conditions but those on recipients and on the session
    Truth of_session(const Rule& rule);  // `session` must be set

    const Moment moment;
    const Message& message;
    MessageLookup& lookup;
    SessionFacts* const session;
    std::span<const Recipient> recipients;  // all of the message's, from Moment::data on
    std::string evidence;  // for the operator: the flaw or the listings that were found, or why a test has failed

private:
    Truth of_envelope(const Conditions& conditions, bool wanted);
    Truth of_content(const Conditions& conditions, bool wanted);
    Truth of_session(const Conditions& conditions, bool wanted);
    bool has_header(const Conditions::Header& wanted);
    Truth has_words(const std::vector<Pattern>& patterns);
    Truth has_attachment(const std::vector<Pattern>& patterns);
    std::vector<SenderResult> results_of(SenderCheck wanted, std::string_view authserv_id);

    const MessageHeaders& headers();
    const std::vector<std::string>& subjects();  // decoded; an empty one if the message has none

    std::optional<std::string> sender_key_;
    std::optional<std::optional<Ip>> client_;
    std::optional<MessageHeaders> headers_;
    std::vector<std::string> subjects_, lines_;  // a header line is decoded when it is first needed
};

// A plain address also matches every recipient reached through it, so a rule can name a group. Other patterns match
// only final recipients, or "not for our domain" would miss a group's external members. A +tag hides no address.
class RecipientTest {
public:
    RecipientTest(const Rule& rule, const Resolution& resolution, MessageLookup& lookup);

    bool operator()(const Address& address) const;

private:
    using Keys = std::optional<std::unordered_set<std::string>>;
    bool has(const AddressSet& set, const Keys& reached, const Address& address) const;

    const Rule& rule_;
    MessageLookup& lookup_;
    Keys reached_when_, reached_unless_;
};

}  // namespace waypost::categorizer
