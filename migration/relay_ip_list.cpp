#include "migration/relay_ip_list.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <span>

namespace waypost::migration {
namespace {

class ListBytes {
public:
    explicit ListBytes(std::vector<unsigned char> bytes) : bytes_(std::move(bytes)) {}

    std::size_t number_at(std::size_t offset) {
        is_cut |= offset + 4 > bytes_.size();
        std::size_t value = 0;
        for (std::size_t i = 4; i > 0 && !is_cut; --i) value = (value << 8U) | bytes_[offset + i - 1];
        return value;
    }

    std::size_t pointer_at(std::size_t offset) { return number_at(offset) & 0x7FFF'FFFFU; }

    Networks list_at(std::size_t list) {
        constexpr std::size_t group_size = 20, internet_family = 2;
        const auto groups = number_at(list);
        std::vector<std::size_t> starts;
        for (std::size_t i = 0; i < groups && !is_cut; ++i)
            starts.push_back(pointer_at(list + 8 + (i * group_size) + 16));
        auto sorted = starts;
        std::ranges::sort(sorted);
        is_cut |= std::ranges::adjacent_find(sorted) != sorted.end();
        Networks networks;
        for (std::size_t i = 0; i < starts.size() && !is_cut; ++i) {
            const auto group = list + 8 + (i * group_size), mask = starts[i];
            is_cut |= number_at(group) != internet_family;
            // Scripts write counts that are too high, so the next group's data also ends this one's.
            const auto next = std::ranges::upper_bound(sorted, mask);
            const auto end = std::min(
                {bytes_.size(), next != sorted.end() ? *next : SIZE_MAX, mask + 4 + (4 * number_at(group + 4))});
            for (auto at = mask + 4; at + 4 <= end; at += 4) {
                const auto network = parse_networks(fmt::format("{}, {}", address_at(at), address_at(mask)));
                is_cut |= network.empty();
                networks.insert(networks.end(), network.begin(), network.end());
            }
        }
        return networks;
    }

    bool is_cut = false;

private:
    std::string address_at(std::size_t offset) const {
        return fmt::to_string(fmt::join(std::span(bytes_).subspan(offset, 4), "."));
    }

    std::vector<unsigned char> bytes_;
};

}  // namespace

Result<RelayIpList> RelayIpList::parse(std::string_view hexadecimal) {
    std::string digits(hexadecimal);
    std::erase_if(digits, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
    if (digits.empty()) return RelayIpList{};
    std::vector<unsigned char> bytes(digits.size() / 2);
    for (std::size_t i = 0; i < bytes.size(); ++i)
        if (const char* pair = &digits[2 * i]; std::from_chars(pair, pair + 2, bytes[i], 16).ptr != pair + 2)
            return Error{"is not hexadecimal"};
    ListBytes list(std::move(bytes));
    RelayIpList result{list.list_at(list.pointer_at(4)), list.list_at(list.pointer_at(0)),
                       list.number_at(list.pointer_at(8)) + list.number_at(list.pointer_at(12)) > 0};
    if (list.is_cut || digits.size() % 2 != 0) return Error{"is cut short, or of an unknown form"};
    return result;
}

}  // namespace waypost::migration
