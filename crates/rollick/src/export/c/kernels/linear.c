/* x is [lines][inputs], and weights are [outputs][inputs]. bias may be null. */
static void $_linear(float *out, const float *x, const float *weights, const float *bias,
        long lines, long inputs, long outputs) {
    for (long line = 0; line < lines; line++, x += inputs) {
        for (long o = 0; o < outputs; o++) {
            float sum = bias ? bias[o] : 0.0f;
            for (long i = 0; i < inputs; i++) sum += weights[o * inputs + i] * x[i];
            *out++ = sum;
        }
    }
}
