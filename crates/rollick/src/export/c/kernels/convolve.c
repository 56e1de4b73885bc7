/* x is [any][width][inputs], weights are [tall][wide][inputs][outputs], and out is
   [rows][columns][outputs]. bias may be null. */
static void $_convolve(float *out, const float *x, const float *weights, const float *bias,
        long width, long tall, long wide, long inputs, long rows, long columns, long outputs,
        long stride) {
    for (long pixel = 0; pixel < rows * columns; pixel++, out += outputs) {
        const float *corner = x + (pixel / columns * width + pixel % columns) * stride * inputs;
        const float *weight = weights;
        for (long o = 0; o < outputs; o++) out[o] = bias ? bias[o] : 0.0f;
        for (long down = 0; down < tall; down++) {
            for (long across = 0; across < wide * inputs; across++) {
                float value = corner[down * width * inputs + across];
                for (long o = 0; o < outputs; o++) out[o] += *weight++ * value;
            }
        }
    }
}
