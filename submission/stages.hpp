// Which stages of the pipeline run for which mail. They run in the order of `Stage`.
//
// DSNs and mail that is taken over bypass the pipeline: the engine commits them together with their cause.
#pragma once

#include <array>
#include <string_view>

namespace waypost::submission {

enum class Stage {
    repair,          // completes the headers and encodes overlong lines, so that every check sees what will be sent
    authorize_from,  // the From header against the sender's limits
    check_envelope,  // sender, size, recipients and rates; an SMTP session has checked those at MAIL and RCPT
    authenticate,    // SPF, DKIM and DMARC where the listener asks for them; removes forged Authentication-Results
    milters,
    rules,  // refuses what they reject for all recipients; after the milters, whose headers a rule may test
    flood_limit,
    shadow_copy,
    require_copy,  // refuses a message without a shadow copy, if so configured
    record,        // counts the message for back pressure and in the list of clients
};

enum class MailSource { stranger, trusted_host, login, peer, file, api, replay, alert, replication };

// Every message has its body finished first, and is committed before `record`.
constexpr bool runs(Stage stage, MailSource source) {
    // clang-format off
    constexpr std::array<std::string_view, 9> table{
        // repair From  envel. auth.  milters rules flood copy  require record
        "  .      .     .      x      x       x     x     x     x       x",  // stranger
        "  x      x     .      .      x       x     x     x     x       x",  // trusted_host: may be a filter returning mail
        "  x      x     .      x      x       x     x     x     x       x",  // login
        "  .      .     .      .      .       .     .     x     x       x",  // peer: the first server has checked it
        "  x      x     x      .      x       .     x     x     .       x",  // file: waiting would make it no safer
        "  x      x     x      .      x       .     x     x     x       x",  // api
        "  .      .     .      .      .       .     .     x     .       x",  // replay: was checked before it was exported
        "  x      .     .      .      .       .     .     x     .       .",  // alert: may report a failing stage
        "  .      .     .      .      .       .     .     .     .       .",  // replication: signed, and resent if lost
    };
    // clang-format on
    auto column = static_cast<int>(stage);
    for (const char mark : table.at(static_cast<std::size_t>(source)))
        if (mark != ' ' && column-- == 0) return mark == 'x';
    return false;
}

}  // namespace waypost::submission
