#include "submission/pipeline.hpp"

#include "lib/base/log.hpp"
#include "submission/repair.hpp"

namespace waypost::submission {

Async<SubmitResult> Pipeline::submit(SubmitRequest& submission) {
    const auto runs_here = [&](Stage stage) { return runs(stage, submission.source); };
    const Settings& settings = *submission.settings;
    Solution& solution = submission.solution;
    const Message& message = solution.message;
    auto& steps = submission.steps;
    const auto discard_body = [this](const Body* body) { bodies_.discard(*body); };
    std::unique_ptr<const Body, decltype(discard_body)> body_guard(&message.body, discard_body);

    auto error = submission.body_error;
    if (error.empty() && submission.body) {
        if (!submission.body->is_large() && !submission.has_long_line) {
            finish_and_repair(submission);
        } else if (const auto finished =
                       co_await net::run_in(bodies_.threads(), [&] { finish_and_repair(submission); });
                   !finished) {
            error = finished.error().text;
        }
    }
    if (!error.empty() || message.body.in_file) bodies_.report(error);
    if (!error.empty()) {
        log::error(log::storage, "a message from {} cannot be stored: {}", message.origin(), error);
        co_return PolicyReply{{452, "4.3.1", "The message could not be stored; try again later"}, error};
    }

    Refusal refusal;
    if (runs_here(Stage::authorize_from)) refusal = submission.limits->check_author(message);
    if (!refusal && runs_here(Stage::check_envelope)) refusal = submission.limits->check_envelope(solution);
    if (!refusal && runs_here(Stage::authenticate)) {
        if (submission.authentication != nullptr) {
            refusal = co_await submission.authentication->check_message(solution, steps);
        } else if (settings.sanitizes_auth_results) {
            sanitize_auth_results(settings, solution, steps);
        }
    }
    const std::array filters{std::pair{Stage::milters, submission.milters}, std::pair{Stage::rules, submission.rules}};
    for (const auto& [stage, filter] : filters) {
        if (refusal || !runs_here(stage) || filter == nullptr || solution.recipients.empty()) continue;
        const TrackingStep arrival{EventKind::receive, address_texts(solution.recipients), message.arrival()};
        refusal = co_await filter->check_message(solution, steps);
        if (solution.recipients.empty()) steps.insert(steps.begin(), arrival);
    }
    if (auto late = submission.after_checks ? submission.after_checks() : std::nullopt) refusal = std::move(late);
    if (refusal) co_return *refusal;
    Accepted accepted{message.id, solution.recipients.empty()};
    if (accepted.is_discarded) {
        for (auto& step : steps) outputs_.on_event(event_for(message, std::move(step), "", wall_clock()));
        co_return accepted;
    }

    // Only now, so that a file which a milter defers again and again uses up nothing.
    if (runs_here(Stage::check_envelope)) refusal = submission.limits->count_envelope(solution);
    if (refusal) co_return *refusal;
    if (runs_here(Stage::flood_limit)) apply_flood_limit(submission);
    ShadowCopyResult copy;
    if (runs_here(Stage::shadow_copy) && settings.makes_copies && !is_shadow_queue(solution.queue)) {
        copy = co_await net::callback<ShadowCopyResult>([&](auto done) { outputs_.copier->make(solution, done); });
        if (!copy.error.empty() && settings.requires_copy && runs_here(Stage::require_copy))
            co_return PolicyReply{{451, "4.4.0", "No second copy of the message can be made; try again later"},
                                  copy.error};
        submission.accept_records.copy = copy.record;
    }

    const auto origin = message.origin();
    const auto size = message.size();
    if (submission.client) submission.client->add_sent(solution);
    std::ignore = body_guard.release();  // storage removes the file if the commit fails
    error = co_await net::callback<std::string>([&](auto done) { outputs_.commit(submission, done); });
    if (error.starts_with(storage::duplicate_prefix))
        co_return Accepted{error.substr(storage::duplicate_prefix.size())};
    if (!error.empty()) {
        if (copy.record) outputs_.copier->was_refused(accepted.id);
        co_return PolicyReply{{451, "4.3.0", "The message could not be stored; try again later"}, error};
    }

    if (runs_here(Stage::record)) pressure_.count(origin, size);
    if (runs_here(Stage::record) && submission.client) outputs_.on_client(std::move(*submission.client));
    co_return accepted;
}

// With a large body or a long line this blocks, and may throw.
void Pipeline::finish_and_repair(SubmitRequest& submission) const {
    Solution& solution = submission.solution;
    solution.message.body = submission.body->finish();
    if (!runs(Stage::repair, submission.source)) return;
    const auto repair = submission.limits->limits_senders() ? repair_headers_strictly : repair_headers;
    repair(solution, submission.settings->hostname, submission.steps);
    if (submission.has_long_line) encode_long_lines(solution, bodies_.folder(), submission.steps);
}

// Suspended mail counts too, so mail is held for as long as the flood lasts.
void Pipeline::apply_flood_limit(SubmitRequest& submission) {
    const Rate rate = submission.limits->flood_rate();
    if (!rate) return;
    const auto origin = submission.solution.message.origin();
    const Time now = wall_clock();
    if (!flood_limit_.is_exceeded(origin, rate, submission.sent, now)) return;
    const auto reason = fmt::format("{} has sent more than {} in {}", origin, pluralize(rate.count, "message"),
                                    rough_duration(rate.period));
    const std::string name(flood_brake);
    if (const auto last = outages_.of(name); !last || now - last->last > rate.period)
        log::warning(log::receive, "{} is holding mail: {}", name, reason);
    outages_.failed(name, reason, now);
    hold(submission.solution, name, reason, submission.steps);
}

Refusal Pipeline::check_capacity(const std::string& origin) const {
    if (outputs_.is_storage_down())
        return PolicyReply{{452, "4.3.1", "Mail cannot be stored just now; try again later"},
                           "the queue cannot be written just now"};
    if (pressure_.treatment_of(origin) == BackPressure::Treatment::refuse)
        return PolicyReply{{452, "4.3.1", "Insufficient system resources; try again later"},
                           "back pressure refuses mail just now"};
    return std::nullopt;
}

std::unique_ptr<Milters> Pipeline::open_milters(net::NetworkThread& thread, std::shared_ptr<const Settings> settings,
                                                smtp::SessionSettings session, HostPort listener) {
    const auto serves = [&](const MilterSettings& milter) { return milter.serves(session.listener, session.trusted); };
    if (std::ranges::none_of(settings->milters, serves)) return nullptr;
    return std::make_unique<Milters>(thread, bodies_, outages_, std::move(settings), std::move(session),
                                     std::move(listener));
}

void Pipeline::record_refusal(Event event, std::optional<storage::ClientRecord> client) const {
    outputs_.on_event(std::move(event));
    if (client) outputs_.on_client(std::move(*client));
}

void commit_to_engine(queues::EngineDriver& driver, SubmitRequest& submission, std::function<void(std::string)> done) {
    driver.submit([&mail = submission, done = std::move(done)](queues::Engine& engine) {
        if (mail.receipt_key.empty())
            return engine.accept(std::move(mail.solution), done, std::move(mail.steps), std::move(mail.accept_records));
        engine.accept_with_receipt(mail.receipt_key, mail.receipt_outcome, std::move(mail.solution),
                                   std::move(mail.steps));
        if (mail.accept_records.copy) engine.copies().add_record(*mail.accept_records.copy);
        engine.when_stored(done);
    });
}

}  // namespace waypost::submission
