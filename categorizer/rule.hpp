// A transport rule as configured: its conditions and actions.
#pragma once

#include <map>

#include "lib/mail/address_pattern.hpp"
#include "lib/mail/match_sets.hpp"
#include "lib/mail/notice_template.hpp"
#include "lib/mailauth/block_list.hpp"
#include "lib/mailauth/sender_result.hpp"
#include "lib/model/message.hpp"
#include "lib/net/service_address.hpp"

namespace waypost::categorizer {

// What can be wrong with a client or its envelope. categorizer/flaws.cpp defines each.
enum class Flaw {
    no_reverse_name,
    unconfirmed_reverse_name,
    early_talker,
    no_tls,
    no_greeting,
    invalid_greeting,
    unqualified_greeting,
    unknown_greeting,
    own_greeting,
    unqualified_sender,
    unknown_sender_domain,
    own_sender_domain,
    unknown_sender,
    unqualified_recipient,
    unknown_recipient_domain,
};
constexpr auto names_of(Flaw) {
    return words("no-reverse-name", "unconfirmed-reverse-name", "early-talker", "no-tls", "no-greeting",
                 "invalid-greeting", "unqualified-greeting", "unknown-greeting", "own-greeting", "unqualified-sender",
                 "unknown-sender-domain", "own-sender-domain", "unknown-sender", "unqualified-recipient",
                 "unknown-recipient-domain");
}

BOOST_DEFINE_ENUM_CLASS(ListedThing, client, client_name, greeting, sender)

struct WeightedList {
    ListedThing of = ListedThing::client;
    BlockList list;
    int weight = 1;  // negative for an allow list
};

// Each non-empty list is one condition, which holds if any of its entries matches.
struct Conditions {
    struct Header {
        std::string name;              // if empty, `value` is for the whole line
        std::optional<Pattern> value;  // if unset, the header only has to exist
    };

    AddressSet senders, recipients;
    AddressSet all_recipients;  // must have every recipient of the message
    std::vector<Address> sender_groups, recipient_groups;
    NetworkSet clients;
    std::vector<std::string> managed_clients;  // names whose addresses config::with_entries() adds to `clients`
    NameSet logins;
    std::vector<std::string> listeners;
    std::vector<Header> headers;
    std::vector<Pattern> subjects, bodies, attachments;
    std::optional<std::uint64_t> larger_than;
    std::map<SenderCheck, std::vector<SenderResult>> results;
    std::string authserv_id;  // only Authentication-Results headers with this id count

    // These can be tested only while the client is connected.
    NameSet greetings, client_names;
    std::vector<Flaw> flaws;
    std::vector<WeightedList> lists;
    int score = 1;  // that the weights of the listings must reach

    bool needs_session() const {
        return !greetings.empty() || !client_names.empty() || !flaws.empty() || !lists.empty();
    }
    bool needs_envelope() const {
        return !senders.empty() || !sender_groups.empty() || !clients.empty() || !managed_clients.empty() ||
               !logins.empty() || !listeners.empty();
    }
    bool needs_content() const {
        return !headers.empty() || !subjects.empty() || !bodies.empty() || !attachments.empty() || larger_than ||
               !results.empty() || !all_recipients.empty();
    }
    bool names_recipients() const { return !recipients.empty() || !recipient_groups.empty(); }
};

BOOST_DEFINE_ENUM_CLASS(IfUnchangeable, leave, wrap, reject)

struct Actions {
    struct Header {
        std::string name, value;
    };

    std::optional<Status> reject;
    std::optional<std::string> hold;  // with the reason
    bool discard = false, accept = false;
    std::optional<net::ServiceAddress> policy_service;
    std::vector<Address> redirect, bcc;
    std::vector<Header> set_headers;
    std::vector<std::string> remove_headers;
    std::string tag_subject;
    std::optional<Priority> priority;
    std::string connector;
    std::vector<NoticeTemplate> notices;
    IfUnchangeable if_unchangeable = IfUnchangeable::leave;
    bool is_banner = false;  // only for recipients in the accepted domains
    std::vector<Address> journal;

    bool may_reject_unchangeable() const { return !notices.empty() && if_unchangeable == IfUnchangeable::reject; }
    bool is_check() const { return reject || hold || discard || policy_service; }  // which an earlier `accept` skips
    bool edits() const { return !set_headers.empty() || !remove_headers.empty() || !tag_subject.empty(); }
    std::vector<std::string> phrases() const;  // one for each action, such as "set the header X-Origin"
};

BOOST_DEFINE_ENUM_CLASS(RuleMode, enforce, audit, off)

inline constexpr std::string_view rewrite_prefix =
    "rewrite:";  // in the name of the rule that holds a rewrite's conditions

// The kinds of conditions that a rule has.
struct ConditionKinds {
    bool session = false, envelope = false, recipients = false, content = false, exceptions = false;
};

struct Rule {
    std::string name;
    RuleMode mode = RuleMode::enforce;
    std::optional<bool> trusted;
    std::optional<ConditionKinds> known_kinds;  // a cache: most of a rule's time goes to finding its lists empty
    Conditions when, unless;                    // all of the first must hold, and none of the second
    Actions actions;
    bool stop = false;  // later rules skip the recipients that this one has matched

    ConditionKinds kinds() const {
        if (known_kinds) return *known_kinds;
        return {.session = when.needs_session() || unless.needs_session(),
                .envelope = when.needs_envelope() || unless.needs_envelope(),
                .recipients = when.names_recipients() || unless.names_recipients(),
                .content = when.needs_content() || unless.needs_content(),
                .exceptions = unless.needs_envelope() || unless.needs_content()};
    }
    bool needs_session() const { return kinds().session; }
    bool needs_content() const { return kinds().content; }
    bool names_recipients() const { return kinds().recipients; }
    bool is_of_rewrite() const { return name.starts_with(rewrite_prefix); }
    std::string label() const { return "rule " + name; }
    std::string policy_outage() const { return "policy service of " + label(); }
};

}  // namespace waypost::categorizer
