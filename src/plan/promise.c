#include "plan/promise.h"

#include <string.h>

#include "plan/holder.h"

const char *const kind_names[] = {"lease", "reservation", "outage", NULL};

int promise_id_set(struct promise_id *id, const char *project, const char *name)
{
    char *slash = stpcpy(id->text, project);
    *slash = '/';
    return (int)(stpcpy(slash + 1, name) - id->text);
}

const char *promise_project(const struct promise *promise)
{
    return promise->holder->project;
}
