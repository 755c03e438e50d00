/* Both ways into libearmark. Build it with: cc embed.c $(pkg-config --cflags --libs earmark) */
#include <earmark.h>
#include <inttypes.h>
#include <stdio.h>

static void use_a_calendar(void)
{
    struct earmark_calendar *calendar = earmark_calendar_create(160);
    struct earmark_promise deadline = {"nsdi", "deadline", EARMARK_RESERVATION, 1000, 2000, 100};
    struct earmark_promise lab = {"class", "lab", EARMARK_LEASE, 0, 1500, 80};
    struct earmark_conflict conflict;
    int64_t start = 0;

    earmark_calendar_admit(calendar, &deadline, 0, NULL);
    if (earmark_calendar_admit(calendar, &lab, 0, &conflict) == EARMARK_REFUSED) {
        earmark_calendar_fit(calendar, &lab, EARMARK_FIND_START, 0, &start);
        printf("%" PRId64 " nodes short at %" PRId64 "; it could start at %" PRId64 "\n",
               conflict.short_by, conflict.at, start);
    }
    earmark_calendar_destroy(calendar);
}

static void use_a_database(void)
{
    struct earmark *earmark = earmark_open(NULL);
    char *reply = earmark_call(earmark, "{\"op\":\"pool.list\"}");
    puts(reply);
    earmark_free(reply);
    earmark_close(earmark);
}

int main(void)
{
    use_a_calendar();
    use_a_database();
    return 0;
}
