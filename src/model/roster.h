/* Who may act for a project. */
#ifndef EARMARK_MODEL_ROSTER_H
#define EARMARK_MODEL_ROSTER_H

#include <glib.h>
#include <stdbool.h>

/* It owns its lists, each of which is sorted and has no repeats. */
struct roster {
    GStrv members;
    GStrv leads;  /* are members too */
    GStrv groups; /* whose users count as members */
    bool everyone;
};

struct roster *roster_copy(const struct roster *roster);

/* Takes a struct roster, or NULL. */
void roster_free(void *item);

bool roster_equal(const struct roster *first, const struct roster *second);

static inline bool roster_is_empty(const struct roster *roster)
{
    return !*roster->members && !*roster->groups && !roster->everyone;
}

static inline bool names_have(char *const *names, const char *name)
{
    return g_strv_contains((const char *const *)names, name);
}

/* "members ann, bo; leads ann", for the log. The caller frees it. */
char *roster_text(const struct roster *roster);

#endif
