/* The first largest along the middle axis of x, which is [outer][len][inner], or its index. */
static void $_largest(float *out, const float *x, long outer, long len, long inner, int as_index) {
    for (long i = 0; i < outer * inner; i++) {
        const float *first = x + i / inner * len * inner + i % inner;
        long best = 0;
        for (long k = 1; k < len; k++) {
            if (first[k * inner] > first[best * inner]) best = k;
        }
        out[i] = as_index ? (float)best : first[best * inner];
    }
}
