#include "workload.h"

#include <earmark.h>
#include <glib.h>
#include <math.h>

enum {
    HOUR = 3600,
    LONGEST = 14 * 24 * HOUR,
    YEAR = 365 * 24 * HOUR,
    LARGEST = 16,
};

static struct booking draw(GRand *random, size_t number)
{
    struct booking booking = {
        .start = g_rand_int_range(random, 0, YEAR),
        .nodes = g_rand_int_range(random, 1, LARGEST + 1),
        .is_lease = g_rand_int_range(random, 0, 10) == 0,
        .project_number = g_rand_int_range(random, 0, PROJECTS),
    };
    booking.end =
        booking.start + (int64_t)exp(g_rand_double_range(random, log(HOUR), log(LONGEST)));
    g_snprintf(booking.project, sizeof booking.project, "project-%d", booking.project_number);
    g_snprintf(booking.name, sizeof booking.name, "experiment-%zu", number);
    return booking;
}

/* The mean demand plus a standard deviation. */
static int64_t tight_size(size_t count)
{
    double in_force = (double)count * (LONGEST - HOUR) / log((double)LONGEST / HOUR) / YEAR;
    double mean_size = (LARGEST + 1) / 2.0;
    double mean_square = (LARGEST + 1) * (2 * LARGEST + 1) / 6.0;
    return (int64_t)(in_force * mean_size + sqrt(in_force * mean_square));
}

struct workload workload_create(size_t count)
{
    struct workload workload = {tight_size(count), count, g_new(struct booking, count),
                                g_new(struct booking, QUESTIONS)};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct earmark_calendar *sieve = earmark_calendar_create(workload.nodes);
    for (size_t kept = 0; kept < count;) {
        struct booking booking = workload.bookings[kept] = draw(random, kept);
        booking.is_lease = false;
        kept += earmark_contender.admit(sieve, &booking);
    }
    earmark_calendar_destroy(sieve);
    for (size_t i = 0; i < QUESTIONS; i++)
        workload.questions[i] = draw(random, count + i);
    return workload;
}

void workload_clear(struct workload *workload)
{
    g_free(workload->bookings);
    g_free(workload->questions);
}
