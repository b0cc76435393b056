// Converts what Postfix's cleanup service does to a message: content checks, copies and address rewriting.
#pragma once

#include "migration/postfix/recipients.hpp"
#include "migration/postfix/restrictions.hpp"

namespace waypost::migration::postfix {

// `receiver` is the smtpd or pickup service that hands the message over.
std::vector<ListenerRule> content_rules(const Parameters& receiver, const OwnDomains& domains);

void convert_canonical_maps(const Parameters& main);  // first, since Postfix applies them before virtual aliases
void convert_other_rewriting(const Parameters& main, const std::vector<std::string>& connectors);

}  // namespace waypost::migration::postfix
