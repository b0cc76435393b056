#include "admin/reply_advice.hpp"

#include "lib/graph/advice.hpp"
#include "lib/mail/reply_kind.hpp"

namespace waypost::admin {

std::string advice_on(const ApiCall& call, std::string_view queue, std::string_view error, std::string_view otherwise) {
    using enum ReplyKind;
    const auto name = split_once(queue, '/').first;
    const auto* connector = call.settings().categorizer.table.connector(name);
    const bool by_mx = connector != nullptr && connector->transport->type == DeliveryType::dns;
    const auto in_set_up = [](std::string_view remedy) {
        return fmt::format("This is a fault of the set-up, and will not pass by itself. {}", remedy);
    };
    if (const auto known = graph::advice_on(error); !known.empty()) return std::string(known);
    switch (kind_of_error(error)) {
    case sender_denied:
        return fmt::format("This is about the sender, and not the recipient. {}, or replace it by a [[rewrite]].",
                           by_mx ? "Give the device an address that exists"
                                 : "Let the connector's account send as that address (Send As, in Microsoft 365)");
    case sender_unproven:
        return "The host cannot confirm that this server may send for the sender's domain. `waypost doctor DOMAIN` "
               "shows "
               "the DNS records that are missing.";
    case account_blocked:
        return "The provider has blocked the account, and that will not pass by itself. Stop the mail that led to it, "
               "and "
               "have the account's administrator lift the block.";
    case server_blocked:
        return "This server's IP address is on a block list, and that will not pass by itself. Stop the mail that led "
               "to "
               "it, and ask for removal as the reply says.";
    case account_limit:
        return fmt::format(
            "The account has reached a limit of its provider. Wait for that to pass, or make room in its "
            "mailbox if that is full. `message_rate` and `recipient_rate` of connector {} keep mail below a limit.",
            name);
    case server_unknown:
        return in_set_up(
            by_mx ? "The domain's MX host does not take its mail; tell its postmaster."
                  : fmt::format(
                        "Give connector {} a `user`, or have its host trust this server's address or certificate.",
                        name));
    case login_disabled:
        return in_set_up(
            fmt::format("Allow SMTP AUTH for the account, or give connector {} a [connector.oauth].", name));
    case no_account_mailbox:
        return in_set_up(fmt::format(
            "The `user` of connector {} needs a mailbox that its login or OAuth application may open.", name));
    case wrong_host:
        return in_set_up(
            by_mx ? "The domain's MX record names the wrong host of Microsoft 365; tell its postmaster."
                  : fmt::format("`smart_hosts` of connector {} must be the host that Microsoft 365 gives as your "
                                "domain's MX; correct it and run `waypost config reload`.",
                                name));
    case other: break;
    }
    return std::string(otherwise);
}

}  // namespace waypost::admin
