// `waypost import postfix`, `exchange` and `iis`: write a configuration from that of another server.
#include <ranges>

#include "cli/actions.hpp"
#include "cli/new_config.hpp"
#include "cli/secret_files.hpp"
#include "migration/importers.hpp"
#include "migration/input.hpp"
#include "migration/result.hpp"

namespace waypost::cli {
namespace {

using migration::Outcome;

migration::InputFile input_file(const Path& path) {
    return {printable(path.filename().string()), migration::read_input(path)};
}

// A password or a login that the operator has filled in since an earlier import must not be lost.
void write_side_files(const migration::Imported& imported, const Path& config_file) {
    for (const auto& [name, file] : imported.files) {
        const Path path = config_file.parent_path() / name;
        if (exists(path) && (file.is_placeholder || read_file(path) == file.text)) continue;
        if (exists(path)) rename(path, path.string() + ".old");
        file.is_secret ? write_secret_file(path, file.text, config_file) : replace_file(path, file.text, 0644);
    }
}

void print_findings(const migration::Report& report, bool shows_all) {
    std::map<Outcome, std::size_t> counts;
    for (const auto& [origin, finding] : report.findings()) ++counts[finding.outcome];
    for (const auto& [outcome, heading] : {std::pair{Outcome::not_needed, "Not needed"},
                                           {Outcome::converted, "Converted"},
                                           {Outcome::needs_file, "In need of a file or a value"},
                                           {Outcome::unsupported, "Unsupported"}}) {
        if (counts[outcome] == 0 || (!shows_all && outcome < Outcome::needs_file)) continue;
        fmt::print("{}\n", paint(heading, outcome < Outcome::needs_file    ? Colour::bold
                                          : outcome == Outcome::needs_file ? Colour::yellow
                                                                           : Colour::red));
        for (const auto& [origin, finding] : report.findings())
            if (finding.outcome == outcome)
                print_paragraph("- ", printable(fmt::format("{}{}: {}: {}", origin.file,
                                                            origin.line > 0 ? fmt::format(":{}", origin.line) : "",
                                                            origin.name, finding.note)));
        fmt::print("\n");
    }
    fmt::print("Settings: {} converted, {} not needed, {} in need of a file, {} unsupported.{}\n",
               counts[Outcome::converted], counts[Outcome::not_needed], counts[Outcome::needs_file],
               counts[Outcome::unsupported], shows_all ? "" : " --all lists each.");
}

int import_with(Invocation& call, const std::function<migration::Draft(const migration::Target&)>& importer) {
    const Path file = absolute(call.config_file);
    refuse_to_replace(file, call);
    const migration::Target target{file, call.take("data_dir").value_or(standard_data_dir()), machine_name(),
                                   standard_user()};
    const auto imported = [&] {
        try {
            return migration::finish(importer(target));
        } catch (const migration::InputError& failure) {
            throw CommandError(failure.what(), 2);
        }
    }();
    write_new_config(file, imported.text);
    write_side_files(imported, file);

    if (call.as_json) {
        json::array settings, files;
        for (const auto& [origin, finding] : imported.report.findings())
            settings.push_back({{"file", printable(origin.file)},
                                {"line", origin.line},
                                {"name", printable(origin.name)},
                                {"outcome", name_of(finding.outcome)},
                                {"note", finding.note}});
        for (const auto& [name, side_file] : imported.files) files.emplace_back(name);
        return answer_in_json({{"file", printable(file.string())},
                               {"files", files},
                               {"warnings", json_list(imported.warnings)},
                               {"settings", std::move(settings)}});
    }
    print_findings(imported.report, call.take("all").has_value());
    for (const auto& warning : imported.warnings) fmt::print(stderr, "waypost: warning: {}\n", printable(warning));
    fmt::print("Wrote {}{}.\nRead it, then run `waypost compare` on the old server's logs, and `waypost doctor`.\n",
               printable(file.string()),
               imported.files.empty()
                   ? ""
                   : fmt::format(", and beside it {}", fmt::join(imported.files | std::views::keys, ", ")));
    return 0;
}

}  // namespace

int import_postfix(Invocation& call) {
    return import_with(call, std::bind_front(migration::import_postfix, Path(*call.take("folder"))));
}

int import_exchange(Invocation& call) {
    return import_with(call, [&](const migration::Target& target) {
        std::vector<migration::InputFile> files;
        for (const auto& path : files_named(call, "files")) files.push_back(input_file(path));
        return migration::import_exchange(files, target);
    });
}

int import_iis(Invocation& call) {
    return import_with(call, [&](const migration::Target& target) {
        return migration::import_iis(input_file(*call.take("file")), target);
    });
}

std::vector<Path> files_named(const Invocation& call, std::string_view argument) {
    std::vector<Path> files;
    for (const auto& name : call.arguments.at(argument).as_array()) {
        const Path path(name.as_string().c_str());
        if (path != "-" && !exists(path)) throw CommandError(printable(path.string()) + " does not exist", 2);
        if (!is_directory(path)) files.push_back(path);
        if (!is_directory(path)) continue;
        const auto first = std::ssize(files);
        for (const auto& entry : std::filesystem::recursive_directory_iterator(path))
            if (entry.is_regular_file()) files.push_back(entry.path());
        std::sort(files.begin() + first, files.end());
    }
    return files;
}

}  // namespace waypost::cli
