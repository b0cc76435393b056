#include "migration/smart_hosts.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/text.hpp"

namespace waypost::migration {
namespace {

const char* preset_for(const std::string& host) {
    if (host == "smtp.office365.com") return "microsoft365";
    if (host == "smtp.gmail.com") return "google";
    if (host == "smtp-relay.gmail.com") return "google-relay";
    return RE2::FullMatch(host, R"(email-smtp\.[\w-]+\.amazonaws\.com)") ? "ses" : nullptr;
}

}  // namespace

void add_login(Draft& draft, Block& connector, const OldLogin& login, const Origin& origin) {
    const auto first = HostPort::parse(connector.find("smart_hosts")->value.at(0).as_string(), 25);
    const auto host = lower(first ? first->host : "");
    const auto* tls = connector.find("tls");
    const bool may_have_tls =
        login.had_tls || (first && first->port == 587) ||
        (connector.find("port") != nullptr && connector.find("port")->value.to_number<int>() == 587);
    const char* preset = preset_for(host);
    if (preset != nullptr) connector.set("preset", preset, "the provider's limits and replies");
    if (tls == nullptr || (tls->value != "verify" && tls->value != "implicit")) {
        if (preset != nullptr || (may_have_tls && !Ip::parse(host) && host.find('.') != std::string::npos)) {
            connector.set("tls", "verify",
                          "stricter than before, since a password is sent; try it with `waypost probe`");
            draft.report.converted(origin, fmt::format("the certificate of {} is now verified before the login", host));
        } else {
            if (tls == nullptr) connector.set("tls", "opportunistic");
            connector.set("insecure_login", true, "as before, the password goes out without verified TLS");
        }
    }
    const auto file =
        draft.add_file(Draft::name_of(connector) + ".password",
                       {login.password.value_or("replace this line with the password") + '\n', true, !login.password});
    connector.set("user", login.user.c_str()).set("password_file", file.c_str());
    if (login.password) return draft.report.converted(origin, "a connector's user, with the password in " + file);
    // A wrong password could lock the account.
    connector.set("enabled", false, "its mail waits until the password is in the file, and this line is gone");
    draft.report.needs_file(
        origin, fmt::format("the password is not in the export; write it into {}, and enable the connector {}", file,
                            Draft::name_of(connector)));
}

}  // namespace waypost::migration
