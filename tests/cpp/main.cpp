#include "check.hpp"

int main() {
    test_views();
    test_layers();
    test_models();
    test_queries();
    test_training();
    test_histograms();
    test_tables();
    test_fields();
}
