#include "migration/toml_writer.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/base/sorting.hpp"
#include "lib/base/text.hpp"

namespace waypost::migration {
namespace {

constexpr std::size_t width = 110, longest_inline_list = 24, most_inline_recipients = 12;

constexpr auto section_order =
    words("", "listener", "client", "tls", "tls.sni", "auth", "user", "sendmail", "pickup", "limits", "rate_limits",
          "rate_limits.strangers", "domain", "directory", "store", "mailbox", "group", "connector", "retry", "timeouts",
          "dns", "ndr", "milter", "rewrite", "rule");

std::string toml_string(std::string_view raw) {
    auto text = printable(raw);
    for (auto at = text.size(); at > 1; --at)  // only $$ and ${ are special
        if (text[at - 2] == '$' && (text[at - 1] == '$' || text[at - 1] == '{')) text.insert(at - 2, "$");
    const bool is_plainer = text.find('\\') != std::string::npos && text.find('\'') == std::string::npos;
    return is_plainer ? '\'' + text + '\'' : serialize(json::string(text));
}

class TomlWriter {
public:
    explicit TomlWriter(Draft& draft) : draft_(draft), main_(draft.target.file.filename().string()) {}

    WrittenDraft write() {
        result_.files = draft_.files;
        std::vector<Block*> sorted;
        for (auto& block : draft_.blocks)
            if (!block.keys.empty()) sorted.push_back(&block);
        sort_stably(sorted, [](const Block* each) { return std::ranges::find(section_order, each->kind); });
        const auto is_recipient = [](const Block* each) { return each->kind == "mailbox" || each->kind == "group"; };
        const bool includes = std::cmp_greater(std::ranges::count_if(sorted, is_recipient), most_inline_recipients);
        const auto recipients = includes ? side_name("recipients.toml") : main_;

        write_preamble();
        for (Block* block : sorted) {
            write_block(is_recipient(block) ? recipients : main_, *block);
            if (includes && block->kind.empty()) put(main_, fmt::format("include = [{}]", toml_string(recipients)));
        }
        return std::move(result_);
    }

private:
    std::string side_name(std::string_view name) const {
        std::string stem;
        std::ranges::copy_if(draft_.target.file.stem().string(), std::back_inserter(stem), is_letter_or_digit);
        return fmt::format("{}-{}", stem, name);
    }

    void put(const std::string& file, std::string_view line) {
        (result_.files[file].text += line) += '\n';
        ++lines_[file];
    }

    void put_comment(const std::string& file, std::string_view text, std::string_view lead = "# ") {
        if (text.empty()) return;
        for (const auto& line : wrap(printable(text), width)) {
            put(file, std::string(lead) + line);
            if (lead != "# ") lead = "#   ";
        }
    }

    void write_preamble() {
        constexpr std::size_t most_listed = 25;
        put_comment(main_, fmt::format("Imported from {}.", draft_.source));
        std::size_t count = 0;
        for (const auto& [origin, finding] : draft_.report.findings()) {
            if (finding.outcome < Outcome::needs_file || ++count > most_listed) continue;
            if (count == 1) put(main_, "# To do before the switch:");
            put_comment(main_, fmt::format("{}: {}", origin.name, finding.note), "# - ");
        }
        if (count > most_listed) put(main_, fmt::format("# - and {} more, as the import listed", count - most_listed));
    }

    void write_block(const std::string& file, Block& block) {
        const std::string off = block.is_off ? "# " : "";
        if (lines_[file] > 0) put(file, "");
        put_comment(file, block.comment);
        result_.places[{file, lines_[file] + 1}] = {&block};
        if (!block.kind.empty()) put(file, off + (block.is_entry ? "[[" + block.kind + "]]" : '[' + block.kind + ']'));
        for (const auto& key : block.keys) {
            const auto lines = lines_of(block, key);
            const auto remark = printable(key.comment);
            const bool fits = lines.size() == 1 && std::max<std::size_t>(lines[0].size(), 36) + remark.size() < width;
            if (!fits) put_comment(file, remark);
            result_.places[{file, lines_[file] + 1}] = {&block, key.name};
            for (const auto& line : lines)
                put(file, off + (fits && !remark.empty() ? fmt::format("{:<36} # {}", line, remark) : line));
        }
    }

    std::vector<std::string> lines_of(Block& block, const Block::Key& key) {
        const auto scalar = [](const json::value& value) {
            return value.is_string() ? toml_string(value.get_string()) : serialize(value);
        };
        const auto* list = key.value.if_array();
        if (list == nullptr) return {fmt::format("{} = {}", key.name, scalar(key.value))};
        if (const auto file = list_file(block, key); !file.empty())
            return {fmt::format("{} = [{}]", key.name, toml_string("file:" + file))};
        std::vector<std::string> lines{key.name + " = ["};
        for (const auto& each : *list) {
            const auto item = scalar(each) + (&each == &list->back() ? "" : ",");
            const bool is_first = &each == list->begin();
            if (!is_first && lines.back().size() + item.size() > width) lines.emplace_back("   ");
            lines.back() += (is_first ? "" : " ") + item;
        }
        lines.back() += ']';
        return lines;
    }

    // Returns the file's name, or nothing if the list stays in place.
    std::string list_file(Block& block, const Block::Key& key) {
        if (key.value.get_array().size() <= longest_inline_list || key.name == "command") return "";
        std::string text;
        for (const auto& each : key.value.get_array()) {
            if (each.as_string().find_first_of(" \t#$") != json::string::npos) return "";
            (text += printable(each.get_string())) += '\n';
        }
        auto& name = lists_[text];
        if (!name.empty()) return name;
        name = side_name(fmt::format("{}-{}.txt", key.name, lists_.size()));
        result_.files[name] = {std::move(text)};
        result_.places[{name, 1}] = {&block, key.name};
        return name;
    }

    Draft& draft_;
    std::string main_;
    WrittenDraft result_;
    std::map<std::string, std::size_t> lines_;  // by file
    std::map<std::string, std::string> lists_;  // the name of each file, by its content
};

}  // namespace

WrittenDraft write_toml(Draft& draft) {
    return TomlWriter(draft).write();
}

}  // namespace waypost::migration
