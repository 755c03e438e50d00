/* A reservation as another scheduler has it, in earmark's terms but not yet tied to pools. */
#ifndef EARMARK_FORMATS_ENTRY_H
#define EARMARK_FORMATS_ENTRY_H

#include "formats/conf.h"
#include "model/access.h"
#include "model/details.h"

enum host_form {
    HOSTS_ANY, /* it names none */
    HOSTS_ALL,
    HOSTS_LISTED,  /* a hostlist */
    HOSTS_MATCHED, /* see formats/maui_hosts.h */
};

/* Its text belongs to the reading. */
struct entry {
    struct origin origin;
    const char *name;
    const char *note; /* may be NULL */
    bool is_outage;
    int64_t start, end; /* of the first occurrence, which may be past */
    const char *rule;   /* NULL unless it repeats */

    enum host_form host_form;
    const char *hosts;
    struct origin hosts_origin;
    const char *features; /* that its nodes need: all of them or, with bars between, any; or NULL */
    GHashTable *cores_on; /* a node's name to its count, where it has only some cores */
    int64_t stated_nodes, stated_cores; /* what the file says that the hosts come to, or 0 */
    int64_t tasks;     /* how many to choose among the hosts; 0 for all that they hold */
    struct shape task; /* with 0 cores, a whole node */
    int64_t gpus;      /* in all, beside `cores_on` */
    bool floats;       /* the hosts tell only how many nodes of each pool */
    bool flexible;

    GPtrArray *access[ACCESS_LISTS]; /* names; a leading '-' denies */
    const char *project;             /* NULL to go by entry_project() */
    bool access_differs;             /* the lists can't say what the scheduler's do */
};

/* An empty array of entries, which frees them. */
GPtrArray *entries_new(void);

struct entry *entry_create(struct origin origin, const char *name);
void entry_destroy(struct entry *entry);

/* The first name on the list that is not denied, or NULL. */
const char *entry_first_admitted(const struct entry *entry, enum access_list list);

/* Its project, else the first account that it lets in, else its own name. */
const char *entry_project(const struct entry *entry);

bool entry_has_access_list(const struct entry *entry);

/* Takes the names that let somebody in off the list, and leaves the denials. */
void entry_keep_denials(struct entry *entry, enum access_list list);

/* Who may enter, as in "the users 'ann', 'bo'". The caller frees it. */
char *entry_access_text(const struct entry *entry);

#endif
