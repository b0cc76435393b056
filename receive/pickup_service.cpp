#include "receive/pickup_service.hpp"

#include "lib/base/log.hpp"
#include "lib/base/system_user.hpp"

namespace waypost::receive {
namespace {

constexpr Duration poll_interval = 200ms, retry_interval = 2s, max_deferral = 1min, slow_attempt = 3s;
constexpr std::size_t claim_batch = 2000, commit_batch = 64;

std::string receipt_for(const MailFolder& folder, const Path& claimed) {
    return fmt::format("{} {}", name_of(folder.source()), claimed.filename().native());
}

Result<FileMail> read_mail(const MailFolder& folder, const Result<MailFolder::Content>& file,
                           const submission::Settings& settings, const Settings& own) {
    if (!file) return file.error();
    const MailFileParser reader{settings.hostname, settings.limits,
                                own.doubled_dots && folder.source() == Source::pickup};
    if (folder.source() != Source::sendmail) return reader.saved(file->bytes, folder.source());
    const auto dropped = DroppedMail::parse(file->bytes);
    if (!dropped) return dropped.error();
    const auto user = user_name(file->owner);
    if (!own.sendmail_users.permit(user))
        return Error{fmt::format("the user {} may not send mail, as [sendmail] says", user)};
    return reader.dropped(*dropped, user);
}

std::string about_other_files(const MailFolder& folder) {
    const auto& files = folder.other_files();
    if (files.empty()) return "";
    return fmt::format("{} {} not sent, because only a name that ends in .eml is taken",
                       printable(files.front().string(), 400),
                       files.size() == 1 ? "is" : fmt::format("and {} are", pluralize(files.size() - 1, "more file")));
}

// A failure with one file must not stop the others.
void keep_error(std::string& error, const auto& work) {
    try {
        work();
    } catch (const std::runtime_error& failure) {
        error = failure.what();
    }
}

}  // namespace

std::vector<std::string> PickupService::WatchedFolder::waiting() const {
    std::vector<std::string> sentences;
    sentences.reserve(deferred.size());
    const auto name = [](const Path& file) { return printable(file.filename().native()); };
    for (const auto& [file, deferral] : deferred)
        sentences.push_back(fmt::format("{} was deferred with {}", name(file), deferral.reason.text()));
    for (const auto& [file, attempt] : in_flight)
        if (!deferred.contains(file) && Steady::now() - attempt.started > slow_attempt)
            sentences.push_back(name(file) + " is still being checked or stored");
    return sentences;
}

void PickupService::start() {
    thread_ = periodic_thread("pickup", std::bind_front(&PickupService::round, this));
}

Duration PickupService::round(const std::stop_token& stop) {
    update_folders(*settings_());
    std::vector<PickupProblem> problems;
    bool failed = false;
    for (auto& folder : folders_) {
        auto error = collect(folder, stop);
        failed |= !error.empty();
        if (!error.empty() && std::ranges::count(*problems_.get(), error, &PickupProblem::error) == 0)
            log::warning(log::receive, "the {} folder fails: {}", name_of(folder.source()), error);
        auto others = about_other_files(folder);
        if (!others.empty() && std::ranges::count(*problems_.get(), others, &PickupProblem::other_files) == 0)
            log::warning(log::receive, "{}", others);
        const auto waiting = folder.waiting();
        problems.push_back({folder.source(), folder.path(), std::move(error), folder.bad_files(), std::move(others),
                            waiting.size(), waiting.empty() ? "" : waiting.front()});
    }
    problems_.set(std::make_shared<const std::vector<PickupProblem>>(std::move(problems)));
    return failed ? retry_interval : poll_interval;
}

// A folder keeps its state while it is configured or has files in flight.
void PickupService::update_folders(const Settings& settings) {
    auto before = std::exchange(folders_, {});
    for (const auto& wanted : {std::pair(data_.drop(), Source::sendmail),
                               {settings.pickup, Source::pickup},
                               {settings.replay, Source::replay}}) {
        const auto same = std::ranges::find(
            before, wanted, [](const MailFolder& each) { return std::pair(each.path(), each.source()); });
        if (same != before.end()) {
            same->is_configured = true;
            folders_.splice(folders_.end(), before, same);
        } else if (!wanted.first.empty()) {
            folders_.emplace_back(wanted.first, wanted.second);
        }
    }
    before.remove_if([](const WatchedFolder& each) { return each.in_flight.empty(); });
    for (auto& each : before) each.is_configured = false;
    folders_.splice(folders_.end(), before);
}

// Returns the last error. During a drain, only mail that has been accepted goes on: dropped and claimed files.
std::string PickupService::collect(WatchedFolder& folder, const std::stop_token& stop) {
    const auto may_go_on = [&] {
        return !stop.stop_requested() && folder.is_configured && folder.in_flight.size() < commit_batch &&
               pipeline_.pressure().state().level != submission::Pressure::refusing_all;
    };
    auto error = finish_attempts(folder, 0ms);
    keep_error(error, [&] {
        make_folders(folder.path());
        folder.watch();
        if (!may_go_on()) return;
        const bool takes_new = folder.source() == Source::sendmail || sessions_.is_open();
        auto claimed = folder.claim(takes_new ? claim_batch + folder.deferred.size() : 0);
        if (error.empty()) error = folder.unclaimable();
        std::erase_if(folder.deferred, [still = std::set(claimed.begin(), claimed.end())](const auto& each) {
            return !still.contains(each.first);
        });
        std::erase_if(claimed, [&, now = Steady::now()](const Path& file) {
            return folder.in_flight.contains(file) ||
                   (folder.deferred.contains(file) && folder.deferred.at(file).next_try > now);
        });
        // The files of a batch are submitted concurrently, so that they share a commit.
        for (std::span rest(claimed); !rest.empty() && may_go_on();) {
            const auto batch = rest.first(std::min(rest.size(), commit_batch));
            rest = rest.subspan(batch.size());
            const auto fresh = remove_stored(folder, batch);
            for (const auto& file : fresh) keep_error(error, [&] { start_attempt(folder, file, stop); });
            if (auto failure = finish_attempts(folder, 1s); !failure.empty()) error = std::move(failure);
            remove_stored(folder, fresh);
        }
    });
    return error;
}

// Removes the files that have a receipt, and returns the others. Throws if the queue cannot be written.
std::vector<Path> PickupService::remove_stored(const MailFolder& folder, std::span<const Path> claimed) {
    std::vector<Path> stored, others;
    const auto error = driver_.commit([&](queues::Engine& engine) {
        for (const auto& file : claimed)
            (engine.receipts().find(receipt_for(folder, file)) != nullptr ? stored : others).push_back(file);
    });
    if (!error.empty()) throw std::runtime_error("the queue cannot be written: " + error);
    if (stored.empty()) return others;
    for (const auto& file : stored) remove(file);
    sync_folder(folder.path());
    for (const auto& file : stored)
        driver_.submit([key = receipt_for(folder, file)](queues::Engine& engine) { engine.receipts().erase(key); });
    return others;
}

void PickupService::start_attempt(WatchedFolder& folder, const Path& claimed, const std::stop_token& stop) {
    const auto settings = pipeline_.settings();
    const auto file = folder.read(claimed, 2 * settings->limits.message_size + 1_MB);  // it may be in UTF-16
    auto mail = read_mail(folder, file, *settings, *settings_());
    if (!mail) return set_aside(folder, claimed, mail.error().text);
    Attempt attempt{mail->solution.message, address_texts(mail->solution.recipients), Steady::now(), {}};
    auto prepared = submitter_.prepare(std::move(*mail));
    prepared.sent = file->written;
    prepared.receipt_key = receipt_for(folder, claimed);
    prepared.after_checks = [stop] {
        return stop.stop_requested() ? PolicyReply{{421, "4.3.2", "The server is stopping"}} : Refusal();
    };
    attempt.result = submitter_.start(std::move(prepared));
    folder.in_flight.emplace(claimed, std::move(attempt));
}

// Handles the attempts that end within `patience` of their start. Returns the last error.
std::string PickupService::finish_attempts(WatchedFolder& folder, Duration patience) {
    std::string error;
    for (auto each = folder.in_flight.begin(); each != folder.in_flight.end();) {
        auto& [claimed, attempt] = *each;
        const bool has_ended = attempt.result.wait_until(attempt.started + patience) == std::future_status::ready;
        if (has_ended) keep_error(error, [&] { handle_result(folder, claimed, attempt); });
        each = has_ended ? folder.in_flight.erase(each) : std::next(each);
    }
    return error;
}

void PickupService::handle_result(WatchedFolder& folder, const Path& claimed, Attempt& attempt) {
    const auto result = attempt.result.get();
    if (result) {
        folder.deferred.erase(claimed);
        if (result->is_discarded) remove(claimed);
        return;
    }
    const PolicyReply& refusal = result.error();
    if (refusal.status.permanent())
        return set_aside(folder, claimed, "it was refused with " + refusal.text(), &attempt);
    auto& deferral = folder.deferred[claimed];
    if (deferral.pause == 0ms || deferral.reason.by != refusal.by)
        submitter_.record_refusal(attempt.message, attempt.recipients,
                                  fmt::format("a file was deferred as {}: {}", claimed.string(), refusal.text()));
    const auto pause = std::clamp(2 * deferral.pause, retry_interval, max_deferral);
    deferral = {Steady::now() + pause, pause, refusal};
}

void PickupService::set_aside(const MailFolder& folder, const Path& claimed, const std::string& reason,
                              const Attempt* attempt) const {
    const auto detail =
        fmt::format("a file was set aside as {}: {}", folder.set_aside(claimed, reason).string(), reason);
    if (attempt != nullptr) return submitter_.record_refusal(attempt->message, attempt->recipients, detail);
    pipeline_.record_refusal({.time = wall_clock(),
                              .kind = EventKind::reject,
                              .subject = MailFolder::original_name(claimed),
                              .detail = printable(detail)});
}

}  // namespace waypost::receive
