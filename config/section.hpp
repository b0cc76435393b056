// Reads one TOML table of the configuration. Unknown keys are refused, and each value or default is recorded for the
// `config show` command. Failures throw ConfigError with the file, line and key.
#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>

#include <set>

#include "config/source_file.hpp"
#include "config/values.hpp"

namespace waypost::config {

class Section {
public:
    using Reader = std::function<void(Section&)>;

    // `keys` lists the allowed keys, separated by spaces. Returns the recorded values.
    static boost::json::object read_document(std::string_view text, const Path& file, std::string_view keys,
                                             const Reader& reader);

    // A missing table is read as an empty one, so that its defaults are recorded.
    void table(std::string_view key, std::string_view keys, const Reader& reader);
    void each(std::string_view key, std::string_view keys, const Reader& reader);

    // Makes table() and each() also read the files that `key` names, which may contain `keys`. A table's own values
    // must all be in one file, but its subtables may be in others.
    void include(std::string_view key, std::string_view keys);

    struct Findings {  // of the whole document so far
        std::vector<std::string> warnings;
        std::vector<SourceFile> sources;
        std::set<Path> paths;
    };
    Findings& findings() const;

    bool has(std::string_view key) const;
    std::vector<std::string> texts_of(std::string_view key) const;  // as written, without recording them
    bool is_literal(std::string_view key) const;                    // whether the value has no ${VARIABLE}

    // Leaves `value` unchanged if the key is absent.
    template <class T, class Stored>
    void read(std::string_view key, Stored& value, const values::ValueType<T>& kind) {
        if (has(key)) value = static_cast<Stored>(parsed(key, scalars(key, false, kind.expected).front(), kind));
        record(key, kind.show(value));
    }

    template <class T>
    std::optional<T> find(std::string_view key, const values::ValueType<T>& kind) {
        return has(key) ? std::optional(require(key, kind)) : std::nullopt;
    }

    template <class T>
    T require(std::string_view key, const values::ValueType<T>& kind) {
        if (!has(key)) fail(key, "is missing; it must be " + kind.expected);
        T value{};
        read(key, value, kind);
        return value;
    }

    // A single value counts as a list of one. An entry "file:PATH" stands for the lines of that file.
    template <class T>
    void read_list(std::string_view key, std::vector<T>& list, const values::ValueType<T>& kind) {
        if (has(key)) list.clear();
        for (const auto& item : scalars(key, true, kind.expected))
            for (const auto& each : kind.may_come_from_file ? with_files_read(key, item, nullptr) : std::vector{item})
                list.push_back(parsed(key, each, kind));
        boost::json::array shown;
        for (const auto& item : list) shown.push_back(kind.show(item));
        record_list(key, std::move(shown));
    }

    // For a rule's list, where the lines of an access table with other actions are exceptions. A file may be empty.
    // Calls `add(value, is_member)` for each entry.
    template <class T>
    void read_set(std::string_view key, const values::ValueType<T>& kind, const auto& add) {
        if (!has(key)) return;
        const auto items = scalars(key, true, kind.expected);
        if (items.empty()) fail(key, "is an empty list; give it an entry, or remove its section");
        boost::json::array shown;
        for (const auto& item : items) {
            for (const auto& each : with_files_read(key, item, kind.of_access_key)) {
                const T value = parsed(key, each, kind);
                add(value, each.is_member);
                shown.emplace_back((each.is_member ? "" : "not ") + std::string(kind.show(value).as_string()));
            }
        }
        record_list(key, std::move(shown));
    }

    // For a list that may be absent, but not empty.
    template <class T>
    void read_some(std::string_view key, std::vector<T>& list, const values::ValueType<T>& kind) {
        if (!has(key)) return;
        read_list(key, list, kind);
        if (list.empty()) fail(key, "is an empty list; give it an entry, or leave the key out");
    }

    std::string place_of(std::string_view key) const;  // "waypost.toml:12: connector.cost"
    [[noreturn]] void fail(std::string_view key, std::string_view what) const;
    void refuse(std::string_view keys, std::string_view why) const;  // fails the first of `keys` that is given
    void load(std::string_view key, const std::function<void()>& loader) const;  // fails `key` if `loader` throws

    const Path& folder() const;  // the base of relative paths
    const Path& file() const;

private:
    struct Keys;
    struct Source;
    struct Document;
    struct Item {
        values::Scalar value;
        std::size_t line = 0;
        std::shared_ptr<const Path> file;  // if it is a line of a list
        bool is_member = true;
    };

    Section(const Source& source, std::string name, std::string_view keys);

    template <class T>
    T parsed(std::string_view key, const Item& item, const values::ValueType<T>& kind) const {
        auto value = kind.parse(item.value);
        const auto remark = kind.remark ? kind.remark(item.value) : "";
        if (!value) reject(key, item, kind.expected, remark);
        if (!remark.empty()) warn(key, item, remark);
        if constexpr (std::is_same_v<T, Path>) findings().paths.insert(*value);
        return std::move(*value);
    }

    std::vector<const Section*> parts() const;
    std::vector<Item> scalars(std::string_view key, bool list, std::string_view expected) const;
    std::vector<Item> with_files_read(
        std::string_view key, const Item& item,
        const std::function<std::vector<std::string>(std::string_view)>& of_access_key) const;
    void record_list(std::string_view key, boost::json::array shown);
    std::string place_of(std::string_view key, const Item& item) const;
    std::string expand(std::string_view key, std::string_view text) const;
    void record(std::string_view key, boost::json::value value);
    std::string qualified(std::string_view key) const;
    void warn(std::string_view key, const Item& item, std::string_view remark) const;
    [[noreturn]] void reject(std::string_view key, const Item& item, std::string_view expected,
                             std::string_view remark) const;

    const Source& source_;
    std::string name_;
    boost::json::object described_;
    std::vector<std::shared_ptr<const Document>> included_;
    std::vector<const Section*> others_;  // the same table in other files
};

}  // namespace waypost::config
