// Composes a delivery status notification (RFC 3464; RFC 6533 for addresses that are not ASCII).
#pragma once

#include "lib/base/time.hpp"
#include "lib/mail/address.hpp"
#include "lib/mail/dsn_request.hpp"
#include "lib/mail/status.hpp"

namespace waypost {

BOOST_DEFINE_ENUM_CLASS(DsnAction, failed, delayed, delivered, relayed, expanded)

struct DsnRecipient {
    Address address;
    std::string original;  // ORCPT as it was given
    DsnAction action = DsnAction::failed;
    Status status;
    std::string remote_host;       // set if the status is that host's reply
    bool has_fixed_route = false;  // the next hop was not looked up by MX, so a mistyped domain did not hold it up
};

struct Dsn {
    std::string id;  // of the DSN itself
    std::string hostname;
    Address to;
    Time now;
    std::vector<DsnRecipient> recipients;  // all with the same action

    // About the original message.
    std::string original_id, subject, message_id, envelope_id;
    Time arrived, expires;
    DsnReturn wanted = DsnReturn::unspecified;
    std::string text;    // the whole message, or at least its headers
    bool whole = false;  // whether `text` is the whole message
};

std::string subject_of(const Dsn& dsn);
std::string message_id_of(const Dsn& dsn);
std::string compose(const Dsn& dsn);

}  // namespace waypost
