#include "receive/drop_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "lib/base/json.hpp"
#include "lib/model/ids.hpp"

namespace waypost::receive {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t drop_format = 1;
constexpr auto format_key = "waypost_drop";

void set_mode(const Path& path, fs::perms wanted) {
    if (status(path).permissions() != wanted) permissions(path, wanted);
}

}  // namespace

std::string DroppedMail::envelope_line() const {
    json::object envelope{{format_key, drop_format},
                          {"recipients", json::array(recipients.begin(), recipients.end())},
                          {"recipients_in_headers", recipients_in_headers},
                          {"notify", notify},
                          {"full_name", full_name}};
    if (sender) envelope["sender"] = *sender;
    return serialize(envelope) + '\n';
}

Result<DroppedMail> DroppedMail::parse(std::string_view file) {
    const auto [line, content] = split_once(file, '\n');
    try {
        const auto envelope = json::parse(line.substr(0, 4_MB), {}, {.allow_invalid_utf8 = true}).as_object();
        if (envelope.at(format_key) != drop_format) return Error{"it is from a newer Waypost"};
        DroppedMail mail{.recipients = json::value_to<std::vector<std::string>>(envelope.at("recipients")),
                         .recipients_in_headers = envelope.at("recipients_in_headers").as_bool(),
                         .notify = std::string(envelope.at("notify").as_string()),
                         .full_name = std::string(envelope.at("full_name").as_string()),
                         .content = content};
        if (const auto* sender = envelope.if_contains("sender")) mail.sender = sender->as_string();
        return mail;
    } catch (const std::exception&) {
        return Error{"it was not written by `waypost sendmail`"};
    }
}

bool LocalUsers::permit(std::string_view user) const {
    return (only.empty() || std::ranges::count(only, user) > 0) && std::ranges::count(except, user) == 0;
}

std::optional<DropLimits> DropLimits::of(const storage::DataFolder& folder) {
    DropLimits terms;
    auto& limits = terms.limits;
    std::ifstream file(folder.drop_terms());
    file >> terms.hostname >> limits.message_size >> limits.header_size >> limits.recipients >> limits.hops;
    if (!file) return std::nullopt;
    for (std::string word; file >> word;)
        (word.starts_with('+') ? terms.users.only : terms.users.except).push_back(word.substr(1));
    return terms;
}

void DropLimits::publish(const storage::DataFolder& folder) const {
    auto text = fmt::format("{} {} {} {} {}\n", hostname, limits.message_size, limits.header_size, limits.recipients,
                            limits.hops);
    for (const auto& user : users.only) text += fmt::format("+{}\n", user);
    for (const auto& user : users.except) text += fmt::format("-{}\n", user);
    if (!exists(folder.drop_terms()) || read_file(folder.drop_terms()) != text)
        replace_file(folder.drop_terms(), text, 0644);
    set_mode(folder.drop_terms(), fs::perms(0644));
}

void open_drop_folder(const storage::DataFolder& folder) {
    const bool is_new = !exists(folder.drop());
    make_folders(folder.drop());
    if (is_new) chown_to_folder_owner(folder.root, folder.drop());
    set_mode(folder.drop(), fs::perms(03777));

    // In a data folder that was copied or unpacked, these may be readable by everyone.
    constexpr auto own_names = words("queue.db", "bodies", "tracking", "audit", "callouts.db", "clients.db", "oauth",
                                     "logs", "directories", "graph-drafts", "slots", "srs.db", "lock", "damaged-");
    constexpr auto shared = fs::perms::group_all | fs::perms::others_all;
    for (const auto& entry : fs::directory_iterator(folder.root)) {
        const auto found = entry.status();
        const auto is_own = [&](auto name) { return entry.path().filename().native().starts_with(name); };
        if (exists(found) && (found.permissions() & shared) != fs::perms::none &&
            std::ranges::any_of(own_names, is_own))
            permissions(entry.path(), shared, fs::perm_options::remove);
    }
    set_mode(folder.root, status(folder.root).permissions() | fs::perms::group_exec | fs::perms::others_exec);
}

void drop(const storage::DataFolder& folder, const DroppedMail& mail) {
    const Path name = folder.drop() / new_message_id(), draft = Path(name) += draft_extension;
    const File file(draft, O_WRONLY | O_CREAT | O_EXCL);
    try {
        if (::fchmod(file.descriptor(), 0640) != 0) throw_file_error("set the mode of", draft);
        file.write(mail.envelope_line());
        file.write(mail.content);
        file.sync();
        rename(draft, Path(name) += dropped_extension);
    } catch (const std::system_error&) {
        ::unlink(draft.c_str());
        throw;
    }
    sync_folder(folder.drop());
}

}  // namespace waypost::receive
