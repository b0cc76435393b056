// The folder where `sendmail` leaves mail for the server, which need not be running.
//
// Anyone may write there. The folder is sticky, so users cannot remove each other's files, and setgid, so only a file's
// owner and the server can read it. The file's owner is recorded as the user who sent the mail.
#pragma once

#include "lib/base/result.hpp"
#include "lib/smtp/limits.hpp"
#include "storage/data_folder.hpp"

namespace waypost::receive {

inline constexpr std::string_view dropped_extension = ".mail", draft_extension = ".draft";

// Stored as one line of JSON, followed by the unchanged content.
struct DroppedMail {
    std::optional<std::string> sender;    // as after MAIL FROM:; defaults to the file's owner
    std::vector<std::string> recipients;  // as after RCPT TO:
    bool recipients_in_headers = false;   // also send to the addresses in the headers
    std::string notify;                   // for all recipients, as in NOTIFY=
    std::string full_name;                // used if the From header is missing
    std::string_view content;

    std::string envelope_line() const;
    static Result<DroppedMail> parse(std::string_view file);
};

// The Unix users who may use `sendmail`.
struct LocalUsers {
    std::vector<std::string> only, except;  // all, if `only` is empty

    bool permit(std::string_view user) const;
};

// Published for users who cannot read the configuration, so that `sendmail` refuses what the server would refuse.
struct DropLimits {
    std::string hostname;
    smtp::Limits limits;  // only the per-message limits
    LocalUsers users;

    static std::optional<DropLimits> of(const storage::DataFolder& folder);
    void publish(const storage::DataFolder& folder) const;
};

// Gives all users access to the drop folder, but to nothing else in the data folder. Both throw std::system_error.
void open_drop_folder(const storage::DataFolder& folder);
void drop(const storage::DataFolder& folder, const DroppedMail& mail);  // returns once the file is synced

}  // namespace waypost::receive
