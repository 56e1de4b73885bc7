/* Gives each line of x a mean of 0 and a variance of 1. */
static void $_standardize(float *out, const float *x, long lines, long width, float epsilon) {
    for (long line = 0; line < lines; line++, x += width) {
        float mean = 0.0f, variance = 0.0f;
        for (long i = 0; i < width; i++) mean += x[i];
        mean /= (float)width;
        for (long i = 0; i < width; i++) variance += (x[i] - mean) * (x[i] - mean);
        float deviation = sqrtf(variance / (float)width + epsilon);
        for (long i = 0; i < width; i++) *out++ = (x[i] - mean) / deviation;
    }
}
