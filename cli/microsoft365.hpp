// `waypost init microsoft365`: chooses among the ways into Microsoft 365, and writes the whole job for that way.
#pragma once

#include "cli/commands.hpp"
#include "cli/recipes.hpp"

namespace waypost::cli {

BOOST_DEFINE_ENUM_CLASS(Microsoft365Way, graph, connector, smtp, hve, azure)

class Microsoft365Setup {
public:
    static constexpr std::string_view kind = "microsoft365";
    static constexpr auto own_options =
        words("devices", "alerts", "way", "port_25", "internal_only", "high_volume", "outside_limit");

    explicit Microsoft365Setup(Invocation& call);  // takes its options, and asks a terminal for those that are missing

    Recipe recipe() const;                                                        // it refers to this object
    void make_files(const Path& config_file, const std::string& hostname) const;  // those that are missing
    std::string steps(const Path& folder) const;

private:
    using Way = Microsoft365Way;

    std::string value_of(std::string_view option, std::string_view question, bool is_required = true);
    bool answer_to(std::string_view option, std::string_view question);
    void choose_way();
    void check_values() const;
    bool uses_oauth() const { return way_ != Way::connector && way_ != Way::azure; }
    std::string connector_text(std::string_view name, const std::string& domains, std::string_view more) const;
    std::string clients_text() const;

    Invocation& call_;
    bool asks_;
    std::vector<std::string> missing_;
    Way way_ = Way::graph;
    bool is_internal_only_ = false;
    std::string domain_, tenant_, client_id_, user_, host_, devices_, alerts_, text_, purpose_;
    std::uint64_t outside_limit_ = 0;
};

}  // namespace waypost::cli
