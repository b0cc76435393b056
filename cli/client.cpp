#include "cli/client.hpp"

#include <unistd.h>

#include "admin/api.hpp"
#include "lib/http/local_client.hpp"

namespace waypost::cli {
namespace {

// The API sends one array element per line, so each can be handled as it arrives.
class ApiResponse final : public HttpResponse {
public:
    explicit ApiResponse(const RowHandler& each) : each_(each) {}

    void begin(unsigned status) override { status_ = status; }
    bool abandoned() override { return thrown_ != nullptr; }

    bool write(std::string_view bytes) override {
        unread_ += bytes;
        std::string_view rest = unread_;
        try {
            while (!thrown_ && rest.find('\n') != std::string_view::npos) {
                const auto [line, after] = split_once(rest, '\n');
                rest = after;
                read_line(line);
            }
        } catch (const std::exception&) {
            thrown_ = std::current_exception();  // an exception must not unwind through libcurl or the API handler
        }
        unread_.erase(0, unread_.size() - rest.size());
        return !thrown_;
    }

    void check() const {
        if (thrown_) std::rethrow_exception(thrown_);
    }
    void require_complete() const {
        if (!complete_)
            throw CommandError(
                "the server hung up before its answer was complete; a change may have been made in part");
    }

private:
    void read_line(std::string_view line) {
        complete_ = line.ends_with(']') || line.starts_with('{');
        if (line == "]" || line == "[]") return;
        const auto value = json::parse(line.starts_with('{') ? line : line.substr(1));
        const auto& object = value.as_object();
        if (object.size() == 1 && object.contains("error"))
            throw CommandError(std::string(object.at("error").as_string()), status_ == 400 ? 2 : 1);
        each_(object);
    }

    const RowHandler& each_;
    unsigned status_ = 0;
    std::string unread_;
    bool complete_ = false;
    std::exception_ptr thrown_;
};

HttpRequest http_request(const Invocation& call, const ApiRequest& request) {
    HttpRequest http{request.method, "/api/v1/" + request.path};
    if (call.server) http.query.emplace("server", *call.server);
    if (request.method != "GET") {
        http.body = serialize(call.arguments);
        return http;
    }
    for (const auto& [name, value] : call.arguments)
        http.query.emplace(name, value.is_string() ? std::string(value.get_string()) : serialize(value));
    return http;
}

// Returns false if no server is listening.
bool call_server(const Invocation& call, const HttpRequest& http, ApiResponse& answer) {
    const auto folder = config::data_folder_of(call.config_file);
    const auto socket = folder.admin_socket();
    const auto take = [&](unsigned status, std::string_view bytes) {
        answer.begin(status);
        return answer.write(bytes);
    };
    auto done = call_local_http(socket, http, take);
    if (!done && done.error() == HttpFailure::not_permitted && call_local_http(folder.viewer_socket(), http, take))
        done = Done{};
    answer.check();
    if (!done && done.error() == HttpFailure::not_permitted)
        throw CommandError(
            fmt::format("permission denied for {}: run this as the server's user, or as a member of the [admin] group",
                        socket.string()));
    return done || done.error() != HttpFailure::not_listening;
}

}  // namespace

void stream(const Invocation& call, const ApiRequest& request, const RowHandler& each) {
    auto http = http_request(call, request);
    ApiResponse answer(each);
    const bool needs_keys = request.in_process || call.server;
    if ((request.in_process && !call.server) || !call_server(call, http, answer)) {
        auto config =
            config::load_config(call.config_file, needs_keys ? config::KeyLoading::outgoing : config::KeyLoading::skip);
        admin::Api(std::make_shared<const config::Config>(std::move(config)))
            .handle(std::nullopt, http, {::geteuid(), ::getpid()}, answer);
        answer.check();
    }
    answer.require_complete();
}

json::array fetch_all(const Invocation& call, const ApiRequest& request) {
    json::array all;
    stream(call, request, [&](const json::object& element) { all.push_back(element); });
    return all;
}

void attach_message(Invocation& call, const std::string& file) {
    constexpr std::uint64_t largest = 64_MB;
    const Path path = file == "-" ? "/dev/stdin" : file;
    if (std::error_code unknown; is_regular_file(path, unknown) && file_size(path) > largest)
        throw UsageError(fmt::format("{} is larger than the limit of {}", printable(file), rough_size(largest)));
    call.arguments["message"] = base64(read_file(path));
}

json::object fetch(const Invocation& call, const ApiRequest& request) {
    json::object last;
    stream(call, request, [&](const json::object& element) { last = element; });
    return last;
}

std::optional<json::object> fetch_if_running(const Invocation& call, const ApiRequest& request) {
    std::optional<json::object> last;
    const RowHandler keep = [&](const json::object& element) { last = element; };
    ApiResponse answer(keep);
    if (call_server(call, http_request(call, request), answer)) answer.require_complete();
    return last;
}

json::object fetch_with_progress(Invocation& call, const ApiRequest& request,
                                 const std::function<std::string(const json::object&)>& describe) {
    if (::isatty(STDERR_FILENO) == 0) return fetch(call, request);
    call.arguments["progress"] = true;
    json::object last;
    const auto clear_line = [](void*) { fmt::print(stderr, "\r\x1b[K"); };
    const std::unique_ptr<void, decltype(clear_line)> clear_on_exit(&last);
    stream(call, request,
           [&](const json::object& report) { fmt::print(stderr, "\r\x1b[K{}", describe(last = report)); });
    return json::object(last);
}

}  // namespace waypost::cli
