// `waypost token`. These need no running server: the server looks at the file of entries at each request.
#include <sys/stat.h>

#include "admin/tokens.hpp"
#include "cli/actions.hpp"
#include "config/values.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

std::string name_in(Invocation& call) {
    const auto kind = config::values::name();
    const auto name = kind.parse(*call.take("name"));
    if (!name) throw UsageError("a token's name must be " + kind.expected);
    return lower(*name);
}

json::object row_of(const admin::Token& token) {
    return {{"name", token.name},
            {"role", name_of(token.role)},
            {"created", rfc3339(token.created)},
            {"expires", storage::to_json(token.expires)}};
}

}  // namespace

int create_token(Invocation& call) {
    const auto role = named<admin::Role>(lower(*call.take("role")));
    if (!role) throw UsageError("--role must be viewer, helpdesk, operator or sender");
    admin::Token token{name_in(call), *role, wall_clock()};
    if (const auto given = call.take("expires")) {
        const auto life = parse_duration(*given);
        if (!life || *life == 0ms) throw UsageError("--expires must be a duration, such as 90d");
        token.expires = token.created + *life;
    }
    const auto home = config::ServerHome::of(call.config_file);
    ::umask(0077);
    server::make_data_folder(home);
    const auto secret = admin::create_token(storage::EntryFile(home.folder), token, own_login());
    if (!secret)
        throw CommandError(fmt::format("there is a token {0}; `waypost token remove {0}` ends it", token.name));
    audit(call, home.folder, fmt::format("name={} role={}", token.name, name_of(token.role)), "done");
    auto row = row_of(token);
    row["token"] = *secret;
    if (call.as_json) return answer_in_json(row);
    fmt::print("{}\n", *secret);
    fmt::print(stderr, "Keep it now: only its hash is stored.\n");
    return 0;
}

int remove_token(Invocation& call) {
    const auto name = name_in(call);
    const auto folder = config::data_folder_of(call.config_file);
    if (!exists(folder.root) || !admin::remove_token(storage::EntryFile(folder), name, own_login()))
        throw CommandError("there is no token " + name);
    audit(call, folder, "name=" + name, "done");
    return print_result(call, {{"name", name}}, "Removed {}.\n", name);
}

int list_tokens(Invocation& call) {
    json::array all;
    TextTable table({{"NAME"}, {"ROLE"}, {"CREATED"}, {"EXPIRES"}});
    for (const auto& token : admin::tokens_in(*storage::EntryFile(config::data_folder_of(call.config_file)).read())) {
        const auto row = row_of(token);
        table.add({token.name, text(row, "role"), relative(row, "created"), relative(row, "expires")});
        all.push_back(row);
    }
    if (call.as_json) return answer_in_json(all);
    table.print("There are no tokens.");
    return 0;
}

}  // namespace waypost::cli
