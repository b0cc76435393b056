#include "delivery/maildir.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "lib/model/ids.hpp"

namespace waypost::delivery {
namespace {

// The path comes from the configured mailbox, never from an address that a sender wrote.
Path maildir_of(const Path& root, std::string_view mailbox) {
    const auto at = mailbox.rfind('@');
    return root / mailbox.substr(at + 1) / mailbox.substr(0, at);
}

// Two deliveries must not both create a Maildir: the second could finish before the first had synced its folders.
void prepare(const Path& maildir) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    // tmp comes last: a kill may leave the last folder unsynced, and nothing in tmp must survive a power cut.
    for (const auto* folder : {"new", "cur", "tmp"}) make_folders(maildir / folder);
}

std::string start_of_name(std::int64_t serial) {
    return fmt::format("{}.M{:06}", serial / 1'000'000, serial % 1'000'000);
}

// A crash leaves drafts behind, and their message is then delivered again. Call it before a new draft is named.
void remove_drafts_of_earlier_runs(const Path& tmp, const Message& message) {
    static const auto first = next_serial();
    if (message.received.time_since_epoch() > std::chrono::microseconds(first)) return;
    for (const auto& entry : std::filesystem::directory_iterator(tmp))
        if (const auto name = entry.path().filename().string();
            name < start_of_name(first) && name.find('R' + message.id + '.') != std::string::npos)
            ::unlink(entry.path().c_str());
}

bool concerns_whole_store(std::error_code error) {
    return error == std::errc::no_space_on_device || error == std::errc::read_only_file_system ||
           error == std::errc::io_error || error == std::errc::too_many_files_open ||
           error == std::errc::too_many_files_open_in_system;
}

// Copies that were in `new` when its sync failed. They will be delivered again, so they are deleted, and the folder
// gets no more copies until it can be synced. Otherwise a mail reader could pick up one copy for each retry.
class UnsyncedCopies {
public:
    void retract(const Path& copy) {
        ::unlink(copy.c_str());
        const std::lock_guard lock(mutex_);
        by_folder_.emplace(copy.parent_path(), copy);
    }

    // Throws while the folder still fails.
    void clear(const Path& folder) {
        const std::lock_guard lock(mutex_);
        const auto [first, last] = by_folder_.equal_range(folder);
        if (first == last) return;
        for (auto each = first; each != last; ++each)
            if (::unlink(each->second.c_str()) != 0 && errno != ENOENT) throw_file_error("remove", each->second);
        sync_folder(folder);
        by_folder_.erase(first, last);
    }

private:
    std::mutex mutex_;
    std::multimap<Path, Path> by_folder_;
};

// A file that is removed again unless it is published.
class Draft {
public:
    explicit Draft(const Path& path) : path_(path), file_(path, O_WRONLY | O_CREAT | O_EXCL) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() { ::unlink(path_.c_str()); }

    void write(std::string_view bytes) const { file_.write(bytes); }
    void share_with_group() const { permissions(path_, std::filesystem::perms(0640)); }

    void write_lines(std::string text) const {
        std::erase(text, '\r');  // CR occurs only before LF
        file_.write(text);
    }

    void sync_and_close() { std::exchange(file_, {}).sync(); }

    void publish(const Path& path) const {
        static UnsyncedCopies unsynced;
        unsynced.clear(path.parent_path());
        if (::rename(path_.c_str(), path.c_str()) != 0) throw_file_error("create", path);
        try {
            sync_folder(path.parent_path());
        } catch (const std::system_error&) {
            unsynced.retract(path);
            throw;
        }
    }

private:
    Path path_;
    File file_;
};

// A crash repeats every copy that a reader can already see, so none is published before all are written.
class MaildirDelivery {
public:
    explicit MaildirDelivery(const BlockingDelivery& job) : job_(job) {}

    queues::DeliveryResult run() {
        for (const Recipient& recipient : job_.recipients) {
            if (is_interrupted() || !result_.failure.empty() || !result_.damage.empty()) break;
            if (const auto [at, is_new] = copies_.try_emplace(recipient.mailbox); is_new)
                attempt(at->second, [&, &copy = at->second] { write(copy, recipient); });
        }
        for (auto& [mailbox, copy] : copies_)
            if (copy.draft && !is_interrupted()) attempt(copy, [&, &written = copy] { publish(written); });
        for (const Recipient& recipient : job_.recipients) {
            const auto found = copies_.find(recipient.mailbox);
            result_.verdicts.push_back(found != copies_.end() ? found->second.verdict : std::nullopt);
        }
        return std::move(result_);
    }

private:
    struct Copy {
        Path maildir;  // empty until the store's folder is known to exist
        std::string name;
        std::optional<Draft> draft;
        std::optional<RecipientVerdict> verdict;

        void decide(Status status) { verdict = {Outcome{std::move(status)}}; }
    };

    bool is_interrupted() { return result_.interrupted = job_.stopping; }

    void attempt(Copy& copy, const auto& step) {
        try {
            step();
        } catch (const storage::UnreadableBody& fault) {
            if (fault.damaged) result_.damage = fault.what();
            if (!fault.damaged) copy.decide({451, "4.3.0", fault.what()});
            copy.draft.reset();
        } catch (const std::system_error& failure) {
            const bool is_of_store = copy.maildir.empty() || concerns_whole_store(failure.code());
            if (is_of_store) result_.failure = failure.what();
            if (!is_of_store) copy.decide({450, "4.2.0", failure.what()});
            copy.draft.reset();
        }
    }

    void write(Copy& copy, const Recipient& recipient) const {
        const Message& message = job_.message;
        make_folders(job_.transport.path);
        if (recipient.mailbox.empty()) return copy.decide({451, "4.3.5", "no mailbox is configured for this address"});
        copy.maildir = maildir_of(job_.transport.path, recipient.mailbox);
        prepare(copy.maildir);
        remove_drafts_of_earlier_runs(copy.maildir / "tmp", message);
        copy.name =
            fmt::format("{}R{}.{}", start_of_name(next_serial()), message.id, job_.settings.hostname.substr(0, 100));
        Draft& draft = copy.draft.emplace(copy.maildir / "tmp" / copy.name);
        auto hold = job_.bodies.crash_watch().hold(message.id);
        job_.read(delivery_headers(message, recipient),
                  [&](std::string_view piece) { draft.write_lines(std::string(piece)); });
        hold.reset();
        draft.sync_and_close();
    }

    static void publish(Copy& copy) {
        copy.draft->publish(copy.maildir / "new" / copy.name);
        copy.decide({250, "2.0.0", "delivered to " + copy.maildir.string()});
    }

    const BlockingDelivery& job_;
    std::map<std::string, Copy> copies_;  // by mailbox, since several addresses may lead to one catch-all
    queues::DeliveryResult result_;
};

}  // namespace

std::string delivery_headers(const Message& message, const Recipient& recipient) {
    return fmt::format("Return-Path: <{}>\nDelivered-To: {}\n", message.sender.text(), recipient.address.text());
}

queues::DeliveryResult deliver_to_drop_folder(const BlockingDelivery& job) {
    const Path& folder = job.transport.path;
    const auto name = fmt::format("{}-{}", job.message.id, next_serial());
    try {
        make_folders(folder);
        Draft draft(folder / ('.' + name + ".tmp"));
        draft.share_with_group();
        job.read(job.envelope_headers(), [&](std::string_view piece) { draft.write(piece); });
        draft.sync_and_close();
        draft.publish(folder / (name + ".eml"));
        return job.all_with({{250, "2.0.0", fmt::format("written to {}.eml", (folder / name).string())}});
    } catch (const storage::UnreadableBody& fault) {
        return job.unreadable(fault);
    } catch (const std::system_error& failure) {
        return job.failure(failure.what());
    }
}

queues::DeliveryResult deliver_to_maildirs(const BlockingDelivery& job) {
    return MaildirDelivery(job).run();
}

}  // namespace waypost::delivery
