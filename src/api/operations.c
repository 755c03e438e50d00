#include "api/operations.h"

#include <string.h>

#define COMMON(member, type, ...) FIELD_OF(struct envelope, member, FIELD_##type, __VA_ARGS__)

const struct field envelope_fields[] = {
    COMMON(op, LABEL, "the operation, such as reserve"),
    COMMON(dry_run, FLAG, "answer, and change nothing"),
    COMMON(force, FLAG, "as an admin, record it even if it doesn't fit"),
    COMMON(as, LABEL, "act with this user's rights"),
    COMMON(unprivileged, FLAG, "act under an ordinary user's limits, for any project"),
    COMMON(key, LABEL, "a repeat with this key gets the first reply, and changes nothing"),
    COMMON(tz, LABEL, "the zone of local times, such as America/Denver"),
    COMMON(count_work, FLAG, "say how many units of work it took"),
    COMMON(now, TIME, "pretend that it is this time"),
    {0},
};

static const struct operation *const families[] = {
    promise_operations, question_operations, site_operations,  policy_operations,
    server_operations,  notice_operations,   follow_operations};

const struct operation *operation_at(size_t index)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const struct operation *operation = families[i]; operation->name; operation++)
            if (index-- == 0)
                return operation;
    return NULL;
}

const struct operation *operation_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const struct operation *operation = families[i]; operation->name; operation++)
            if (strcmp(operation->name, name) == 0)
                return operation;
    return NULL;
}
