// A message, its recipients, and the outcome of a delivery attempt for each recipient.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lib/base/time.hpp"
#include "lib/mail/address.hpp"
#include "lib/mail/dsn_request.hpp"
#include "lib/mail/status.hpp"

namespace waypost {

BOOST_DEFINE_ENUM_CLASS(Source, smtp, dsn, sendmail, pickup, replay, replication, api, alert, journal)

BOOST_DEFINE_ENUM_CLASS(Priority, low, normal, high)

// What SPF, DKIM and DMARC have shown about the envelope sender of an untrusted client.
BOOST_DEFINE_ENUM_CLASS(SenderProof, none, proven, forged)

// A message's bytes as received: CRLF lines, no dot stuffing. Stored once, whatever the number of next hops.
struct Body {
    std::int64_t key = 0;
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;
    bool in_file = false;
    // All of a small body, or the start of one in a file, which is enough for a DSN. Null until it is loaded.
    std::shared_ptr<const std::string> text;
};

struct Message {
    std::string id;
    Address sender;
    Time received;
    Priority priority = Priority::normal;

    Source source = Source::smtp;
    std::string listener, client_ip, user;
    bool trusted = false;

    bool eight_bit = false, utf8 = false;  // BODY=8BITMIME, SMTPUTF8
    DsnReturn dsn_return = DsnReturn::unspecified;
    std::string envelope_id;  // ENVID, as xtext

    std::string subject, message_id;  // for searches and display
    std::string added_headers;        // prepended to the body
    std::uint64_t replaced = 0;       // how many bytes at the start of the body `added_headers` replaces
    Body body;
    std::string transit;  // metadata from another server of the organisation; see routing/transit_metadata.hpp
    SenderProof sender_proof = SenderProof::none;
    std::string_view tls;  // the version with which it came, as static text; not stored

    std::uint64_t size() const { return added_headers.size() + body.size - replaced; }
    std::string start() const;    // the outgoing message, up to the end of `body.text`
    std::string arrival() const;  // its size and source, for tracking

    static constexpr std::size_t max_label_header_size = 4000;  // label() ignores the rest of a subject
    void label(std::string_view subject_header, std::string_view message_id_header);

    bool is_system_mail() const { return source == Source::dsn || source == Source::replication; }

    // Identifies the submitter, for fair queuing and back pressure.
    std::string origin() const {
        if (!user.empty()) return user;
        return client_ip.empty() ? std::string(name_of(source)) : client_ip;
    }
};

// The part of a failed transaction that a probe repeats.
struct Envelope {
    Address sender, recipient;
};

// How an attempt ended for one recipient.
struct Outcome {
    Status status;
    std::string host;  // name and port of the host that replied; empty if Waypost generated the status

    std::string text() const { return host.empty() ? status.text : host + " said: " + status.line(); }
    bool operator==(const Outcome&) const = default;
};

struct RecipientVerdict {
    Outcome outcome;
    bool hop_offers_dsn = false;  // the next hop offers DSN, so it is now responsible for reporting success
    bool at_rcpt = false;         // the outcome is the reply to this recipient's own RCPT
    bool waits = false;           // defer even after a 5xx, because the reply concerns the account or a quota

    bool bounces() const { return outcome.status.permanent() && !waits; }
};

inline constexpr std::string_view to_home_domain = "@", to_connector = "*", to_folder = "#";

struct Recipient {
    Address address;
    std::string original;  // ORCPT, as type;xtext
    Notify notify;
    std::string mailbox;    // the configured mailbox that it was resolved to, which a resubmit must not expand again
    Outcome last;           // of the last attempt; code 0 before the first
    std::string directory;  // the directory in which it was looked up, so that the lookup is not repeated
    bool diverted = false;  // it replaces recipients that the sandbox blocked

    // The destination that another server of the organisation chose: a store's name, `to_home_domain` or
    // `to_connector`. It is `to_folder` once the address is known to be a public folder's or the folder store's.
    std::string bound_for;

    Address given;  // the sender's original address, if an alias, forward, group, rewrite or rule has replaced it

    // The subaddress that the sender wrote, including its +, if the mailbox was found without it.
    std::string tag;

    // Words that record what was found earlier and cannot be tested again, such as a rule's conditions on the session.
    std::string marks;
    bool has_mark(std::string_view mark) const;
    void add_mark(std::string_view mark);

    std::string report;  // of a failed or removed recipient: the id of the NDR about it

    Address tagged_address() const;  // with `tag` appended, so that a store can file by it (RFC 5233)
    void readdress(Address to);      // keeps the old address in `given` and ORCPT
};

}  // namespace waypost
