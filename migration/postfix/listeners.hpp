// Turns the smtpd services of master.cf into listeners, with their certificate, logins, milters and rules.
#pragma once

#include "migration/postfix/recipients.hpp"

namespace waypost::migration::postfix {

void convert_listeners(const Parameters& main, const OwnDomains& domains, Routes& routes);

// These add a section that all listeners share, from the first service that needs it.
void add_certificate(const Parameters& smtpd);
void add_logins(const Parameters& smtpd);
void add_sender_owners(const Parameters& smtpd);

}  // namespace waypost::migration::postfix
