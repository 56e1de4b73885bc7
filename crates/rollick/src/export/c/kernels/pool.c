/* The largest in each window of x, which is [height][width][channels]. */
static void $_pool(float *out, const float *x, long height, long width, long rows, long columns,
        long channels, long kernel, long stride, long padding) {
    for (long pixel = 0; pixel < rows * columns; pixel++, out += channels) {
        for (long c = 0; c < channels; c++) out[c] = -INFINITY;
        for (long tap = 0; tap < kernel * kernel; tap++) {
            long row = pixel / columns * stride + tap / kernel - padding;
            long column = pixel % columns * stride + tap % kernel - padding;
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            for (long c = 0; c < channels; c++) {
                out[c] = fmaxf(out[c], x[(row * width + column) * channels + c]);
            }
        }
    }
}
