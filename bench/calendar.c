/* Times the typed calendar beside a baseline and, if one is given, a peer.
 *
 *     bench-calendar [PEER.so]
 *     bench-calendar --scale N
 */
#include <dlfcn.h>
#include <glib.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "workload.h"

enum {
    ROUNDS = 5,
    GROUP = 20, /* calls between readings of the clock */
    MOST_PROMISES = 100000,
    MOST_SCALE = 1000,
};

#define SECONDS_A_ROUND 0.2

enum task {
    ADMIT,
    RELEASE,
    EARLIEST_START,
    EARLIEST_LARGE, /* for a fifth of the pool, which must search further */
    FEASIBLE,
    TASKS,
};

struct trial {
    const struct contender *contender;
    struct workload *workload;
    void *calendar;
    size_t next;
    double bytes;
    double microseconds[TASKS][ROUNDS];
};

static double seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double bytes_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)heap.uordblks + (double)heap.hblkhd;
}

static void expect(bool condition, const struct trial *trial, const char *problem)
{
    if (!condition) {
        (void)fprintf(stderr, "%s %s\n", trial->contender->name, problem);
        exit(1);
    }
}

/* The bookings are in random order already. */
static struct booking *booking_at(const struct trial *trial, size_t index)
{
    return &trial->workload->bookings[index % trial->workload->count];
}

/* A twentieth of the bookings are out at any time, so that one comes back long after it left, with
 * nothing of it still in a cache. */
static size_t lag_of(const struct trial *trial)
{
    return trial->workload->count / 21;
}

static void fill(struct trial *trial)
{
    const struct contender *contender = trial->contender;
    size_t count = trial->workload->count - lag_of(trial);
    double before = bytes_in_use();
    trial->calendar = contender->create(trial->workload->nodes);
    for (size_t i = 0; i < count; i++)
        if (contender->load)
            contender->load(trial->calendar, booking_at(trial, i));
        else
            expect(contender->admit(trial->calendar, booking_at(trial, i)), trial, "refused a fit");
    trial->bytes = (bytes_in_use() - before) / (double)count;
}

static void time_changes(struct trial *trial, int round)
{
    double spent[2] = {0};
    size_t calls = 0;
    size_t ahead = trial->workload->count - lag_of(trial);
    for (; spent[ADMIT] + spent[RELEASE] < SECONDS_A_ROUND; calls += GROUP, trial->next += GROUP) {
        double start = seconds();
        for (size_t i = trial->next; i < trial->next + GROUP; i++)
            trial->contender->release(trial->calendar, booking_at(trial, i));
        double middle = seconds();
        for (size_t i = trial->next; i < trial->next + GROUP; i++)
            expect(trial->contender->admit(trial->calendar, booking_at(trial, i + ahead)), trial,
                   "refused a fit");
        spent[RELEASE] += middle - start;
        spent[ADMIT] += seconds() - middle;
    }
    trial->microseconds[ADMIT][round] = spent[ADMIT] * 1e6 / (double)calls;
    trial->microseconds[RELEASE][round] = spent[RELEASE] * 1e6 / (double)calls;
}

static struct booking question_at(const struct trial *trial, enum task task, size_t index)
{
    struct booking question = trial->workload->questions[index % QUESTIONS];
    if (task == EARLIEST_LARGE)
        question.nodes = trial->workload->nodes / 5;
    return question;
}

static void time_questions(struct trial *trial, enum task task, int round)
{
    double start = seconds();
    size_t calls = 0;
    while (seconds() - start < SECONDS_A_ROUND) {
        for (int i = 0; i < GROUP; i++, calls++) {
            struct booking question =
                question_at(trial, task, (size_t)round * QUESTIONS / ROUNDS + calls);
            if (task == FEASIBLE)
                trial->contender->feasible(trial->calendar, &question);
            else
                trial->contender->earliest_start(trial->calendar, &question);
        }
    }
    trial->microseconds[task][round] = (seconds() - start) * 1e6 / (double)calls;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(struct trial *trial, enum task task)
{
    qsort(trial->microseconds[task], ROUNDS, sizeof(double), by_value);
    return trial->microseconds[task][ROUNDS / 2];
}

/* Compares earmark's answers with any baseline's, and returns the share that must wait. */
static double compare_answers(const struct trial *ours, const struct trial *baseline,
                              enum task task)
{
    int waiting = 0;
    for (size_t i = 0; i < QUESTIONS; i++) {
        struct booking question = question_at(ours, task, i);
        int64_t start = ours->contender->earliest_start(ours->calendar, &question);
        waiting += start > question.start;
        expect(!baseline || i >= 50 ||
                   start == baseline->contender->earliest_start(baseline->calendar, &question),
               baseline, "gives another start");
    }
    return (double)waiting / QUESTIONS;
}

static void report(struct trial *trials, size_t count)
{
    printf("%-16s %20s %20s %20s %20s %20s %8s\n", "us a call", "admit and record", "release",
           "earliest start", "the same, large", "feasible", "bytes");
    for (size_t i = 0; i < count; i++) {
        printf("%-16s", trials[i].contender->name);
        for (enum task task = 0; task < TASKS; task++) {
            double time = median(&trials[i], task);
            printf(" %9.2f %9.1fx", time, time / median(trials, task));
        }
        printf(" %8.0f\n", trials[i].bytes);
    }
    (void)fflush(stdout);
}

static void run(size_t promises, const struct contender *const *contenders, size_t count)
{
    struct workload workload = workload_create(promises + promises / 20);
    struct trial trials[3];
    for (size_t i = 0; i < count; i++) {
        trials[i] = (struct trial){.contender = contenders[i], .workload = &workload};
        fill(&trials[i]);
    }
    const struct trial *baseline = count > 1 ? &trials[1] : NULL;
    printf("\n%zu promises on %" PRId64
           " nodes, where %.0f%% of requests must wait, and %.0f%% of large ones\n",
           promises, workload.nodes, 100 * compare_answers(&trials[0], baseline, EARLIEST_START),
           100 * compare_answers(&trials[0], baseline, EARLIEST_LARGE));
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < count; i++) {
            for (enum task task = EARLIEST_START; task < TASKS; task++)
                time_questions(&trials[i], task, round);
            time_changes(&trials[i], round);
        }
    }
    report(trials, count);
    for (size_t i = 0; i < count; i++)
        contenders[i]->destroy(trials[i].calendar);
    workload_clear(&workload);
}

int main(int argc, char **argv)
{
    const struct contender *contenders[] = {&earmark_contender, &sweep_contender, NULL};
    /* At a larger size the others would take hours. */
    if (argc > 1 && strcmp(argv[1], "--scale") == 0) {
        guint64 scale = 0;
        if (argc != 3 || !g_ascii_string_to_unsigned(argv[2], 10, 1, MOST_SCALE, &scale, NULL)) {
            (void)fprintf(stderr, "--scale takes a number from 1 to %d\n", MOST_SCALE);
            return 2;
        }
        run(MOST_PROMISES * scale, contenders, 1);
        return 0;
    }
    if (argc > 1) {
        void *peer = dlopen(argv[1], RTLD_NOW);
        contenders[2] = peer ? dlsym(peer, "bench_peer") : NULL;
        if (!contenders[2]) {
            (void)fprintf(stderr, "%s\n", dlerror());
            return 2;
        }
    }
    for (size_t promises = 1000; promises <= MOST_PROMISES; promises *= 10)
        run(promises, contenders, contenders[2] ? 3 : 2);
    return 0;
}
