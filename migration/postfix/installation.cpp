#include "migration/postfix/installation.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/mail/address.hpp"
#include "migration/input.hpp"
#include "migration/postfix/defaults.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

// For a folder that has only main.cf.
constexpr std::string_view stock_master_cf = R"(
smtp inet n - n - - smtpd
)";

void add_setting(Settings& settings, std::string_view text, Origin origin, Report& report) {
    const auto [name, value] = split_once(text, '=');
    origin.name = trim(name);
    if (text.find('=') == std::string_view::npos || !RE2::FullMatch(origin.name, R"([\w.-]+)")) {
        origin.name = printable(text.substr(0, text.find_first_of(" \t=")), 60);
        return report.unsupported(origin, "is not of the form name = value, so it was left out");
    }
    if (const auto earlier = settings.find(origin.name); earlier != settings.end() && earlier->second.origin != origin)
        report.not_needed(earlier->second.origin, fmt::format("is set again in line {}", origin.line));
    settings[origin.name] = {origin, std::string(trim(value))};
}

bool is_file(const Path& path) {
    std::error_code unknown;
    return is_regular_file(path, unknown);
}

}  // namespace

Settings parse_main_cf(std::string_view text, Report& report) {
    Settings settings;
    for (const auto& line : logical_lines(text)) add_setting(settings, line.text, {"main.cf", line.numbers[0]}, report);
    return settings;
}

std::vector<Service> parse_master_cf(std::string_view text, Report& report) {
    std::vector<Service> services;
    for (const auto& line : logical_lines(text)) {
        const auto fields = words_of(line.text, " \t");
        const Origin origin{"master.cf", line.numbers[0], std::string(fields.at(0))};
        if (fields.size() < 8) {
            report.unsupported(origin, "has fewer than eight fields, so it was left out");
            continue;
        }
        Service service{origin,           origin.name,           std::string(fields[1]), std::string(fields[7]),
                        fields[4] == "y", std::string(fields[6])};
        for (std::size_t i = 8; i < fields.size(); ++i) {
            if (!fields[i].starts_with("-o") || !service.arguments.empty()) {
                if (fields[i] != "-v" || !service.arguments.empty())
                    service.arguments.emplace_back(without_braces(fields[i]));
                continue;
            }
            const auto option = fields[i] == "-o" && i + 1 < fields.size() ? fields[++i] : fields[i].substr(2);
            const auto number = line.number_at(static_cast<std::size_t>(option.data() - line.text.data()));
            add_setting(service.overrides, without_braces(option), {"master.cf", number}, report);
        }
        const auto same = std::ranges::find_if(
            services, [&](const Service& each) { return each.name == service.name && each.type == service.type; });
        if (same != services.end()) {
            const auto note = fmt::format("the service is defined again in line {}", origin.line);
            report.not_needed(same->origin, note);
            for (const auto& [name, setting] : same->overrides) report.not_needed(setting.origin, note);
            services.erase(same);
        }
        services.push_back(std::move(service));
    }
    return services;
}

Installation::Installation(Path from, Draft& into) : draft(into), report(into.report), folder(std::move(from)) {
    if (is_file(folder) && folder.filename() == "main.cf") folder = absolute(folder).parent_path();
    if (!is_file(folder / "main.cf"))
        throw InputError(fmt::format("{} has no main.cf; name a folder such as /etc/postfix", folder.string()));
    main = parse_main_cf(read_input(folder / "main.cf"), report);
    if (main.empty()) throw InputError((folder / "main.cf").string() + " has no line of the form name = value");
    if (is_file(folder / "master.cf")) {
        services = parse_master_cf(read_input(folder / "master.cf"), report);
        return;
    }
    services = parse_master_cf(stock_master_cf, report);
    services.front().origin = {"master.cf", 0, "smtp"};
    report.needs_file({"master.cf", 0, "master.cf"},
                      "is not in the folder, so the stock file was assumed: port 25 only");
}

bool Installation::is_this_machine() const {
    return RE2::FullMatch(weakly_canonical(folder).string(), "(/usr/local|/opt/local|/private)?/etc/postfix[^/]*");
}

std::optional<Path> Installation::locate(const Path& named) const {
    const auto text = named.lexically_normal().string();
    const auto own = main.contains("config_directory") ? main.at("config_directory").value + '/' : "/etc/postfix/";
    const bool is_of_postfix = text.starts_with(own) || RE2::PartialMatch(text, "^(/usr/local)?/etc/postfix[^/]*/");
    if (named.is_absolute() && is_this_machine()) return is_file(named) ? std::optional(named) : std::nullopt;
    // The longest end of the path that the folder has.
    for (std::string_view rest = text; !rest.empty(); rest = split_once(rest, '/').second)
        if (!rest.starts_with('/') && is_file(folder / rest)) return absolute(folder / rest);
    return named.is_absolute() && !is_of_postfix && is_file(named) ? std::optional(named) : std::nullopt;
}

std::optional<std::string> Installation::read(const Path& named, const Origin& user) {
    const auto path = locate(named);
    if (!path) {
        report.needs_file(user,
                          fmt::format("{} is missing; copy it into the folder, and import again", named.string()));
        return std::nullopt;
    }
    if (*path == named && !is_this_machine() && !named.string().starts_with(absolute(folder).string()))
        report.needs_file(user, fmt::format("{} was read from this machine; if the old server's differs, copy that "
                                            "into the folder and import again",
                                            named.string()));
    try {
        return read_input(*path);
    } catch (const InputError& failure) {
        report.needs_file(user, failure.what());
        return std::nullopt;
    }
}

const Table& Installation::table(const std::string& name, const Origin& user) {
    // For each user, so that each has the findings about the table.
    const auto key = fmt::format("{} {} {}", user.line, user.name, name);
    if (const auto known = tables_.find(key); known != tables_.end()) return known->second;
    const auto read_named = [&](const Path& named) { return read(named, user); };
    return tables_[key] = read_table(name, user, report, read_named);
}

const Service* Installation::service(std::string_view name, std::string_view type) const {
    const auto found =
        std::ranges::find_if(services, [&](auto& each) { return each.name == name && each.type == type; });
    return found == services.end() ? nullptr : &*found;
}

const Setting* Parameters::find(std::string_view name) const {
    if (service_ != nullptr)
        if (const auto own = service_->overrides.find(name); own != service_->overrides.end()) return &own->second;
    const auto found = site.main.find(name);
    return found == site.main.end() ? nullptr : &found->second;
}

std::string Parameters::written(std::string_view name) const {
    if (const auto* setting = find(name)) return setting->value;
    const auto computed = site.derived.find(name);
    return computed != site.derived.end() ? computed->second : std::string(default_of(name).value_or(""));
}

Origin Parameters::origin(std::string_view name) const {
    if (const auto* setting = find(name)) return setting->origin;
    // A default such as $virtual_maps stands for an older name of the parameter.
    const auto value = written(name);
    const auto* older = value.starts_with('$') ? find(value.substr(1)) : nullptr;
    return older != nullptr ? older->origin : Origin{"main.cf", 0, std::string(name)};
}

std::string Parameters::get(std::string_view name) const {
    const auto value = expand(written(name), [&](const std::string& other) {
        if (const auto* setting = find(other)) site.referenced.insert(setting->origin);
        // Debian reads these from a file if the value is a path.
        const bool is_resolved = (other == "myorigin" || other == "myhostname") && written(other).starts_with('/');
        return is_resolved && site.derived.contains(other) ? site.derived.at(other) : written(other);
    });
    if (value) return std::string(trim(*value));
    unsupported(name, value.error().text + ", so it was read as empty");
    site.unreadable.insert(origin(name));
    return "";
}

std::vector<std::string> Parameters::list(std::string_view name) const {
    const auto value = get(name);
    const auto parts = words_of(value);
    return {parts.begin(), parts.end()};
}

bool Parameters::flag(std::string_view name) const {
    const auto value = lower(get(name));
    if (value != "yes" && value != "no" && !value.empty())
        unsupported(name, "is neither yes nor no, so it was read as no");
    return value == "yes";
}

std::uint64_t Parameters::number(std::string_view name) const {
    if (const auto value = parse_number<std::uint64_t>(get(name))) return *value;
    unsupported(name, "is not a number, so Postfix's default was taken");
    return parse_number<std::uint64_t>(default_of(name).value_or("")).value_or(0);
}

Duration Parameters::duration(std::string_view name, char default_unit) const {
    const auto parse = [&](std::string text) -> std::optional<Duration> {
        if (!text.empty() && is_digit(text.back())) text += default_unit;
        std::uint32_t count = 0;
        std::string unit;
        if (!RE2::FullMatch(text, R"((\d{1,8})([smhdw]))", &count, &unit)) return std::nullopt;
        return count * (unit == "w" ? Duration(std::chrono::weeks(1)) : *parse_duration('1' + unit));
    };
    if (const auto value = parse(get(name))) return *value;
    unsupported(name, "is not a time such as 300s or 5d, so Postfix's default was taken");
    return parse(std::string(default_of(name).value_or(""))).value_or(0ms);
}

std::vector<const Table*> Parameters::tables(std::string_view name) const {
    std::vector<const Table*> all;
    const auto aliases = name == "local_recipient_maps" ? list("alias_maps") : std::vector<std::string>();
    for (const auto& each : list(name))
        all.push_back(&site.table(each, origin(std::ranges::count(aliases, each) > 0 ? "alias_maps" : name)));
    return all;
}

void Parameters::converted(std::string_view names, const std::string& note) const {
    for (const auto name : split(names, ' '))
        if (const auto place = origin(name); place.line > 0) site.report.converted(place, note);
}

void Parameters::not_needed(std::string_view names, const std::string& note) const {
    for (const auto name : split(names, ' '))
        if (is_set(name)) site.report.not_needed(origin(name), note);
}

void Parameters::unsupported(std::string_view name, const std::string& note) const {
    site.report.unsupported(origin(name), note);
}

std::string Parameters::service_address(std::string_view written, bool is_chrooted) const {
    const auto [type, rest] = split_once(written, ':');
    if (type == "inet") {
        std::string port, host;
        return RE2::FullMatch(std::string(rest), R"((\d+)@(.+))", &port, &host) ? host + ':' + port : std::string(rest);
    }
    const Path path = type == "unix" || type == "local" ? rest : written;
    return path.is_absolute() && !is_chrooted ? path.string()
                                              : (get("queue_directory") / path.relative_path()).string();
}

}  // namespace waypost::migration::postfix
