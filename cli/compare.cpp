// `waypost compare`: reads the old server's logs, and prints what this configuration would do otherwise.
#include <re2/re2.h>
#include <unistd.h>

#include <ranges>

#include "cli/actions.hpp"
#include "lib/base/sorting.hpp"
#include "migration/comparison.hpp"
#include "migration/logs/log_file.hpp"
#include "migration/report.hpp"

namespace waypost::cli {
namespace {

// A terminal gets one line that changes, and a log a line every ten seconds.
class ReadProgress {
public:
    explicit ReadProgress(const std::vector<Path>& files) {
        for (const auto& file : files) total_ += size_of(file);
    }
    ReadProgress(const ReadProgress&) = delete;
    ReadProgress& operator=(const ReadProgress&) = delete;
    ~ReadProgress() {
        if (is_terminal_) std::fputs("\r\x1b[K", stderr);
    }

    void show(std::uint64_t of_this_file) {
        if (Steady::now() < last_ + (is_terminal_ ? Duration(200ms) : 10s)) return;
        last_ = Steady::now();
        fmt::print(stderr, "{}Read {}{}{}", is_terminal_ ? "\r\x1b[K" : "", rough_size(done_ + of_this_file),
                   total_ > 0 ? " of " + rough_size(total_) : "", is_terminal_ ? "" : "\n");
    }
    void finish(const Path& file) { done_ += size_of(file); }

private:
    static std::uint64_t size_of(const Path& file) { return is_regular_file(file) ? file_size(file) : 0; }

    bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
    std::uint64_t total_ = 0, done_ = 0;
    Steady::time_point last_ = Steady::now();
};

// Returns the warnings.
std::vector<std::string> read_logs(std::vector<Path> files, migration::Comparison& comparison) {
    // mail.log.2.gz comes before mail.log.1, so that a message is followed from one file into the next.
    sort_stably(files, [](const Path& file) {
        int age = 0;
        return RE2::PartialMatch(file.string(), R"(\.(\d{1,3})(?:\.gz)?$)", &age) ? -age : 0;
    });
    const auto observer = std::bind_front(&migration::Comparison::add, &comparison);
    const std::array readers{migration::windows_log_reader(observer), migration::postfix_log_reader(observer)};
    ReadProgress progress(files);
    std::vector<std::string> warnings;
    for (const auto& file : files) {
        bool is_known = false;
        const auto read = [&](std::string_view line) { is_known |= readers[0]->read(line) || readers[1]->read(line); };
        if (auto warning = migration::read_log_file(file, read, std::bind_front(&ReadProgress::show, &progress));
            !warning.empty())
            warnings.push_back(printable(warning));
        if (!is_known)
            warnings.push_back(printable(file.string()) +
                               " has no line of Postfix, of Exchange's tracking or protocol log, or of IIS's W3C log");
        for (const auto& reader : readers) reader->end_file();
        progress.finish(file);
    }
    return warnings;
}

void print_changes(const json::object& report, std::string_view key, std::string_view heading, bool shows_all) {
    constexpr std::size_t most_shown = 20;
    const auto groups = rows(report, key);
    std::uint64_t total = 0;
    for (const auto& each : groups) total += number(each, "count");
    fmt::print("\n{}: {}\n", paint(heading, Colour::bold), total == 0 ? "none" : pluralize(total, "recipient"));
    const bool is_route = key == "routed_elsewhere";
    TextTable table({{"COUNT", Fit::number},
                     {is_route ? "BEFORE" : "CLIENT", Fit::cut},
                     {key == "newly_accepted" ? "BEFORE" : "NOW", Fit::cut},
                     {"EXAMPLE", Fit::optional}});
    for (const auto& each : groups | std::views::take(shows_all ? groups.size() : most_shown))
        table.add({text(each, "count"),
                   is_route                      ? text(each, "before")
                   : text(each, "login").empty() ? text(each, "client")
                                                 : "login " + text(each, "login"),
                   text(each, key == "newly_accepted" ? "before" : "now"),
                   fmt::format("<{}> to <{}>", text(each, "sender"), text(each, "recipient"))});
    if (total > 0) table.print("");
    if (!shows_all && groups.size() > most_shown)
        fmt::print("and {} more; --all lists them\n", groups.size() - most_shown);
}

void print_comparison(const json::object& report, bool shows_all, const std::optional<std::string>& devices_file) {
    fmt::print("The logs have {}. For {}, this configuration would accept or refuse as the old server did.\n",
               pluralize(number(report, "recipient_count"), "recipient"), number(report, "same_count"));
    print_changes(report, "refused", "Would now be refused", shows_all);
    print_changes(report, "newly_accepted", "Would now be accepted", shows_all);
    print_changes(report, "routed_elsewhere", "Would go elsewhere", shows_all);
    const auto devices = rows(report, "devices");
    fmt::print(
        "\n{}: {}, of which {} would have mail refused. {}\n", paint("Devices", Colour::bold), devices.size(),
        std::ranges::count_if(devices, [](auto& each) { return number(each, "refused_count") > 0; }),
        devices_file ? fmt::format("They are in {}.", printable(*devices_file)) : "--devices FILE saves them as CSV.");
    if (!listed(report, "skipped").empty()) print_paragraph("Not tried: ", listed(report, "skipped") + '.');
    if (const auto count = number(report, "not_compared_count"); count > 0)
        fmt::print("Those checks may explain {} of the old server, which were not compared.\n",
                   pluralize(count, "refusal"));
    if (const auto count = number(report, "ways_not_compared_count"); count > 0)
        fmt::print("For {} that would go by MX, the hosts were not looked up or not found.\n",
                   pluralize(count, "recipient"));
    if (const auto count = number(report, "without_addresses_count"); count > 0)
        fmt::print("For {} the log has no address; turn on the field cs-uri-query in IIS.\n",
                   pluralize(count, "recipient"));
}

}  // namespace

int compare(Invocation& call) {
    const auto config = config::load_config(call.config_file, config::KeyLoading::outgoing);
    migration::Comparison comparison(config);
    std::vector<std::string> warnings;
    try {
        warnings = read_logs(files_named(call, "logs"), comparison);
    } catch (const migration::InputError& failure) {
        throw CommandError(failure.what(), 2);
    }
    auto report = comparison.conclude();
    // An empty comparison must not pass for one without differences.
    if (number(report, "recipient_count") + number(report, "without_addresses_count") == 0)
        throw CommandError(warnings.empty() ? "the logs have no mail that was received or refused"
                                            : fmt::to_string(fmt::join(warnings, "\n")),
                           2);
    const auto devices_file = call.take("devices");
    if (devices_file) {
        std::string csv = "name,address,recipients\r\n";
        for (const auto& each : rows(report, "devices"))
            csv += fmt::format("{},{},{}\r\n", text(each, "name"), text(each, "address"), text(each, "recipients"));
        replace_file(absolute(Path(*devices_file)), csv, 0644);
    }
    report["warnings"] = json_list(warnings);
    if (call.as_json) return answer_in_json(report);
    for (const auto& warning : warnings) fmt::print(stderr, "waypost: warning: {}\n", warning);
    print_comparison(report, call.take("all").has_value(), devices_file);
    return 0;
}

}  // namespace waypost::cli
