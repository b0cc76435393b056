// `waypost user` and `oauth login`. These need no running server: the server rereads the files at each use.
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <iostream>

#include "cli/actions.hpp"
#include "cli/secret_files.hpp"
#include "config/config.hpp"
#include "config/entries.hpp"
#include "lib/auth/users_file.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

std::string read_line() {
    std::string line;
    std::getline(std::cin, line);
    if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
    if (line.ends_with('\r')) line.pop_back();
    return line;
}

std::string read_password() {
    termios shown{};
    if (::tcgetattr(STDIN_FILENO, &shown) != 0) return read_line();
    termios hidden = shown;
    hidden.c_lflag = (hidden.c_lflag & ~static_cast<tcflag_t>(ECHO)) | ECHONL;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
    fmt::print(stderr, "Password: ");
    auto password = read_line();
    fmt::print(stderr, "Once more: ");
    const bool same = read_line() == password;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &shown);
    if (!same) throw CommandError("the two passwords differ, so nothing was changed");
    return password;
}

// A login goes into users_file if there is one, unless it is a managed one or the command needs it to be.
std::optional<config::Config> config_for_file_of_users(Invocation& call, const std::string& login) {
    if (call.take("managed") || call.server || call.arguments.size() > 1) return std::nullopt;
    auto config = config::load_config(call.config_file, config::KeyLoading::skip);
    if (config.receive.auth.users_file.empty() || config.entries->find({storage::EntryKind::login, login}) != nullptr)
        return std::nullopt;
    ::umask(0077);
    return config;
}

}  // namespace

int add_user(Invocation& call) {
    const auto login = checked_login(JsonFields(call.arguments).text("name"));
    const auto with_file = config_for_file_of_users(call, login);
    const auto password = read_password();
    check_password(password);
    if (!with_file) {
        const Invocation lookup{call.command, call.config_file, true, {{"text", login}}, call.server};
        const bool exists = std::ranges::any_of(fetch_all(lookup, {"GET", "logins"}), [&](const json::value& each) {
            return JsonFields(each).text("name") == login && JsonFields(each).text("source") == "managed";
        });
        call.arguments["password"] = password;
        auto result = send_change(call, {"POST", exists ? "logins/set" : "logins"});
        result.insert({{"name", login}, {"replaced", exists}});
        return print_change(call, result);
    }
    const auto& config = *with_file;
    const Path& file = config.receive.auth.users_file;
    const bool is_new_file = !exists(file);
    make_folders(file.parent_path());
    const bool replaced = set_user(file, login, hash_password(password));
    if (const auto user = server::service_user(config::ServerHome::of(call.config_file));
        user && is_new_file && ::geteuid() == 0)
        if (::chown(file.c_str(), user->id, user->group) != 0) throw_file_error("change the owner of", file);
    if (exists(config.folder.database())) audit(call, config.folder, "name=" + login, "done");
    return print_result(call, {{"name", login}, {"replaced", replaced}},
                        fmt::runtime(replaced ? "Changed the password of {}.\n" : "Added {}.\n"), login);
}

int remove_user(Invocation& call) {
    const auto login = checked_login(JsonFields(call.arguments).text("name"));
    const auto with_file = config_for_file_of_users(call, login);
    if (!with_file) return change_entry(call);
    const auto& config = *with_file;
    if (!set_user(config.receive.auth.users_file, login, "")) throw CommandError("there is no user " + login);
    if (exists(config.folder.database())) audit(call, config.folder, "name=" + login, "done");
    return print_result(call, {{"name", login}}, "Removed {0}. Open sessions go on; `waypost block {1}` ends them.\n",
                        login, shell_word(login));
}

int list_users(Invocation& call) {
    json::array users;
    stream(call, {"GET", "logins"}, [&](const json::object& row) {
        users.push_back(text(row, "source") == "file" ? json::object{{"name", row.at("name")}} : row);
        if (!call.as_json) fmt::print("{}\n", text(row, "name"));
    });
    return call.as_json ? answer_in_json(users) : 0;
}

int make_oauth_certificate(Invocation& call) {
    const Path file =
        absolute(Path(call.take("key").value_or((call.config_file.parent_path() / "oauth.pem").string())));
    const auto span = parse_duration(call.take("valid").value_or("3650d"));
    if (!span || *span < 1h) throw UsageError("--valid must be a duration of at least an hour, such as 730d");
    if (file.extension() == ".cer") throw UsageError("--key cannot end in .cer, which is for the certificate alone");
    for (const auto& each : {file, Path(file).replace_extension(".cer")})
        if (exists(each)) throw CommandError(fmt::format("{} exists; name another file with --key", each.string()));
    const Time expires = wall_clock() + *span;
    const auto key = printable(file.string()),
               to_upload = printable(write_oauth_certificate(file, "OAuth", expires, call.config_file).string());
    return print_result(call, {{"key", key}, {"certificate", to_upload}, {"expires", rfc3339(expires)}},
                        "Wrote {0}, valid until {2}.\nIn the Entra admin center, open App registrations > your "
                        "application > Certificates & "
                        "secrets > Upload certificate,\nand choose {1}. Then put this under [connector.oauth], in "
                        "place of the secret:\n\n"
                        "certificate = {3}\n",
                        key, to_upload, rfc3339(expires).substr(0, 10), config::toml_value(json::string(key)));
}

int oauth_login(Invocation& call) {
    const auto name = *call.take("connector");
    ::umask(0077);
    const auto config = config::load_config(call.config_file, config::KeyLoading::skip);
    const auto* connector = config.queues.categorizer.table.connector(name);
    const auto* account = connector != nullptr ? config.delivery.account_of(*connector->transport) : nullptr;
    if (account == nullptr || !account->oauth())
        throw CommandError(fmt::format("there is no connector '{}' with [connector.oauth]", name));
    const auto& oauth = *account->oauth();
    if (oauth.grant != OauthGrant::refresh_token)
        throw CommandError(fmt::format("connector {} uses {}, for which nobody signs in", name, name_of(oauth.grant)));
    server::make_data_folder(config::ServerHome::of(call.config_file));

    const OauthConsent consent(oauth);
    fmt::print(stderr,
               "Open this address in a browser on any machine, and sign in as {}:\n\n{}\n\n"
               "The browser ends at {}, which does not load. Paste all of that page's address here: ",
               printable(oauth.user), consent.url(), printable(oauth.redirect_uri));
    consent.redeem(std::string(trim(read_line())));
    audit(call, config.folder, "connector=" + oauth.connector, "done");
    return print_result(
        call, {{"connector", oauth.connector}, {"user", oauth.user}},
        "Signed in. `waypost probe {0}` tries the login, and `waypost queue retry {0}` sends what waits.\n",
        oauth.connector);
}

}  // namespace waypost::cli
