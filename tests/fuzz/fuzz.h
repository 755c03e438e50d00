/* The fuzzer's targets. Each reads one input, and aborts if it finds a property broken. */
#ifndef EARMARK_TESTS_FUZZ_H
#define EARMARK_TESTS_FUZZ_H

#include <stdint.h>

#include "base/failure.h"
#include "client/client.h"
#include "follow/follower.h"

#define NOW INT64_C(1803859200)
#define SITE_TIME "2027-03-01T00:00:00Z" /* the same */

/* The text has a NUL after its `size` bytes, and may have others. */
struct input {
    const char *text;
    size_t size;
    GTimeZone *zone; /* one whose clocks change */
};

struct target {
    const char *name; /* also that of its file in seeds/ */
    void (*run)(const struct input *input);
    bool needs_utf8; /* its callers have checked that */
    bool takes_json; /* a value on each line */
};

/* Each ends with a row of zeroes. */
extern const struct target value_targets[], file_targets[], request_targets[], follower_targets[],
    kubernetes_targets[], http_targets[];

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : g_assertion_message_expr(NULL, __FILE__, __LINE__, __func__, #condition))

/* Prints why some input was not taken, if FUZZ_TELL is set. */
void tell_rejected(const char *reason);

/* Returns `ok`. Unless that is true, the failure must have a code and a message. */
static inline bool accepted(bool ok, const struct failure *failure)
{
    REQUIRE(ok || (failure->code != FAILURE_NONE && *failure->message));
    if (!ok)
        tell_rejected(failure->message);
    return ok;
}

/* A file in a folder that lasts as long as the process. The caller frees the path. */
char *scratch_file(const char *name, const char *contents, size_t size);

/* A fresh copy of one small site. The caller frees its path. */
char *site_copy(void);
struct earmark *site_open(void);

/* One with no promises, on the real clock. */
struct earmark *site_open_empty(void);

/* Takes over the request. The caller owns the reply. */
json_t *site_answer(struct earmark *earmark, struct exchange exchange);

/* What was stored must read back, and keep every promise. */
void site_close(struct earmark *earmark);

/* Gives the output of the commands that a follower runs. Each comes after a line of "$ " and some
 * of its arguments. A dialogue is answered with the whole text, which is borrowed. */
void replay_commands(const char *text);

extern const struct follow_settings quiet_following;

/* Every amount must be on a node that the cluster has. */
void check_observed(const struct cluster *cluster);

/* Changes, adds or removes one member somewhere in one line of JSON, which a change of bytes would
 * nearly always break. Returns the new size, or 0 if it has left the data alone. */
size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed);

#endif
