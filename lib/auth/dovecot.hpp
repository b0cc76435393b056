// Checks a password through Dovecot's authentication protocol, version 1, as Postfix does.
#pragma once

#include "lib/net/service_connection.hpp"

namespace waypost {

struct DovecotSettings {
    net::ServiceAddress address;
    net::DnsSettings dns;
};

using DovecotAnswer = Result<std::optional<std::string>>;  // the user's name; nullopt for a wrong name or password

DovecotAnswer log_in_at_dovecot(const DovecotSettings& settings, const Ip& client, const std::string& login,
                                const std::string& password);  // blocks
Result<Done> probe_dovecot(const DovecotSettings& settings);

DovecotAnswer parse_dovecot_answer(std::string_view line, const std::string& login);

}  // namespace waypost
