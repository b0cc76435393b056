#include "cli/command_line.hpp"

int main(int argc, char** argv) {
    return waypost::cli::run({argv + 1, argv + argc});
}
