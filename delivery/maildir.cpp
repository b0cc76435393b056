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

class TempFile {
public:
    explicit TempFile(const Path& path) : file_(path, O_WRONLY | O_CREAT | O_EXCL) {}
    TempFile(const TempFile&) = delete;
    TempFile& operator=(const TempFile&) = delete;
    ~TempFile() { ::unlink(file_.path().c_str()); }

    void write(std::string_view bytes) const { file_.write(bytes); }
    void share_with_group() const { permissions(file_.path(), std::filesystem::perms(0640)); }

    void write_lines(std::string text) const {
        std::erase(text, '\r');  // CR occurs only before LF
        file_.write(text);
    }

    void publish(const Path& path) const {
        static UnsyncedCopies unsynced;
        file_.sync();
        unsynced.clear(path.parent_path());
        if (::rename(file_.path().c_str(), path.c_str()) != 0) throw_file_error("create", path);
        try {
            sync_folder(path.parent_path());
        } catch (const std::system_error&) {
            unsynced.retract(path);
            throw;
        }
    }

private:
    File file_;
};

Result<Path, storage::BodyFault> write_copy(storage::BodyFiles& bodies, const Path& maildir, std::string_view hostname,
                                            const Message& message, const Recipient& recipient) {
    prepare(maildir);
    const auto serial = next_serial();
    const auto name =
        fmt::format("{}.M{}R{}.{}", serial / 1'000'000, serial % 1'000'000, message.id, hostname.substr(0, 100));
    const TempFile draft(maildir / "tmp" / name);
    auto hold = bodies.crash_watch().hold(message.id);
    draft.write_lines(delivery_headers(message, recipient));
    for (storage::MessageReader reader(bodies.folder(), message);;) {
        const auto piece = bodies.read(reader);
        if (!piece) return piece.error();
        if (piece->empty()) break;
        draft.write_lines(std::string(*piece));
    }
    hold.reset();
    draft.publish(maildir / "new" / name);
    return maildir;
}

}  // namespace

std::string delivery_headers(const Message& message, const Recipient& recipient) {
    return fmt::format("Return-Path: <{}>\nDelivered-To: {}\n", message.sender.text(), recipient.address.text());
}

queues::DeliveryResult deliver_to_drop_folder(const BlockingDelivery& job) {
    const Path& folder = job.transport.path;
    const auto name = fmt::format("{}-{}", job.message.id, next_serial());
    try {
        make_folders(folder);
        const TempFile draft(folder / ('.' + name + ".tmp"));
        draft.share_with_group();
        job.read(job.envelope_headers(), [&](std::string_view piece) { draft.write(piece); });
        draft.publish(folder / (name + ".eml"));
        return job.all_with({{250, "2.0.0", fmt::format("written to {}.eml", (folder / name).string())}});
    } catch (const storage::UnreadableBody& fault) {
        return job.unreadable(fault);
    } catch (const std::system_error& failure) {
        return job.failure(failure.what());
    }
}

queues::DeliveryResult deliver_to_maildirs(const BlockingDelivery& job) {
    const auto& recipients = job.recipients;
    const Path& root = job.transport.path;
    queues::DeliveryResult result;
    result.verdicts.resize(recipients.size());
    std::map<std::string, Outcome> done;  // several addresses may lead to one catch-all
    for (std::size_t i = 0; i < recipients.size(); ++i) {
        const Recipient& recipient = recipients[i];
        result.interrupted = job.stopping;
        if (result.interrupted) break;
        Outcome& outcome = done[recipient.mailbox];
        bool root_is_there = false;
        try {
            make_folders(root);
            root_is_there = true;
            if (recipient.mailbox.empty()) outcome = {{451, "4.3.5", "no mailbox is configured for this address"}};
            if (outcome.status.code == 0) {
                const auto written = write_copy(job.bodies, maildir_of(root, recipient.mailbox), job.settings.hostname,
                                                job.message, recipient);
                if (!written && written.error().damaged) result.damage = written.error().text;
                outcome = {written ? Status{250, "2.0.0", "delivered to " + written->string()}
                                   : Status{451, "4.3.0", written.error().text}};
            }
        } catch (const std::system_error& failure) {
            if (!root_is_there || concerns_whole_store(failure.code())) result.failure = failure.what();
            outcome = {{450, "4.2.0", failure.what()}};
        }
        if (!result.failure.empty() || !result.damage.empty()) break;
        result.verdicts[i] = {outcome};
    }
    return result;
}

}  // namespace waypost::delivery
