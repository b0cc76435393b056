#include "admin/call.hpp"

#include "admin/identities.hpp"

namespace waypost::admin {

json::value text_or_null(std::string_view text) {
    return text.empty() ? json::value() : json::value(printable(text));
}

std::string text_of(const Row& row, std::string_view key) {
    const auto* value = row.if_contains(key);
    if (value == nullptr || value->is_null()) return "";
    return value->is_string() ? std::string(value->get_string()) : serialize(*value);
}

ApiCall::ApiCall(std::shared_ptr<const config::Config> config, ServerControl* control, std::string user,
                 Arguments arguments, HttpResponse& response)
    : config_(std::move(config)),
      settings_(control != nullptr
                    ? control->queue_settings()
                    : cluster::routed_settings(config_->queues, config_->organization,
                                               cluster::ClusterState::stored_for(config_->organization))),
      control_(control),
      user_(std::move(user)),
      arguments_(std::move(arguments)),
      response_(response) {}

ServerControl& ApiCall::server() const {
    if (control_ == nullptr)
        throw ApiError(
            503, fmt::format("the server is not running (no answer at {})", config_->folder.admin_socket().string()));
    return *control_;
}

bool ApiCall::has(std::string_view name) const {
    const auto found = arguments_.find(name);
    return found != arguments_.end() && found->second.kind != Argument::Kind::null;
}

std::optional<std::string> ApiCall::find(std::string_view name) const {
    if (!has(name)) return std::nullopt;
    const auto& argument = arguments_.find(name)->second;
    if (argument.kind == Argument::Kind::list) throw ApiError(400, fmt::format("{} must not be a list", name));
    return argument.text;
}

std::string ApiCall::take(std::string_view name) {
    return has(name) ? std::exchange(arguments_.find(name)->second.text, {}) : "";
}

std::string ApiCall::text(std::string_view name) const {
    auto value = find(name);
    if (!value || value->empty()) throw ApiError(400, fmt::format("{} is missing", name));
    return std::move(*value);
}

std::vector<std::string_view> ApiCall::list(std::string_view name) const {
    return has(name) ? arguments_.find(name)->second.items() : std::vector<std::string_view>();
}

bool ApiCall::flag(std::string_view name) const {
    const auto value = find(name).value_or("false");
    if (value != "true" && value != "false") throw ApiError(400, fmt::format("{} must be true or false", name));
    return value == "true";
}

Filter ApiCall::filter(std::span<const FilterField> fields) const {
    const auto written = find("filter");
    if (!written) return {};
    auto parsed = value_or_throw(parse_filter(*written, fields, now_), 400);
    drop_server_names(parsed, fields, config_->hostname);
    return parsed;
}

storage::SearchRequest ApiCall::search(std::span<const FilterField> fields) const {
    auto sort = value_or_throw(parse_sort(find("sort").value_or(""), fields), 400);
    const auto written = find("limit").value_or("unlimited");
    const auto limit = iequals(written, "unlimited") ? SIZE_MAX : parse_number<std::size_t>(written);
    if (!limit) throw ApiError(400, fmt::format("the limit must be a whole number, not '{}'", printable(written)));
    return {filter(fields), std::move(sort), *limit};
}

json::value ApiCall::ask(void (&handler)(ApiCall&), Arguments arguments) const {
    BufferedResponse response;
    ApiCall inner(config_, control_, user_, std::move(arguments), response);
    handler(inner);
    inner.finish();
    return json::parse(response.body);
}

void ApiCall::answer(const json::value& value, unsigned status) {
    begun_ = answered_ = true;
    unsent_ = serialize(value) + '\n';
    response_.begin(status);
}

void ApiCall::answer_text(std::string_view content_type, std::string text) {
    begun_ = answered_ = true;
    unsent_ = std::move(text);
    response_.content_type = content_type;
    response_.begin(200);
}

bool ApiCall::emit(const json::value& element) {
    if (!begun_) response_.begin(200);
    unsent_ += (std::exchange(begun_, true) ? "," : "[") + serialize(element) + '\n';
    if (unsent_.size() > 64_KB) flush();
    return connected_;
}

storage::RowSink ApiCall::rows() {
    return [this](Row row) { return emit(std::move(row)); };
}

void ApiCall::flush() {
    connected_ = connected_ && response_.write(unsent_);
    unsent_.clear();
}

void ApiCall::finish() {
    if (!begun_) answer(json::array());
    if (!answered_) unsent_ += "]\n";
    flush();
}

void ApiCall::audit_start() {
    if (on_start) std::exchange(on_start, {})();
}

void ApiCall::audit_id(const std::string& id) {
    constexpr std::size_t max_ids = 1000;
    if (!arguments_.contains("ids") && audited_ids_.size() < max_ids) audited_ids_.push_back(id);
}

void ApiCall::report_progress(const json::value& report) {
    if (!flag("progress")) return;
    emit(report);
    flush();
}

void ApiCall::conclude(const json::value& result) {
    if (!flag("progress")) return answer(result);
    emit(result);
}

}  // namespace waypost::admin
