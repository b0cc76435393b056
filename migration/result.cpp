#include "migration/result.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <cstdlib>

#include "config/config.hpp"
#include "migration/toml_writer.hpp"

namespace waypost::migration {
namespace {

// The parser reads the files that a configuration names, so they are tried in a private folder first.
class ScratchFolder {
public:
    ScratchFolder() {
        auto name = (std::filesystem::temp_directory_path() / "waypost-import-XXXXXX").string();
        if (::mkdtemp(name.data()) == nullptr) throw_file_error("create", name);
        path_ = name;
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        remove_all(path_, ignored);
    }

    const Path& path() const { return path_; }

private:
    Path path_;
};

void trust_nobody(Draft& draft, const Origin& cause) {
    for (auto& block : draft.blocks) {
        if (block.kind == "client" || block.kind == "auth") block.is_off = true;
        if (block.kind == "listener") {
            const bool needed_login = block.find("auth") != nullptr && block.find("auth")->value == "required";
            std::erase_if(block.keys,
                          [](auto& key) { return key.name == "relay_networks" || key.name.starts_with("auth"); });
            if (needed_login) block.set("clients_only", true);
        }
    }
    draft.report.unsupported(cause, "since this limited who may relay, no client is trusted until you mend it");
}

// Returns false if the error points at nothing that could be left out.
bool leave_out_cause(Draft& draft, const WrittenDraft& written, const std::string& error) {
    std::string file, reason;
    std::size_t line = 0;
    if (!RE2::PartialMatch(error, R"(^.*?/([^/:]+):(\d+): *(.*))", &file, &line, &reason)) return false;
    const auto next = written.places.upper_bound({file, line});
    if (next == written.places.begin() || std::prev(next)->first.first != file) return false;
    const auto& [block, name] = std::prev(next)->second;
    const auto* key = block->find(name);
    const bool is_optional = key != nullptr && key->origin;
    const Origin origin = is_optional ? *key->origin : block->origin;
    if (!is_optional && (block->kind.empty() || block->is_off)) return false;
    if (is_optional) std::erase_if(block->keys, [&wanted = name](auto& each) { return each.name == wanted; });
    block->is_off = !is_optional;
    draft.report.unsupported(origin, "was left out, because " + reason);
    if (block->limits_relaying) trust_nobody(draft, origin);
    return true;
}

void ensure_listener(Draft& draft) {
    if (std::ranges::any_of(draft.blocks, [](const Block& each) { return each.kind == "listener" && !each.is_off; }))
        return;
    draft
        .add_named("listener", "smtp", {},
                   "Waypost needs a listener. This one is for this machine, and relays nothing.")
        .set("address", "127.0.0.1:25");
}

}  // namespace

Imported finish(Draft draft) {
    constexpr int most_faults = 300;
    const ScratchFolder scratch;
    const auto name = draft.target.file.filename().string();
    const auto as_installed = [&](std::string text) {
        RE2::GlobalReplace(&text, RE2::QuoteMeta(scratch.path().string() + '/'), "");
        return text;
    };
    for (int faults = 0;; ++faults) {
        ensure_listener(draft);
        auto written = write_toml(draft);
        for (const auto& [each, file] : written.files)
            File(scratch.path() / each, O_WRONLY | O_CREAT | O_TRUNC).write(file.text);
        try {
            auto warnings = config::load_config(scratch.path() / name, config::KeyLoading::all).warnings;
            std::ranges::transform(warnings, warnings.begin(), as_installed);
            auto text = std::move(written.files.extract(name).mapped().text);
            return {std::move(text), std::move(written.files), std::move(draft.report), std::move(warnings)};
        } catch (const config::ConfigError& error) {
            if (faults == most_faults || !leave_out_cause(draft, written, error.what()))
                throw InputError("no valid configuration comes of it: " + as_installed(error.what()));
        }
    }
}

}  // namespace waypost::migration
