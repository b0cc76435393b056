#include "queues/records.hpp"

#include <fmt/ranges.h>

#include "lib/base/text.hpp"

namespace waypost::queues {
namespace {

// The separator and the fields of a value's stored form, for both reading and writing.
template <class Value>
auto fields_of(Value& value) {
    using Plain = std::remove_const_t<Value>;
    if constexpr (std::is_same_v<Plain, PendingRemoval>)
        return std::pair('\n', std::tie(value.ndr, value.purge, value.by, value.reason));
    else if constexpr (std::is_same_v<Plain, UnansweredTransfer>)
        return std::pair(' ', std::tie(value.until, value.peer));
    else if constexpr (std::is_same_v<Plain, StoredStall>)
        return std::pair(' ', std::tie(value.since, value.reply));
    else if constexpr (std::is_same_v<Plain, RefusedCopy>)
        return std::pair(' ', std::tie(value.time, value.taken_since, value.error));
    else if constexpr (std::is_same_v<Plain, Receipt>)
        return std::pair(' ', std::tie(value.time, value.outcome));
    else if constexpr (std::is_same_v<Plain, Suspension>)
        return std::pair('\n', std::tie(value.at, value.by, value.reason));
    else if constexpr (std::is_same_v<Plain, QuotaAccounts>)
        return std::pair('\n', std::tie(value[0].sent, value[1].sent, value[0].share, value[1].share));
    else
        return std::pair(' ', std::tie(value));
}

template <class Field>
std::string field_text(const Field& field) {
    if constexpr (std::is_same_v<Field, Time>)
        return rfc3339(field);
    else if constexpr (std::is_same_v<Field, std::vector<std::string>>)
        return fmt::to_string(fmt::join(field, " "));
    else if constexpr (requires { field.text(); })
        return field.text();
    else
        return fmt::to_string(field);
}

template <class Field>
void read_field(std::string_view text, Field& field) {
    if constexpr (std::is_same_v<Field, Time>)
        field = parse_time(text).value_or(Time{});
    else if constexpr (std::is_same_v<Field, std::vector<std::string>>)
        for (const auto word : split(text, ' ')) field.emplace_back(word);
    else if constexpr (std::is_same_v<Field, bool>)
        field = text == "true";
    else if constexpr (requires { Field::parse(text); })
        field = Field::parse(text);
    else
        field = text;
}

}  // namespace

template <class Value>
RecordTable<Value>::RecordTable(std::string_view prefix, const StoredRecords& stored, WriteRecord write)
    : prefix_(prefix), write_(std::move(write)) {
    for (auto row = stored.lower_bound(prefix_); row != stored.end() && row->first.starts_with(prefix); ++row) {
        const auto [separator, fields] = fields_of(values_[row->first.substr(prefix.size())]);
        // The last field takes the rest of the text, so it may contain the separator.
        auto read = [between = separator, rest = std::string_view(row->second),
                     left = std::tuple_size_v<decltype(fields)>](auto& field) mutable {
            const auto [first, others] = split_once(rest, between);
            read_field(--left == 0 ? rest : first, field);
            rest = others;
        };
        std::apply([&](auto&... each) { (read(each), ...); }, fields);
    }
}

template <class Value>
const Value* RecordTable<Value>::find(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? nullptr : &found->second;
}

template <class Value>
void RecordTable<Value>::set(const std::string& key, Value value) {
    const auto [separator, fields] = fields_of(values_[key] = std::move(value));
    const auto texts = std::apply([](const auto&... each) { return std::array{field_text(each)...}; }, fields);
    write_(prefix_ + key, fmt::to_string(fmt::join(texts, std::string(1, separator))));
}

template <class Value>
void RecordTable<Value>::erase(const std::string& key) {
    if (values_.erase(key) > 0) write_(prefix_ + key, "");
}

template class RecordTable<Time>;
template class RecordTable<std::string>;
template class RecordTable<StoredStall>;
template class RecordTable<RefusedCopy>;
template class RecordTable<PendingRemoval>;
template class RecordTable<UnansweredTransfer>;
template class RecordTable<QuotaAccounts>;
template class RecordTable<Suspension>;
template class RecordTable<Receipt>;
template class RecordTable<std::vector<std::string>>;

EngineRecords::EngineRecords(const StoredRecords& stored, const WriteRecord& write)
    : last_write("clock", stored, write),
      reviewed("reviewed", stored, write),
      account_refusals("refusal ", stored, write),
      stalls("stall ", stored, write),
      refused_copies("bcc ", stored, write),
      refused_reports("journal ", stored, write),
      removals("remove ", stored, write),
      unanswered("unanswered ", stored, write),
      quotas("sent ", stored, write),
      blocks("block ", stored, write),
      receipts("taken ", stored, write),
      takeovers(shadow_queue_prefix, stored, write) {}

}  // namespace waypost::queues
