/* Multiplies pairs of matrices. The last four arguments are their strides. */
static void $_matmul(float *out, const float *a, const float *b, long groups, long rows,
        long columns, long terms, long a_row, long a_term, long b_column, long b_term) {
    for (long group = 0; group < groups; group++, a += rows * terms, b += terms * columns) {
        for (long i = 0; i < rows * columns; i++) {
            const float *left = a + i / columns * a_row, *right = b + i % columns * b_column;
            float sum = 0.0f;
            for (long k = 0; k < terms; k++) sum += left[k * a_term] * right[k * b_term];
            *out++ = sum;
        }
    }
}
