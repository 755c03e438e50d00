/* What bench/calendar times. A peer joins the run as a shared object that exports a struct
 * contender named `bench_peer`. */
#ifndef EARMARK_BENCH_CONTENDER_H
#define EARMARK_BENCH_CONTENDER_H

#include <stdbool.h>
#include <stdint.h>

struct booking {
    int64_t start, end, nodes;
    int64_t handle; /* the contender's, from admit until release */
    bool is_lease;
    int project_number;
    char project[16];
    char name[24];
};

struct contender {
    const char *name;
    void *(*create)(int64_t nodes);
    void (*destroy)(void *calendar);
    /* Records a booking that is known to fit. NULL if admit is quick enough for that. */
    void (*load)(void *calendar, struct booking *booking);
    /* Records the booking if it fits, and says whether it did. */
    bool (*admit)(void *calendar, struct booking *booking);
    void (*release)(void *calendar, struct booking *booking);
    /* From the booking's start on, for its size and length. */
    int64_t (*earliest_start)(void *calendar, const struct booking *booking);
    bool (*feasible)(void *calendar, const struct booking *booking);
};

extern const struct contender earmark_contender, sweep_contender;

#endif
