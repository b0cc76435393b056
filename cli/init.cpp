// `waypost init`: fills in a recipe, checks it and writes it.
#include <fmt/args.h>
#include <unistd.h>

#include "cli/actions.hpp"
#include "cli/microsoft365.hpp"
#include "cli/new_config.hpp"
#include "cli/pair.hpp"
#include "cli/recipes.hpp"
#include "cli/secret_files.hpp"
#include "config/config.hpp"
#include "config/entries.hpp"
#include "config/lists.hpp"
#include "server/privileges.hpp"

namespace waypost::cli {
namespace {

const Recipe& recipe_for(const std::string& kind) {
    const auto found = std::ranges::find(recipes(), lower(kind), &Recipe::kind);
    if (found != recipes().end()) return *found;
    if (lower(kind) == "pair") throw UsageError("a pair can be of any kind; name that, and add --pair and --witness");
    std::vector<std::string_view> kinds{Microsoft365Setup::kind};
    std::ranges::transform(recipes(), std::back_inserter(kinds), &Recipe::kind);
    throw UsageError(fmt::format("the kind must be one of {}", fmt::join(kinds, ", ")));
}

bool is_mx(const Recipe& recipe) {
    return recipe.kind == "internet-mx";
}

// Keeps existing files: a DKIM key's record may be published, and an SRS secret's addresses may be in use.
void make_secrets(const config::Config& config) {
    for (const auto& file : config.secret_files) {
        if (exists(file)) continue;
        write_secret_file(
            file, file.extension() == ".pem" ? DkimKey::generate(DkimKeyType::rsa).pem() : random_hex(20) + '\n',
            config.file);
    }
}

std::string fill_in(const Recipe& recipe, Invocation& call) {
    const bool as_root = ::geteuid() == 0;
    const auto networks = call.take("networks");
    json::array trusted{"127.0.0.0/8"};
    const auto listed = networks.value_or("");
    for (const auto network : split(listed, ',')) trusted.emplace_back(trim(network));
    const auto listen = fmt::format("{}:{}",
                                    listed.find(':') != std::string::npos                   ? "[::]"
                                    : networks || recipe.kind == "gateway" || is_mx(recipe) ? "0.0.0.0"
                                                                                            : "127.0.0.1",
                                    as_root ? 25 : 2525);

    fmt::dynamic_format_arg_store<fmt::format_context> values;
    const auto set = [&](const char* name, const json::value& value) {
        values.push_back(fmt::arg(name, config::toml_value(value)));
    };
    set("networks", trusted);
    values.push_back(fmt::arg("of_listener", recipe.listener_text));
    set("hostname", json::string(call.take("hostname").value_or(machine_name())));
    set("listen", json::string(call.take("listen").value_or(listen)));
    set("data_dir", json::string(call.take("data_dir").value_or(standard_data_dir())));
    const bool has_user = !standard_user().empty();
    values.push_back(fmt::arg(
        "run_as", has_user ? "run_as = \"waypost\""
                           : "# run_as = \"waypost\"                 # whom the server becomes when root starts it"));

    values.push_back(fmt::arg("unless_aliases", as_root && exists(Path(config::system_aliases)) ? "" : "# "));

    const bool logs_in = call.arguments.contains("user");
    set("tls", text(call.arguments, "host").ends_with(":465") ? "implicit" : logs_in ? "verify" : "opportunistic");
    values.push_back(fmt::arg("unless_user", logs_in ? "" : "# "));

    const auto uses = [&](std::string_view name) {
        return recipe.text.find(fmt::format("{{{}}}", name)) != std::string_view::npos;
    };
    std::vector<std::string> missing;
    for (const char* name : {"host", "user", "domain", "tenant", "client_id"}) {
        const auto value = call.take(name);
        const auto flag = std::ranges::find(call.command.options, name, &Option::key)->flag;
        const bool needed = uses(name) || (flag == "--domain" && uses("postmaster"));
        if (value && !needed) throw UsageError(fmt::format("{} has no use with {}", flag, recipe.kind));
        if (!value && needed && !(flag == "--user" && uses("unless_user"))) missing.emplace_back(flag);
        set(name, json::string(value.value_or("")));
        if (flag == "--domain") set("postmaster", json::string("postmaster@" + value.value_or("")));
    }
    if (!missing.empty()) throw UsageError(fmt::format("{} needs {}", recipe.kind, fmt::join(missing, ", ")));
    return fmt::format("# {}", recipe.purpose) + fmt::vformat(std::string(common_text).append(recipe.text), values);
}

bool needs_secret(const Recipe& recipe, const Invocation& call) {
    return !recipe.next_step.empty() &&
           (recipe.text.find("{unless_user}") == std::string_view::npos || call.arguments.contains("user"));
}

int init_pair(const Recipe& recipe, const std::optional<Microsoft365Setup>& microsoft, Invocation& call) {
    const PairSetup pair(call);
    call.arguments["hostname"] = pair.first_name();
    // The files are for other machines, so use the package's defaults.
    call.arguments.emplace("data_dir", config::default_data_dir);
    call.arguments.emplace("listen",
                           text(call.arguments, "networks").find(':') == std::string::npos ? "0.0.0.0:25" : "[::]:25");
    const bool lacks_secret = needs_secret(recipe, call);
    const auto alone = fill_in(recipe, call);
    config::parse_config(alone, "common.toml", config::KeyLoading::skip);
    const auto folders = pair.write(alone);
    if (is_mx(recipe)) {
        const auto first = config::load_config(folders.front() / "waypost.toml", config::KeyLoading::skip);
        make_secrets(first);
        for (const auto& file : first.secret_files)
            copy_file(file, folders.back() / file.filename(), std::filesystem::copy_options::skip_existing);
    }
    if (microsoft) {
        microsoft->make_files(folders.front() / "waypost.toml", pair.first_name());
        if (const auto key = folders.front() / "oauth.pem"; exists(key))
            copy_file(key, folders.back() / key.filename(), std::filesystem::copy_options::skip_existing);
    }
    pair.report(call);
    if (microsoft && !call.as_json) fmt::print("{}", microsoft->steps(folders.front()));
    if (lacks_secret && !call.as_json) fmt::print("First: {}, in the folder waypost of both.\n", recipe.next_step);
    return 0;
}

}  // namespace

int init(Invocation& call) {
    const auto kind = lower(*call.take("kind"));
    const bool is_pair =
        call.arguments.contains("pair") || call.arguments.contains("witness") || call.arguments.contains("dir");
    const Path file = absolute(call.config_file);
    if (kind != Microsoft365Setup::kind) recipe_for(kind);
    if (!is_pair) refuse_to_replace(file, call);
    std::optional<Microsoft365Setup> microsoft;
    if (kind == Microsoft365Setup::kind) microsoft.emplace(call);
    for (const auto option : Microsoft365Setup::own_options)
        if (!microsoft && call.arguments.contains(option))
            throw UsageError(fmt::format("{} is for the kind microsoft365",
                                         std::ranges::find(call.command.options, option, &Option::key)->flag));
    const Recipe recipe = microsoft ? microsoft->recipe() : recipe_for(kind);
    if (is_pair) return init_pair(recipe, microsoft, call);
    const bool lacks_secret = needs_secret(recipe, call);
    const auto text = fill_in(recipe, call);
    const auto config = config::parse_config(text, file, config::KeyLoading::skip);
    write_new_config(file, text);
    if (is_mx(recipe)) make_secrets(config);

    if (microsoft) microsoft->make_files(file, config.hostname);

    const auto steps = microsoft ? microsoft->steps(file.parent_path()) : "";
    if (call.as_json)
        return answer_in_json({{"file", printable(file.string())}, {"kind", recipe.kind}, {"steps", steps}});
    for (const auto& warning : config.warnings) fmt::print(stderr, "waypost: warning: {}\n", printable(warning));
    fmt::print("Wrote {}.\n", printable(file.string()));
    if (config.hostname.find('.') == std::string::npos)
        fmt::print(stderr,
                   "waypost: warning: many hosts refuse the name {}, which has no domain; --hostname sets another\n",
                   config.hostname);
    if (is_mx(recipe))
        fmt::print(
            "A DKIM key and an SRS secret are beside it. Senders expect STARTTLS, so add a certificate under [tls].\n");
    fmt::print("{}", steps);
    if (lacks_secret) fmt::print("{}, in that folder, for the server's user alone to read.\n", recipe.next_step);
    fmt::print("Then run `waypost doctor`, and start or restart the server.\n");
    return 0;
}

}  // namespace waypost::cli
