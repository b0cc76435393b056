#include "lib/mail/plain_lines.hpp"

#include "lib/smtp/content_reader.hpp"
#include "lib/smtp/content_writer.hpp"
#include "tests/unit/catch.hpp"

namespace waypost {
namespace {

std::string ordinary_lines(std::size_t count) {
    std::string lines;
    while (count-- > 0) lines += std::string(70, 'x') + ".\r\n";
    return lines;
}

TEST_CASE("a run of plain lines ends before a fault, wherever that lies in a block") {
    const auto tail = ordinary_lines(5);
    const std::array<std::string, 5> faults{".\r\n", "a\rb\r\n", "a\nb\r\n", "\n", std::string(999, 'x') + "\r\n"};
    for (const auto& fault : faults) {
        CHECK(plain_lines_size(fault + tail, '.') == 0);
        for (std::size_t shift = 0; shift < 130; ++shift) {
            const auto head = (std::string(shift, 'y') + "\r\n").append(ordinary_lines(10));
            const auto size = plain_lines_size(std::string(head).append(fault).append(tail), '.');
            REQUIRE(size <= head.size());
            REQUIRE(size > head.size() - 250);
            REQUIRE(head[size - 1] == '\n');
        }
    }
}

TEST_CASE("dots and the end of DATA are found between long runs of plain lines") {
    for (std::size_t shift = 0; shift < 130; ++shift) {
        const auto head = (std::string(shift, 'y') + "\r\n").append(ordinary_lines(4));
        const auto content = std::string(head).append(".\r\n").append(head);
        std::string wire, read;
        smtp::ContentWriter writer;
        writer.write(content, wire);
        writer.finish(wire);
        REQUIRE(wire == std::string(head).append("..\r\n").append(head).append(".\r\n"));
        std::string_view input = wire += head;
        REQUIRE(smtp::ContentReader().read_data(input, read));
        REQUIRE(read == content);
        REQUIRE(input == head);
    }
}

}  // namespace
}  // namespace waypost
