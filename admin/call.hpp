// One request to the admin API, as its handler sees it.
#pragma once

#include "admin/arguments.hpp"
#include "admin/server_control.hpp"
#include "admin/tokens.hpp"
#include "lib/base/json.hpp"
#include "lib/http/message.hpp"
#include "storage/search.hpp"

namespace waypost::admin {

using storage::Row;

// Fails a request with the given HTTP status. 400 means a mistake by the caller.
struct ApiError : std::runtime_error {
    ApiError(unsigned code, const std::string& text) : std::runtime_error(text), status(code) {}
    unsigned status;
};

inline constexpr std::string_view cannot_be_undone = "this removal cannot be undone, because ";  // begins a 409

// Returns the value of a Result, or throws its error as an ApiError.
auto value_or_throw(auto result, unsigned status, const std::string& prefix = "") {
    if (!result) throw ApiError(status, prefix + result.error().text);
    return std::move(*result);
}

// For a call that the server makes itself.
struct BufferedResponse final : HttpResponse {
    void begin(unsigned /*status*/) override {}
    bool write(std::string_view bytes) override {
        body += bytes;
        return true;
    }
    bool abandoned() override { return false; }

    std::string body;
};

class ApiCall {
public:
    // `running` is null if the server is stopped and the CLI runs the handler in its own process.
    ApiCall(std::shared_ptr<const config::Config> config, ServerControl* control, std::string user, Arguments arguments,
            HttpResponse& response);

    const config::Config& config() const { return *config_; }
    const queues::Settings& settings() const { return settings_; }
    ServerControl* control() const { return control_; }
    ServerControl& server() const;  // throws a 503 if the server is stopped
    const std::string& user() const { return user_; }
    Time now() const { return now_; }

    const Arguments& arguments() const { return arguments_; }
    std::optional<std::string> find(std::string_view name) const;
    std::string text(std::string_view name) const;  // throws a 400 if missing or empty
    std::vector<std::string_view> list(std::string_view name) const;
    bool has(std::string_view name) const;    // present and not null
    std::string take(std::string_view name);  // moves a large value out; empty if it is absent
    bool flag(std::string_view name) const;
    Filter filter(std::span<const FilterField> fields) const;
    storage::SearchRequest search(std::span<const FilterField> fields) const;  // filter, sort and limit

    json::value ask(void (&handler)(ApiCall&), Arguments arguments = {}) const;  // runs it, and returns its answer

    // The response is either one value, or an array that is streamed with one element per line.
    void answer(const json::value& value, unsigned status = 200);
    void answer_text(std::string_view content_type, std::string text);
    bool emit(const json::value& element);  // returns false once the client has disconnected
    storage::RowSink rows();
    void flush();
    void finish();
    bool has_begun() const { return begun_; }
    bool abandoned() const { return response_.abandoned(); }

    // With the argument `progress`, the response is an array of progress reports that ends with the result.
    void report_progress(const json::value& report);
    void conclude(const json::value& result);

    std::optional<Role> role;  // unset for a caller with full access

    // For the audit log.
    std::string outcome = "done";
    std::function<void()> on_start;
    void audit_start();                    // for a long command, in case the server stops before it is finished
    void audit_id(const std::string& id);  // a message that a filter matched
    const std::vector<std::string>& audited_ids() const { return audited_ids_; }

private:
    std::shared_ptr<const config::Config> config_;
    queues::Settings settings_;
    ServerControl* control_;
    std::string user_;
    Time now_ = wall_clock();
    Arguments arguments_;
    HttpResponse& response_;
    std::vector<std::string> audited_ids_;
    std::string unsent_;
    bool begun_ = false, answered_ = false, connected_ = true;
};

json::value text_or_null(std::string_view text);
std::string text_of(const Row& row, std::string_view key);  // empty for null

}  // namespace waypost::admin
