#include "lib/base/log.hpp"

#include <boost/json/serialize.hpp>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "lib/base/file.hpp"
#include "lib/base/thread_pool.hpp"

namespace waypost::log {
namespace {

constexpr std::size_t max_pending_bytes = 16_MB;

struct LogLine {
    Time time;
    Level level;
    std::string log;  // the log's name; empty for the main log
    std::string tag, text;
};

std::string json_string(boost::json::string_view text) {
    return boost::json::serialize(text);
}

// systemd names the journal's stream by its device and inode, and reads a priority before each line (sd-daemon(3)).
bool is_journal(int descriptor) {
    struct stat own{};
    const char* named = std::getenv("JOURNAL_STREAM");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    return named != nullptr && ::fstat(descriptor, &own) == 0 && fmt::format("{}:{}", own.st_dev, own.st_ino) == named;
}

std::string render(const LogLine& line, Format format) {
    const auto time = rfc3339(line.time), tag = printable(line.tag), text = printable(line.text);
    if (format == Format::text) {
        if (!line.log.empty()) return fmt::format("{} {} {}\n", time, tag, text);
        return fmt::format("{} {} {}: {}\n", time, name_of(line.level), tag, text);
    }
    return fmt::format("{{\"time\":\"{}\",\"level\":\"{}\",\"{}\":{},\"text\":{}}}\n", time, name_of(line.level),
                       line.log.empty() ? "component" : "about", json_string(tag), json_string(text));
}

// spdlog's own asynchronous logger wakes its thread for every line; this one wakes it for a batch.
class AsyncLogger {
public:
    void configure(const Settings& settings) {
        const std::lock_guard lock(output_mutex_);
        settings_ = settings;
        to_journal_ = settings.file.empty() &&
                      is_journal(settings.output == Output::standard_output ? STDOUT_FILENO : STDERR_FILENO);
        files_.clear();
    }

    void add(LogLine line) {
        const std::lock_guard lock(mutex_);
        if (pending_bytes_ > max_pending_bytes) {
            ++dropped_;
            return;
        }
        pending_bytes_ += sizeof line + line.text.size();
        pending_.push_back(std::move(line));
        if (pending_.size() == 1) added_.notify_one();
    }

    void flush() {
        const std::lock_guard output_lock(output_mutex_);
        std::map<std::string, std::string> texts;
        for (const auto& line : take()) {
            auto& text = texts[line.log];
            if (to_journal_ && line.log.empty())
                text += words("<7>", "<6>", "<4>", "<3>").at(static_cast<std::size_t>(line.level));
            text += render(line, settings_.format);
            if (text.size() > std::min(64_KB, settings_.rotate_size / 8)) append(line.log, std::exchange(text, {}));
        }
        for (const auto& [name, text] : texts) append(name, text);
    }

private:
    std::vector<LogLine> take() {
        const std::lock_guard lock(mutex_);
        if (const auto dropped = std::exchange(dropped_, 0)) {
            pending_.push_back({wall_clock(), Level::warning, "", "server",
                                fmt::format("{} dropped: the log is not keeping up", pluralize(dropped, "log line"))});
        }
        pending_bytes_ = 0;
        return std::exchange(pending_, {});
    }

    void append(const std::string& name, std::string_view text) {
        if (name.empty() && settings_.file.empty()) {
            auto* const stream = settings_.output == Output::standard_output ? stdout : stderr;
            std::fwrite(text.data(), 1, text.size(), stream);
            std::fflush(stream);
            return;
        }
        try {
            auto& file = files_[name];
            if (!file) file = open(name.empty() ? settings_.file : settings_.directory / (name + ".log"));
            file->log(spdlog::details::log_msg({}, spdlog::level::info, text));
            file->flush();
            error_reported_ = false;
        } catch (const std::exception& failure) {
            files_.erase(name);
            if (name.empty()) std::fwrite(text.data(), 1, text.size(), stderr);
            if (!std::exchange(error_reported_, true)) std::fprintf(stderr, "waypost: log: %s\n", failure.what());
        }
    }

    std::unique_ptr<spdlog::sinks::sink> open(const Path& path) const {
        make_folders(path.parent_path());
        auto sink = std::make_unique<spdlog::sinks::rotating_file_sink_st>(path.string(), settings_.rotate_size,
                                                                           settings_.rotate_count);
        sink->set_formatter(std::make_unique<spdlog::pattern_formatter>("%v", spdlog::pattern_time_type::utc, ""));
        return sink;
    }

    void run(const std::stop_token& stop) {
        name_this_thread("log");
        while (!stop.stop_requested()) {
            {
                std::unique_lock lock(mutex_);
                added_.wait(lock, stop, [&] { return !pending_.empty(); });
            }
            flush();
            std::this_thread::sleep_for(10ms);
        }
        flush();
    }

    std::mutex mutex_;
    std::condition_variable_any added_;
    std::vector<LogLine> pending_;
    std::size_t pending_bytes_ = 0, dropped_ = 0;

    std::mutex output_mutex_;
    Settings settings_;
    std::map<std::string, std::unique_ptr<spdlog::sinks::sink>> files_;
    bool error_reported_ = false, to_journal_ = false;

    std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

AsyncLogger& logger() {
    static AsyncLogger instance;
    return instance;
}

// Nothing is logged until a server calls configure(), because CLI commands print their own output.
std::atomic<bool> configured{false};
std::array<std::atomic<Level>, names_of(Component{}).size()> levels;

}  // namespace

void configure(const Settings& settings) {
    logger().configure(settings);
    for (auto& level : levels) level = settings.level;
    for (const auto& [component, level] : settings.levels) set_level(component, level);
    configured = true;
}

void flush() {
    if (configured) logger().flush();
}

Level level_of(Component component) {
    return configured ? levels.at(static_cast<std::size_t>(component)).load() : Level::off;
}

void set_level(Component component, Level level) {
    levels.at(static_cast<std::size_t>(component)) = level;
}

void write(Level level, Component component, std::string_view text) {
    logger().add({wall_clock(), level, "", std::string(name_of(component)), std::string(text)});
}

void write_to(const std::string& name, std::string_view tag, std::string_view text) {
    if (configured) logger().add({wall_clock(), Level::info, name, std::string(tag), std::string(text)});
}

}  // namespace waypost::log
