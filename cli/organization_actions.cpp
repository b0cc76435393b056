// The commands for an organisation: topology, takeover and the certificate authority.
#include "cli/actions.hpp"
#include "lib/base/ip.hpp"
#include "lib/mail/address.hpp"
#include "lib/net/authority.hpp"

namespace waypost::cli {
namespace {

std::string connector_remark(const json::object& connector) {
    std::vector<std::string> remarks;
    for (const auto& server : rows(connector, "servers")) {
        const auto seen = text(server, "seen"), state = text(server, "state");
        if (!seen.empty() && seen != state) remarks.push_back(fmt::format("seen {} here, not yet published", seen));
        if (state != text(connector, "state")) remarks.push_back("down from " + text(server, "name"));
        if (!text(server, "error").empty()) remarks.push_back(text(server, "error"));
    }
    if (remarks.empty()) return text(connector, "problem");
    return fmt::to_string(fmt::join(remarks, "; "));
}

std::string state_of(const json::object& connector) {
    return text(connector, "state") == "up" && !text(connector, "problem").empty() ? "failing"
                                                                                   : text(connector, "state");
}

void print_group(const json::object& group) {
    fmt::print("{}  version {}, epoch {}\n", paint("Group " + text(group, "name"), Colour::bold),
               text(group, "version"), text(group, "epoch"));
    for (const auto& member : rows(group, "members")) {
        const auto name = text(member, "name"), reason = text(member, "reason"), doubt = text(member, "doubt");
        print_paragraph(name == text(group, "master") ? "  Master   " : "  Member   ",
                        !doubt.empty()   ? fmt::format("{} may have stopped: {}", name, doubt)
                        : reason.empty() ? name + (member.at("draining") == true ? ", which drains" : "")
                                         : fmt::format("{} is not connected: {}", name, reason),
                        reason.empty() && doubt.empty() ? Colour::dim : Colour::red);
    }
    if (text(group, "master").empty()) print_paragraph("  Master   ", "none is known", Colour::red);
    for (const auto& [lead, key] : {std::pair{"  Domains  ", "domains"}, {"  Stores   ", "stores"}})
        if (const auto names = listed(group, key); !names.empty()) print_paragraph(lead, names, Colour::dim);
    TextTable table({{"  CONNECTOR"},
                     {"TO", Fit::cut},
                     {"COST", Fit::number},
                     {"STATE", Fit::status},
                     {"FLAPS", Fit::number},
                     {"REMARK", Fit::cut}});
    for (const auto& connector : rows(group, "connectors"))
        table.add({"  " + text(connector, "name"),
                   connector.at("to").is_null() ? listed(connector, "domains") : "group " + text(connector, "to"),
                   text(connector, "cost"), state_of(connector), text(connector, "flaps"),
                   connector_remark(connector)});
    table.print("");
}

// Graphviz escapes quotes, backslashes and newlines as JSON does.
std::string dot_text(const std::string& label) {
    return serialize(json::value(label));
}

void print_graph(const json::object& topology) {
    fmt::print("digraph topology {{\n");
    for (const auto& group : rows(topology, "groups")) {
        const auto name = text(group, "name");
        auto label = name + ' ' + text(group, "version");
        for (const auto& member : rows(group, "members"))
            label += fmt::format("\n{}{}", text(member, "name"),
                                 text(member, "name") == text(group, "master") ? " (master)"
                                 : member.at("connected").as_bool()            ? ""
                                                                               : " (not connected)");
        fmt::print("  {} [shape=box, label={}];\n", dot_text(name), dot_text(label));
        for (const auto& connector : rows(group, "connectors")) {
            const bool leaves = connector.at("to").is_null();
            const auto end = leaves ? name + '/' + text(connector, "name") : text(connector, "to");
            if (leaves)
                fmt::print("  {} [shape=plaintext, label={}];\n", dot_text(end),
                           dot_text(listed(connector, "domains")));
            fmt::print("  {} -> {} [label={}{}];\n", dot_text(name), dot_text(end),
                       dot_text(fmt::format("{} ({})", text(connector, "name"), text(connector, "cost"))),
                       state_of(connector) == "up" ? "" : ", style=dashed, color=red");
        }
    }
    fmt::print("}}\n");
}

Time end_of_validity(Invocation& call, std::string_view usual) {
    const auto span = parse_duration(call.take("valid").value_or(std::string(usual)));
    if (!span || *span < 1h) throw UsageError("--valid must be a duration of at least an hour, such as 365d");
    return wall_clock() + *span;
}

int save(const Invocation& call, const net::KeyPair& files, const net::PemPair& made, Time expires) {
    replace_file(files.key, made.key);
    replace_file(files.certificate, made.certificate, 0644);
    const auto certificate = printable(files.certificate.string()), key = printable(files.key.string());
    return print_result(call, {{"certificate", certificate}, {"key", key}, {"expires", rfc3339(expires)}},
                        "Wrote {} and {}, valid until {}.\n", certificate, key, rfc3339(expires).substr(0, 10));
}

net::KeyPair files_of(const Path& folder, const std::string& name) {
    return {folder / (name + ".pem"), folder / (name + ".key")};
}

}  // namespace

int topology(Invocation& call) {
    const bool as_graph = call.take("graphviz").has_value();
    if (as_graph && call.as_json) throw UsageError("--graphviz cannot go with --json");
    const auto report = fetch(call, {"GET", "topology"});
    if (call.as_json) return answer_in_json(report);
    if (as_graph) {
        print_graph(report);
        return 0;
    }
    fmt::print("As {} knows it; table {}\n", text(report, "server"), text(report, "digest").substr(0, 12));
    for (const auto& held : rows(report, "shadow_copies"))
        fmt::print("It holds shadow copies of {} of {}\n", pluralize(number(held, "message_count"), "message"),
                   text(held, "server"));
    if (const auto count = number(report, "without_copy"); count > 0)
        fmt::print("No other server has a copy of {} here\n", pluralize(count, "message"));
    for (const auto& server : rows(report, "servers"))
        if (!text(server, "error").empty()) print_paragraph("No answer  ", text(server, "error"), Colour::red);
    for (const auto& group : rows(report, "groups")) {
        fmt::print("\n");
        print_group(group);
    }
    return 0;
}

int ignore_in_topology(Invocation& call) {
    const auto result = fetch(call, {"POST", "topology/ignore"});
    return print_result(call, result, "No mail waits for {} any more.\n", text(result, "name"));
}

int take_over(Invocation& call) {
    const auto result = fetch(call, {"POST", "takeover"});
    return print_result(call, result, "Took over {} of {}.\n", pluralize(number(result, "count"), "message"),
                        text(result, "name"));
}

int create_authority(Invocation& call) {
    const Path folder = *call.take("dir");
    const auto files = files_of(folder, "ca");
    if (exists(files.key) || exists(files.certificate))
        throw CommandError(printable(folder.string()) +
                           " already has an authority, which every server's certificate depends on");
    const Time expires = end_of_validity(call, "7300d");
    make_folders(absolute(folder));
    return save(call, files, net::make_authority(expires), expires);
}

int issue_certificate(Invocation& call) {
    const Path folder = *call.take("dir");
    const auto authority = files_of(folder, "ca");
    std::vector<std::string> names;
    for (const auto& each : call.arguments.at("names").as_array()) {
        const std::string written(trim(each.as_string()));
        const auto name = Ip::parse(written) ? Ip::parse(written)->text() : canonical_domain(written);
        if (!name || name->starts_with('['))
            throw UsageError(fmt::format("'{}' is no host name or IP address", printable(written)));
        names.push_back(*name);
    }
    if (names.empty() || names.front() == "ca")
        throw UsageError("name a server; 'ca' is taken by the authority's own files");
    if (!exists(authority.key))
        throw CommandError(fmt::format("{0} has no authority; `waypost ca create --dir {0}` makes one",
                                       shell_word(printable(folder.string()))));
    const Time expires = end_of_validity(call, "730d");
    return save(call, files_of(folder, names.front()), net::issue_certificate(authority, names, expires), expires);
}

}  // namespace waypost::cli
