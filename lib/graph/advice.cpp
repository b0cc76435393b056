#include "lib/graph/advice.hpp"

#include <re2/re2.h>

#include <array>

namespace waypost::graph {

std::string_view advice_on(std::string_view error) {
    struct Known {
        Known(const std::string& codes, std::string_view text) : pattern('(' + codes + ")\\b"), advice(text) {}
        RE2 pattern;
        std::string_view advice;
    };
    static const std::array known{
        Known{"AADSTS(90002|900023)",
              "Entra ID knows no such tenant. Set `tenant` to the Directory (tenant) ID of the app registration."},
        Known{"AADSTS700016",
              "The tenant has no such application. Set `client_id` to its Application (client) ID, not its Object ID."},
        Known{"AADSTS7000215", "The client secret is wrong. Store its Value, not its Secret ID."},
        Known{"AADSTS7000222",
              "The client secret has expired. `waypost oauth certificate` makes a certificate to use instead."},
        Known{"AADSTS700027",
              "The application does not have this certificate, or it has expired. Upload it under Certificates & "
              "secrets."},
        Known{"AADSTS700024", "This machine's clock is wrong; set it."},
        Known{"AADSTS7000218", "The application needs a `certificate` or a `client_secret_file`."},
        Known{"AADSTS7000112", "The application is disabled. Enable it under Enterprise applications."},
        Known{"AADSTS(7000229|65001)", "An administrator must consent to the application, under API permissions."},
        Known{"AADSTS53003", "A Conditional Access policy blocks the application. Its sign-in log names the policy."},
        Known{"AADSTS(700082|50173|50076)", "The sign-in has ended. Run `waypost oauth login` again."},
        Known{"AADSTS(500011|70011|1002012)",
              "The `scope` is wrong for this tenant's cloud. Leave it out, or end it in /.default."},
        Known{"Authorization_RequestDenied",
              "The application needs the permissions User.Read.All, GroupMember.Read.All and OrgContact.Read.All, with "
              "an administrator's consent."},
        Known{"needs a draft.*ErrorAccessDenied",
              "Give the application Mail.ReadWrite for the mailbox. Mail over 3 MB needs it, and so does emptying Sent "
              "Items."},
        Known{"ErrorAccessDenied",
              "Give the application Mail.Send for the mailbox; `Test-ServicePrincipalAuthorization` shows whether it "
              "is in scope. A change can take two hours."},
        Known{"ErrorInvalidUser|MailboxNotEnabledForRESTAPI",
              "The connector's `user` must be the sign-in name of a mailbox in Exchange Online. A shared mailbox will "
              "do."},
        Known{"Graph answered 50[0-9]", "The fault is Microsoft's. Wait, and see Service health in its admin center."},
        Known{"ErrorSendAsDenied", "The connector's `user` must be the mailbox's primary address."},
        Known{"ErrorQuotaExceeded", "The mailbox is full. Empty its Sent Items and Inbox, and check `keep_sent`."},
        Known{"ErrorExceededMessageLimit|ErrorSubmissionQuotaExceeded",
              "The mailbox has reached its daily limit. Wait, and lower the connector's `recipient_rate`."},
        Known{"ErrorMessageSubmissionBlocked|ErrorAccountSuspend",
              "Microsoft has blocked the mailbox, and that will not pass by itself. Stop the mail that led to it, and "
              "lift the block under Restricted entities in Microsoft Defender."},
    };
    for (const auto& [pattern, advice] : known)
        if (RE2::PartialMatch({error.data(), error.size()}, pattern)) return advice;
    return {};
}

}  // namespace waypost::graph
