#include "config/section.hpp"

#include <boost/json/serialize.hpp>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <cstdlib>
#include <list>

#include "config/access_table.hpp"
#include "config/config.hpp"
#include "config/list_file.hpp"
#include "config/syntax_hints.hpp"

namespace waypost::config {

// An unknown key is reported only after the rest has been read, so that the message can name the sections that have it.
struct Section::Keys {
    struct Unknown {
        std::string key, place, known_there;
    };

    std::map<std::string, std::string> by_section;  // "[limits]" or "[[client]]"; empty for the top of the main file
    std::optional<Unknown> unknown;
    Findings findings;

    void refuse_unknown() const;
};

struct Section::Source {
    const Path& file;
    const Path& folder;
    Keys& keys;
    const toml::table& table;

    Source within(const toml::table& inner) const { return {file, folder, keys, inner}; }
};

namespace {

std::string_view line_of(std::string_view text, std::size_t number) {
    for (; number > 1; --number) text = split_once(text, '\n').second;
    return trim(split_once(text, '\n').first);
}

bool mentions_secret(std::string_view text) {
    return std::ranges::any_of(words("password", "secret"),
                               [&](auto word) { return lower(text).find(word) != std::string::npos; });
}

toml::table parse_toml(std::string_view text, const Path& file) {
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        const auto line = error.source().begin.line;
        const auto hint = syntax_hint(line_of(text, line));
        if (mentions_secret(line_of(text, line)))
            throw ConfigError(fmt::format(
                "{}:{}: this is not valid TOML in UTF-8{}{}; a password with \\ or \" goes in single quotes",
                file.string(), line, hint.empty() ? "" : ": ", hint));
        throw ConfigError(fmt::format("{}:{}: this is not valid TOML in UTF-8: {}\n  {}", file.string(), line,
                                      hint.empty() ? printable(error.description()) : std::string(hint),
                                      printable(line_of(text, line), 200)));
    }
}

}  // namespace

void Section::Keys::refuse_unknown() const {
    if (!unknown) return;
    const auto& [key, place, known_there] = *unknown;
    const bool is_section = by_section.contains('[' + key + ']') || by_section.contains("[[" + key + "]]");
    std::vector<std::string_view> homes;
    for (const auto& [section, keys] : by_section)
        if (std::ranges::count(split(keys, ' '), key) > 0 && !(section.empty() && is_section))
            homes.push_back(section.empty() ? std::string_view("the top of the main file, above the first [section]")
                                            : section);

    const auto known = split(known_there, ' ');
    auto harmless = known;
    std::erase(harmless, "discard");  // `disabled = true` must not become a rule that deletes mail
    auto hint = suggestion(key, harmless);
    if (!homes.empty()) hint = fmt::format(" here; it is a key of {}{}", fmt::join(homes, " and of "), hint);
    if ((key == "enabled" || key == "disabled") && std::ranges::count(known, "mode") > 0)
        hint = "; mode = \"off\" turns a rule off";
    if (hint.empty()) hint = fmt::format("; known here are {}", fmt::join(known, ", "));
    throw ConfigError(fmt::format("{} is not a known key{}", place, hint));
}

struct Section::Document {
    Document(Path path, std::string_view text, std::string_view top_keys, Keys& keys)
        : file(std::move(path)),
          table(parse_toml(text, file)),
          source{file, folder, keys, table},
          top(source, "", top_keys) {}

    Path file, folder = absolute(file).parent_path();
    toml::table table;
    Source source;
    Section top;
};

boost::json::object Section::read_document(std::string_view text, const Path& file, std::string_view keys,
                                           const Reader& reader) {
    Keys all{.by_section = {{"", std::string(keys)}}, .findings = {.sources = {{absolute(file), text}}}};
    Document document(file, text, keys, all);
    try {
        reader(document.top);
    } catch (const std::runtime_error&) {
        all.refuse_unknown();  // a misspelt key is the likely cause of a missing one
        throw;
    }
    all.refuse_unknown();
    return std::move(document.top.described_);
}

// The key is not recorded: `config show` lists the included entries instead.
void Section::include(std::string_view key, std::string_view keys) {
    const auto kind = values::path(folder());
    for (const auto& item : scalars(key, true, kind.expected)) {
        try {
            const auto wanted = parsed(key, item, kind);
            // Notepad adds the ending, and Explorer hides it.
            for (const auto& file :
                 wanted.extension() == ".toml" ? files_matching(Path(wanted) += ".txt") : std::vector<Path>())
                if (exists(file))
                    findings().warnings.push_back(fmt::format("{} leaves out {}, since its name ends in .txt",
                                                              place_of(key), printable(file.string())));
            const auto files = files_matching(wanted);
            findings().sources.emplace_back(wanted, files);
            for (const auto& file : files) {
                const auto is_read = [&](const auto& document) { return document->file == file; };
                if (file == source_.folder / source_.file.filename() || std::ranges::any_of(included_, is_read))
                    continue;
                const auto text = read_file(file);
                findings().sources.emplace_back(file, text);
                others_.push_back(
                    &included_.emplace_back(std::make_shared<const Document>(file, text, keys, source_.keys))->top);
            }
        } catch (const std::system_error& failure) {
            fail(key, fmt::format("is unusable: {}", failure.what()));
        }
    }
}

Section::Findings& Section::findings() const {
    return source_.keys.findings;
}

Section::Section(const Source& source, std::string name, std::string_view keys)
    : source_(source), name_(std::move(name)) {
    const auto known = split(keys, ' ');
    for (const auto& [key, value] : source_.table)
        if (!source_.keys.unknown && std::ranges::count(known, key.str()) == 0)
            source_.keys.unknown = {std::string(key.str()), place_of(key.str()), std::string(keys)};
}

std::vector<const Section*> Section::parts() const {
    std::vector all{this};
    all.insert(all.end(), others_.begin(), others_.end());
    return all;
}

void Section::table(std::string_view key, std::string_view keys, const Reader& reader) {
    static const toml::table none;
    source_.keys.by_section.try_emplace('[' + qualified(key) + ']', keys);
    const auto has_values = [](const Source& source) {
        return std::any_of(source.table.begin(), source.table.end(), [](const auto& each) {
            return !each.second.is_table() && !each.second.is_array_of_tables();
        });
    };
    std::list<Source> sources;  // the table that has the values comes first
    for (const Section* part : parts()) {
        const auto* node = part->source_.table.get(key);
        if (node == nullptr) continue;
        if (!node->is_table()) part->fail(key, fmt::format("must be a section, written [{}]", qualified(key)));
        const Source inner = part->source_.within(*node->as_table());
        if (has_values(inner) && !sources.empty() && has_values(sources.front()))
            part->fail(key, fmt::format("is in {} too; a section belongs in one file", sources.front().file.string()));
        sources.insert(has_values(inner) ? sources.begin() : sources.end(), inner);
    }
    if (sources.empty()) sources.push_back(source_.within(none));
    std::list<Section> sections;
    for (const Source& source : sources) sections.push_back(Section(source, qualified(key), keys));
    Section& section = sections.front();
    for (const Section& other : sections)
        if (&other != &section) section.others_.push_back(&other);
    reader(section);
    if (!section.described_.empty()) record(key, std::move(section.described_));
}

void Section::each(std::string_view key, std::string_view keys, const Reader& reader) {
    source_.keys.by_section.try_emplace("[[" + qualified(key) + "]]", keys);
    boost::json::array all;
    for (const Section* part : parts()) {
        const auto* node = part->source_.table.get(key);
        if (node == nullptr) continue;
        if (!node->is_array_of_tables())
            part->fail(key, fmt::format("can occur several times, so it is written [[{}]]", qualified(key)));
        for (const auto& element : *node->as_array()) {
            const Source inner = part->source_.within(*element.as_table());
            Section section(inner, qualified(key), keys);
            reader(section);
            all.push_back(std::move(section.described_));
        }
    }
    if (!all.empty()) record(key, std::move(all));
}

bool Section::has(std::string_view key) const {
    return source_.table.contains(key) ||
           std::ranges::any_of(others_, [&](const Section* other) { return other->has(key); });
}

const Path& Section::file() const {
    return source_.file;
}

bool Section::is_literal(std::string_view key) const {
    return source_.table[key].value_or(std::string_view()).find("${") == std::string_view::npos;
}

const Path& Section::folder() const {
    return source_.folder;
}

std::vector<Section::Item> Section::scalars(std::string_view key, bool list, std::string_view expected) const {
    std::vector<Item> items;
    const auto add = [&](const toml::node& node) {
        const std::size_t line = node.source().begin.line;
        if (const auto* text = node.as_string()) {
            items.push_back({expand(key, text->get()), line});
        } else if (const auto* number = node.as_integer()) {
            items.push_back({number->get(), line});
        } else if (const auto* flag = node.as_boolean()) {
            items.push_back({flag->get(), line});
        } else {
            fail(key, fmt::format("must be {}{}", list ? "a list, with each entry " : "", expected));
        }
    };
    const auto* node = source_.table.get(key);
    if (node != nullptr && list && node->is_array()) {
        std::ranges::for_each(*node->as_array(), add);
    } else if (node != nullptr) {
        add(*node);
    }
    return items;
}

void Section::refuse(std::string_view keys, std::string_view why) const {
    for (const auto key : split(keys, ' '))
        if (has(key)) fail(key, why);
}

std::vector<std::string> Section::texts_of(std::string_view key) const {
    std::vector<std::string> texts;
    for (const auto& item : scalars(key, true, "a text"))
        if (const auto* text = std::get_if<std::string>(&item.value)) texts.push_back(*text);
    return texts;
}

// "file:PATH REJECT" takes the keys of the lines with that action from one of Postfix's access tables.
std::vector<Section::Item> Section::with_files_read(
    std::string_view key, const Item& item,
    const std::function<std::vector<std::string>(std::string_view)>& of_access_key) const {
    const auto* text = std::get_if<std::string>(&item.value);
    std::string name, action;
    if (text == nullptr || !RE2::FullMatch(*text, "file:(.+?)(?: ([A-Z_]+|[45]\\d\\d))?", &name, &action))
        return {item};
    const ListFile file(*this, key, (folder() / name).lexically_normal());
    const auto path = std::make_shared<const Path>(file.path());
    std::vector<Item> items;
    if (action.empty()) {
        static const RE2 with_action(R"(^(?:/.*?/i?|\S+)\s+(OK|REJECT|DUNNO|DISCARD|HOLD|DEFER)(?:\s|$))");
        for (const auto& line : file.lines()) {
            if (RE2::PartialMatch(line.text, with_action, &action))
                file.fail(line, line.text,
                          fmt::format("has an action; write \"file:{} {}\" to take just those lines", name, action));
            items.push_back({line.text, line.number, path});
        }
        return items;
    }
    bool has_warned = false;
    for (const auto& [number, written, has_action] : access_lines(file, action, findings().warnings)) {
        const auto entries =
            of_access_key && !Pattern::is_expression(written) ? of_access_key(written) : std::vector{written};
        if (entries.empty() && has_action && !std::exchange(has_warned, true))
            warn(key, {written, number, path},
                 "is skipped; a table's addresses are for `client`, and its names for `client_name`");
        for (const auto& each : entries)
            if (has_action || of_access_key) items.push_back({each, number, path, has_action});
    }
    return items;
}

// A long list is recorded by its hash, which is enough to tell that it has changed.
void Section::record_list(std::string_view key, boost::json::array shown) {
    constexpr std::size_t max_shown = 10'000;
    if (shown.size() <= max_shown) return record(key, std::move(shown));
    record(key, boost::json::array{
                    fmt::format("({} entries, hash {:x})", shown.size(), std::hash<std::string>{}(serialize(shown)))});
}

std::string Section::place_of(std::string_view key, const Item& item) const {
    return fmt::format("{}:{}: {}", (item.file ? *item.file : source_.file).string(), item.line, qualified(key));
}

std::string Section::expand(std::string_view key, std::string_view text) const {
    std::string result;
    for (auto at = text.find('$'); at != std::string_view::npos; at = text.find('$')) {
        result += text.substr(0, at);
        text.remove_prefix(at + 1);
        if (!text.starts_with('{')) {
            result += '$';
            if (text.starts_with('$')) text.remove_prefix(1);
            continue;
        }
        if (text.find('}') == std::string_view::npos) fail(key, "has a ${ without its }; a dollar sign is written $$");
        const auto [variable, rest] = split_once(text.substr(1), '}');
        const char* value = std::getenv(std::string(variable).c_str());
        if (value == nullptr)
            fail(key, fmt::format("needs the environment variable {}, which is not set", printable(variable)));
        result += value;
        text = rest;
    }
    return result += text;
}

void Section::record(std::string_view key, boost::json::value value) {
    if (!value.is_null()) described_[key] = std::move(value);
}

std::string Section::qualified(std::string_view key) const {
    return printable(name_.empty() ? std::string(key) : fmt::format("{}.{}", name_, key));
}

std::string Section::place_of(std::string_view key) const {
    for (const Section* other : others_)
        if (!source_.table.contains(key) && other->has(key)) return other->place_of(key);
    const toml::node* node = source_.table.get(key);
    const auto line = (node != nullptr ? *node : source_.table).source().begin.line;
    return fmt::format("{}:{}: {}", source_.file.string(), std::max<std::size_t>(line, 1), qualified(key));
}

void Section::fail(std::string_view key, std::string_view what) const {
    throw ConfigError(fmt::format("{} {}", place_of(key), what));
}

void Section::load(std::string_view key, const std::function<void()>& loader) const {
    try {
        loader();
    } catch (const std::runtime_error& failure) {
        fail(key, fmt::format("is unusable: {}", failure.what()));
    }
}

void Section::warn(std::string_view key, const Item& item, std::string_view remark) const {
    findings().warnings.push_back(fmt::format("{}: {}", place_of(key, item), remark));
}

void Section::reject(std::string_view key, const Item& item, std::string_view expected, std::string_view remark) const {
    if (mentions_secret(key)) fail(key, fmt::format("must be {}", expected));
    const auto* text = std::get_if<std::string>(&item.value);
    const auto given = text != nullptr ? '"' + printable(*text, 200) + '"'
                                       : std::visit([](const auto& v) { return fmt::to_string(v); }, item.value);
    throw ConfigError(fmt::format("{} must be {}, not {}{}{}", place_of(key, item), expected, given,
                                  remark.empty() ? "" : ": ", remark));
}

}  // namespace waypost::config
