/* An environment for Rollick in C, or in any language that can export C's functions.
 *
 * A shared library defines `rollick_environment`, and `rollick train --env library.so` trains on it.
 *
 * All that changes in one copy of the environment is in one block of memory, its state. Rollick
 * owns the blocks. So it can step them on several threads and save them, provided that:
 *   - the functions change nothing outside their arguments;
 *   - the state holds no pointers;
 *   - all randomness comes from `rng`.
 * The observation, the action mask and the logged values are fields of the state, which Rollick
 * finds by their offsets. On a resume, the state comes from the checkpoint as it is.
 */
#ifndef ROLLICK_H
#define ROLLICK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROLLICK_INTERFACE 1

/* One copy's random numbers, as in rng->random(rng). It is valid until the function returns. */
typedef struct rollick_rng {
    double (*random)(struct rollick_rng *);                 /* from 0 up to, but not, 1 */
    double (*normal)(struct rollick_rng *);                 /* with mean 0 and deviation 1 */
    uint64_t (*integers)(struct rollick_rng *, uint64_t n); /* from 0 to n - 1 */
} rollick_rng;

enum {
    ROLLICK_FLOATS, /* quantities, held as float: Gymnasium's Box */
    ROLLICK_BYTES,  /* quantities, such as pixels; an observation holds them as uint8_t */
    ROLLICK_CHOICES /* categories from low to high, held as float: Discrete or MultiDiscrete */
};

/* An observation or an action, or a named part of one. */
typedef struct {
    const char *name; /* NULL if it is the whole. Parts are listed in the order of strcmp. */
    uint32_t kind;
    size_t shape[4];  /* it ends at the first 0, so a single number has none */
    double low, high; /* they may be INFINITY */
    size_t offset;    /* for an observation, where it lies in the state */
} rollick_array;

/* A double in the state. Its value at the end of each episode is logged as info/NAME. */
typedef struct {
    const char *name;
    size_t offset;
} rollick_value;

typedef struct {
    uint32_t interface_version; /* ROLLICK_INTERFACE */
    size_t state_size;          /* at most 64 MiB; a state is aligned to 16 bytes */
    uint64_t max_episode_steps; /* 0 for no limit */

    const rollick_array *observations;
    size_t observation_count;
    const rollick_array *actions;
    size_t action_count;
    const rollick_value *values;
    size_t value_count;

    /* A mask has a uint8_t for each value of each choice in the action. They are all 1 when a
     * function is called, and it sets those to 0 that may not be taken next. */
    bool has_mask;
    size_t mask_offset;

    /* Both return NULL, or else a message that stops training and stays valid after the call.
     * `reset` finds the state all zeros. `action` has the numbers of each part in turn. */
    const char *(*reset)(void *state, rollick_rng *rng);
    const char *(*step)(void *state, const float *action, rollick_rng *rng, double *reward,
                        bool *terminated);

    /* For `rollick play`, or NULL. `pixels` is black, as [height][width][red, green, blue]. */
    void (*draw)(const void *state, uint8_t *pixels);
    size_t width, height; /* at most 4096 */
    double frames_per_second;
} rollick_env;

#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
extern const rollick_env rollick_environment;

#ifdef __cplusplus
}
#endif
#endif
