#include "lib/auth/dovecot.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "lib/auth/users_file.hpp"
#include "lib/base/text.hpp"

namespace waypost {
namespace {

constexpr Duration dovecot_timeout = 30s;

Result<net::ServiceConnection> greet_dovecot(const DovecotSettings& settings) {
    auto connection = net::ServiceConnection::open(settings.address, settings.dns, dovecot_timeout);
    if (!connection) return connection;
    const auto written = connection->write(fmt::format("VERSION\t1\t2\nCPID\t{}\n", ::getpid()));
    const auto version = written ? connection->read_until("\n", 1_KB) : written.error();
    const auto second = version ? connection->read_until("\n", 1_KB) : version;
    if (second && !version->starts_with("VERSION\t1\t")) return Error{"it does not answer as Dovecot"};
    if (second && second->starts_with("SPID"))
        return Error{"it is Dovecot's master or userdb socket, and not one for clients"};
    const auto rest = second ? connection->read_until("DONE\n", 16_KB) : second;
    if (!rest) return rest.error();
    if ((*second + *rest).find("MECH\tPLAIN") == std::string::npos) return Error{"its auth_mechanisms lack plain"};
    return connection;
}

}  // namespace

DovecotAnswer parse_dovecot_answer(std::string_view line, const std::string& login) {
    const auto fields = split(trim(line), '\t');
    const auto has = [&](std::string_view field) { return std::ranges::count(fields, field) > 0; };
    if (fields.size() < 2 || fields[1] != "1") return Error{"its answer is not about the request"};
    if (fields[0] == "FAIL" && !has("temp") && !has("code=temp_fail")) return std::optional<std::string>();
    if (fields[0] != "OK") return Error{"it cannot check passwords just now"};
    if (has("nologin")) return std::optional<std::string>();
    const auto user = std::ranges::find_if(fields, [](std::string_view field) { return field.starts_with("user="); });
    const auto name = user != fields.end() ? canonical_login(user->substr(5)) : "";
    return std::optional(name.empty() ? login : name);
}

// The caller limits failures itself, so Dovecot need not slow down an address.
DovecotAnswer log_in_at_dovecot(const DovecotSettings& settings, const Ip& client, const std::string& login,
                                const std::string& password) {
    if (password.find('\0') != std::string::npos) return std::optional<std::string>();
    auto connection = greet_dovecot(settings);
    const auto written = connection
                             ? connection->write(fmt::format(
                                   "AUTH\t1\tPLAIN\tservice=smtp\tsecured\tnologin\tno-penalty\trip={}\tresp={}\n",
                                   client.text(), base64('\0' + login + '\0' + password)))
                             : connection.error();
    const auto line = written ? connection->read_until("\n", 16_KB) : written.error();
    auto answer = line ? parse_dovecot_answer(*line, login) : line.error();
    return answer ? answer : Error{"Dovecot: " + answer.error().text};
}

Result<Done> probe_dovecot(const DovecotSettings& settings) {
    const auto connection = greet_dovecot(settings);
    return connection ? Result<Done>(Done{}) : connection.error();
}

}  // namespace waypost
