#include "check.h"

static void every_transposition_matches_the_definition(void) {
    enum { BATCH = 2, M = 3, K = 4, N = 5 };
    float a[BATCH][M * K], b[BATCH][K * N], out[BATCH][M][N];
    for (int i = 0; i < BATCH * M * K; i++) a[i / (M * K)][i % (M * K)] = 5 * sinf((float)i);
    for (int i = 0; i < BATCH * K * N; i++) b[i / (K * N)][i % (K * N)] = 5 * cosf((float)i);
    for (uint32_t flags = 0; flags <= (BSPN_TRANSPOSE_A | BSPN_TRANSPOSE_B); flags++) {
        OK(bspn_log_matmul((float *)a, (float *)b, (float *)out, BATCH, M, K, N, flags, 0));
        for (int cell = 0; cell < BATCH * M * N; cell++) {
            int matrix = cell / (M * N), row = cell / N % M, column = cell % N;
            double sum = 0;
            for (int i = 0; i < K; i++) {
                double left = a[matrix][flags & BSPN_TRANSPOSE_A ? i * M + row : row * K + i];
                double right = b[matrix][flags & BSPN_TRANSPOSE_B ? column * K + i : i * N + column];
                sum += exp(left + right);
            }
            EXACT(out[matrix][row][column], log(sum));
        }
    }
}

static void extreme_logarithms_are_exact_even_in_place(void) {
    float a[] = {0, -200, -INFINITY, -INFINITY}, b[] = {-200, 0};
    OK(bspn_log_matmul(a, b, a + 2, 1, 2, 2, 1, 0, 1));
    EXACT(a[2], -200 + log(2));
    CHECK(a[3] == -INFINITY);
}

static void empty_products_need_no_buffers(void) {
    float out = 0;
    OK(bspn_log_matmul(NULL, NULL, NULL, 0, 2, 2, 2, 0, 1));
    OK(bspn_log_matmul(NULL, NULL, &out, 1, 1, 0, 1, 0, 1));
    CHECK(out == -INFINITY);
}

static void bad_products_are_refused(void) {
    float a[] = {0, 0}, b[] = {0, NAN}, out[1];
    REFUSED_AT(bspn_log_matmul(a, b, out, 1, 1, 2, 1, 0, 1), DATA, "of b", 1, 0);
    REFUSED(bspn_log_matmul(NULL, a, out, 1, 1, 2, 1, 0, 1), ARGUMENT, "a is NULL");
    REFUSED(bspn_log_matmul(a, a, NULL, 1, 1, 2, 1, 0, 1), ARGUMENT, "out is NULL");
    REFUSED(bspn_log_matmul(a, a, out, 1, 1, 2, 1, 4, 1), ARGUMENT, "transpose is 4");
    REFUSED(bspn_log_matmul(a, a, out, 1, 1, SIZE_MAX, 1, 0, 1), ARGUMENT, "too large");
    REFUSED(bspn_log_matmul(a, a, out, SIZE_MAX, 2, 2, 1, 0, 1), ARGUMENT, "too large");
    REFUSED(bspn_log_matmul(a, a, out, 1, 1, 2, 1, 0, SIZE_MAX), ARGUMENT, "threads");
}

void test_log_matmul(void) {
    RUN(every_transposition_matches_the_definition);
    RUN(extreme_logarithms_are_exact_even_in_place);
    RUN(empty_products_need_no_buffers);
    RUN(bad_products_are_refused);
}
