/* Snake on a small board, as a shared library.
 *
 *   cc -O2 -shared -fPIC -I crates/env/include examples/snake.c -o snake.so
 *   rollick train --env snake.so --set env.n_envs=64 --set algo.n_steps=32
 */
#include <string.h>

#include "rollick.h"

enum { SIDE = 6, CELLS = SIDE * SIDE, ZOOM = 32 };
enum { HEAD, BODY, FOOD, CHANNELS };

/* Up, right, down and left. */
static const int ROWS[] = {-1, 0, 1, 0}, COLUMNS[] = {0, 1, 0, -1};

typedef struct {
    int head, food;
    int life[CELLS]; /* the steps for which the snake will still cover each cell */
    double length;
    float board[CELLS][CHANNELS];
    uint8_t mask[4];
} State;

static void place_food(State *snake, rollick_rng *rng) {
    do snake->food = (int)rng->integers(rng, CELLS);
    while (snake->life[snake->food]);
}

static void observe(State *snake) {
    for (int cell = 0; cell < CELLS; cell++) {
        snake->board[cell][HEAD] = cell == snake->head;
        snake->board[cell][BODY] = (float)(snake->life[cell] / snake->length);
        snake->board[cell][FOOD] = cell == snake->food;
    }
}

static const char *reset(void *state, rollick_rng *rng) {
    State *snake = state;
    snake->head = (int)rng->integers(rng, CELLS);
    snake->length = snake->life[snake->head] = 1;
    place_food(snake, rng);
    observe(snake);
    return NULL;
}

static const char *step(void *state, const float *action, rollick_rng *rng, double *reward,
                        bool *terminated) {
    State *snake = state;
    int move = (int)action[0];
    int row = snake->head / SIDE + ROWS[move], column = snake->head % SIDE + COLUMNS[move];
    int head = row * SIDE + column;
    if (row < 0 || row >= SIDE || column < 0 || column >= SIDE || snake->life[head] > 1) {
        *reward = -1, *terminated = true;
        return NULL;
    }

    bool eats = head == snake->food;
    for (int cell = 0; cell < CELLS && !eats; cell++) snake->life[cell] -= snake->life[cell] > 0;
    snake->length += eats;
    snake->head = head, snake->life[head] = (int)snake->length;

    *reward = eats, *terminated = snake->length == CELLS;
    if (eats && !*terminated) place_food(snake, rng);
    snake->mask[(move + 2) % 4] = 0; /* it cannot turn back */
    observe(snake);
    return NULL;
}

static void draw(const void *state, uint8_t *pixels) {
    static const uint8_t snakes[] = {0, 114, 178}, foods[] = {0, 158, 115}, empty[] = {255, 255, 255};
    const State *snake = state;
    for (int pixel = 0; pixel < CELLS * ZOOM * ZOOM; pixel++) {
        int cell = pixel / (SIDE * ZOOM) / ZOOM * SIDE + pixel % (SIDE * ZOOM) / ZOOM;
        memcpy(pixels + 3 * pixel, snake->life[cell] ? snakes : cell == snake->food ? foods : empty, 3);
    }
}

static const rollick_array board = {
    .kind = ROLLICK_FLOATS, .shape = {CELLS * CHANNELS}, .high = 1, .offset = offsetof(State, board)};
static const rollick_array move = {.kind = ROLLICK_CHOICES, .low = 0, .high = 3};
static const rollick_value length = {"length", offsetof(State, length)};

const rollick_env rollick_environment = {
    .interface_version = ROLLICK_INTERFACE,
    .state_size = sizeof(State),
    .max_episode_steps = 200,
    .observations = &board,
    .observation_count = 1,
    .actions = &move,
    .action_count = 1,
    .values = &length,
    .value_count = 1,
    .has_mask = true,
    .mask_offset = offsetof(State, mask),
    .reset = reset,
    .step = step,
    .draw = draw,
    .width = SIDE * ZOOM,
    .height = SIDE * ZOOM,
    .frames_per_second = 8,
};
