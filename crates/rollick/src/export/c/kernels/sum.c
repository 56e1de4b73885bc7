/* Adds up the middle axis of x, which is [outer][len][inner]. */
static void $_sum(float *out, const float *x, long outer, long len, long inner) {
    for (long i = 0; i < outer * inner; i++) {
        const float *first = x + i / inner * len * inner + i % inner;
        out[i] = 0.0f;
        for (long k = 0; k < len; k++) out[i] += first[k * inner];
    }
}
