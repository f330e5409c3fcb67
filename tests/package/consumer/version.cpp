// Prints the library's version through the C++ header.
#include <blockspn.hpp>

#include <iostream>
#include <string_view>

int main() {
    std::cout << std::string_view(blockspn::version()) << '\n';
}
