#include "admin/remote.hpp"

#include <future>

#include "admin/identities.hpp"
#include "delivery/peer_client.hpp"
#include "lib/model/ids.hpp"

namespace waypost::admin {
namespace {

Result<Done> send(const ApiCall& call, const std::string& server, const HttpRequest& request, Duration timeout,
                  const std::function<void(unsigned)>& on_status, const Write& on_body) {
    json::object query;
    for (const auto& [name, value] : request.query) query[name] = value;
    const json::object payload{{"user", printable(call.user())}, {"role", call.role ? name_of(*call.role) : ""},
                               {"method", request.method},       {"path", printable(request.path)},
                               {"query", std::move(query)},      {"body", request.body}};
    bool begun = false;
    const auto take = [&](std::string_view piece) {
        if (begun || piece.empty()) return on_body(piece);
        begun = true;
        on_status(parse_number<unsigned>(piece).value_or(502));
        return true;
    };
    const auto& config = call.config();
    return delivery::call_peer(config.delivery, *config.organization.topology.transport_to(server, {server}),
                               {smtp::PeerVerb::command, serialize(payload), timeout}, take);
}

// Finds the server in SERVER\QUEUE or SERVER\QUEUE\ID. QUEUE\ID has none.
std::optional<std::string> server_in_identities(const ApiCall& call) {
    std::optional<std::string> name;
    for (const auto* argument : {"id", "ids", "queue"}) {
        for (const auto& identity : call.list(argument))
            if (const auto [first, rest] = split_once(identity, '\\'); !rest.empty() && !is_message_id(rest))
                name = first;
        if (name) break;
    }
    return name;
}

Result<std::vector<Row>> rows_in(const Result<json::value>& answer) {
    if (!answer) return answer.error();
    if (!answer->is_array()) return Error{printable(JsonFields(*answer).text("error"))};
    std::vector<Row> rows;
    for (const auto& each : answer->get_array())
        if (each.is_object() && each.get_object().contains("recipients")) rows.push_back(each.get_object());
    return rows;
}

class Response final : public HttpResponse {
public:
    explicit Response(const Write& write) : write_(write) {}

    void begin(unsigned status) override { write_(std::to_string(status)); }
    bool write(std::string_view bytes) override { return write_(bytes); }
    bool abandoned() override { return !write_(""); }

private:
    const Write& write_;
};

}  // namespace

const routing::ServerEntry* other_server(const ApiCall& call) {
    const auto& topology = call.config().organization.topology;
    auto name = call.find("server");
    if (!name && !topology.is_alone()) name = server_in_identities(call);
    if (!name) return nullptr;
    const auto* server = topology.find(trim(*name));
    if (server != nullptr) return server->name == topology.server ? nullptr : server;
    if (topology.is_alone()) {
        require_this_server(*name, call.config().hostname);
        return nullptr;
    }
    std::vector<std::string_view> known;
    std::ranges::transform(topology.servers, std::back_inserter(known), &routing::ServerEntry::name);
    throw ApiError(
        400, fmt::format("'{}' names no [[server]], or more than one{}", printable(*name), suggestion(*name, known)));
}

// Once the response has begun, a failure can only truncate it, which the client detects.
void forward(const ApiCall& call, const routing::ServerEntry& server, const HttpRequest& request,
             HttpResponse& response) {
    bool begun = false;
    const auto done = send(
        call, server.name, request, 1h,
        [&](unsigned status) {
            begun = true;
            response.begin(status);
        },
        [&](std::string_view bytes) { return bytes.empty() ? !response.abandoned() : response.write(bytes); });
    if (!begun)
        throw ApiError(
            502, fmt::format("{} gives no answer: {}", server.name, done ? "it said nothing" : done.error().text));
}

Result<json::value> get_remote(const ApiCall& call, const std::string& server, const std::string& path, Query query) {
    HttpRequest request{"GET", "/api/v1/" + path, {query.begin(), query.end()}};
    request.query.emplace("server", server);
    std::string body;
    const auto done = send(
        call, server, request, 20s, [](unsigned) {},
        [&](std::string_view bytes) { return (body += bytes).size() < 64_MB; });
    if (!done) return done.error();
    return JsonFields::parse(body);
}

// Matches a text that ends in "as ID on SERVER".
std::optional<NextServer> next_server_in(const ApiCall& call, std::string_view text) {
    const auto all = split(text, ' ');
    if (all.size() < 4) return std::nullopt;
    const auto last = std::span(all).last(4);
    const auto& topology = call.config().organization.topology;
    const auto* server = topology.find(last[3]);
    if (last[0] != "as" || !is_message_id(last[1]) || last[2] != "on" || server == nullptr ||
        server->name == topology.server)
        return std::nullopt;
    return NextServer{std::string(last[1]), server->name};
}

Result<std::vector<Row>> rows_from(const ApiCall& call, const NextServer& onward, const std::string& path,
                                   const std::string& argument) {
    return rows_in(get_remote(call, onward.server, path, {{argument, onward.id}}));
}

std::map<std::string, Result<std::vector<Row>>> search_other_servers(const ApiCall& call, const std::string& path) {
    const auto& topology = call.config().organization.topology;
    if (call.find("server") || topology.is_alone()) return {};
    Query query;
    for (const auto& [name, argument] : call.arguments()) query[name] = argument.text;
    std::map<std::string, std::future<Result<json::value>>> asked;
    for (const auto& server : topology.servers)
        if (server.name != topology.server && call.control() != nullptr)
            asked[server.name] = std::async(std::launch::async, get_remote, std::cref(call), server.name, path, query);
    std::map<std::string, Result<std::vector<Row>>> answers;
    for (const auto& server : topology.servers) {
        if (server.name == topology.server) continue;
        auto rows = asked.empty() ? Error{"this server is not running"} : rows_in(asked.at(server.name).get());
        if (!rows && rows.error().text.starts_with(nothing_known)) rows = std::vector<Row>();
        answers.emplace(server.name, std::move(rows));
    }
    return answers;
}

void serve_remote_command(const std::string& peer, std::string_view payload, const Write& write, const Handle& handle) {
    const auto value = JsonFields::parse(payload);
    const JsonFields fields(value);
    HttpRequest request{printable(fields.text("method")), fields.text("path"), {}, fields.text("body")};
    if (const auto* query = fields.value("query").if_object())
        for (const auto& [name, text] : *query) request.query.emplace(name, fields.object("query").text(name));
    Response response(write);
    handle(request, fmt::format("{} on {}", printable(fields.text("user"), 200), peer),
           named<Role>(fields.text("role")), response);
}

}  // namespace waypost::admin
